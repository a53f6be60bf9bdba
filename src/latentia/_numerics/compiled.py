"""Running array formulas inside Numba, so that sequential work needs no second copy of them.

A *formula object* (a margin, a copula) names its numeric state in a `native` tuple and writes its
methods as NumPy expressions. `scalar_functions` compiles those same methods for scalars, with
inheritance intact, and hands a kernel a plain function pointer to `call`. Kernels therefore stay
few, and a family is compiled only when it is first used.
"""

import ctypes
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, errors, event

from latentia._numerics import Array, Indices
from latentia.exceptions import InputError

F = TypeVar("F", bound=Callable[..., Any])
Operation = Callable[[Any, Any], None]

_OPTIONS: dict[str, Any] = {"error_model": "numpy"}
_POINTER = types.CPointer(types.float64)
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(ctypes.c_double))
# Full fastmath would assume away NaN and −∞, which mark gaps and impossible states.
_FASTMATH = {"contract", "nsz"}
# Numba's cache outlives an upgrade, and would keep a kernel whose callees alone have changed. So
# the cache's names hold the time at which this file was installed.
_INSTALLED = int(Path(__file__).stat().st_mtime)


@functools.cache
def can_cache() -> bool:
    """Whether Numba finds a folder that it can write: beside the source, or the user's cache."""
    try:
        numba.njit(cache=True)(can_cache.__wrapped__)
    except RuntimeError:
        return False
    return True


class _FirstRunNotice(event.Listener):
    """Says once why a run is slow. Numba announces only what it does not find in its cache."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("latentia"):
            self.told = True
            notice = (
                "compiling, once; later runs will start faster."
                if can_cache()
                else "compiling; set NUMBA_CACHE_DIR to a writable folder to do it only once."
            )
            print(f"latentia: {notice}", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())


def _cached(function: F, fastmath: set[str]) -> F:
    function.__qualname__ += f"_{_INSTALLED}"
    jit = numba.njit(cache=can_cache(), nogil=True, fastmath=fastmath, **_OPTIONS)
    return cast(F, jit(function))


def kernel(function: F) -> F:
    """Compile a loop on first use, and cache it on disk."""
    return _cached(function, _FASTMATH)


def summing_kernel(function: F) -> F:
    """A kernel that may add terms in any order, so that its sums run in SIMD."""
    return _cached(function, {*_FASTMATH, "reassoc"})


def formula(function: F) -> F:
    """Let compiled code call an array expression with scalars."""
    return cast(F, extending.register_jitable(**_OPTIONS)(function))


def subroutine(function: F) -> F:
    """A part of a kernel that allocates nothing, and so need not count references to its arrays."""
    return cast(F, extending.register_jitable(_nrt=False, **_OPTIONS)(function))


def _returning(implementation: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's overloads want a function, of the same signature, that returns the one to compile."""
    return functools.wraps(implementation)(lambda *args: implementation)


def when_compiled(target: Callable[..., Any]) -> Callable[[F], F]:
    """Make the decorated function stand for `target` in compiled code."""

    def register(implementation: F) -> F:
        extending.overload(target, jit_options=_OPTIONS)(_returning(implementation))
        return implementation

    return register


def _layout(value: Any) -> Any:
    """None for a number; for a formula object, its class and the layouts of its state."""
    if not hasattr(value, "native"):
        return None
    return (type(value), *(_layout(getattr(value, name)) for name in value.native))


def _flatten(value: Any) -> list[float]:
    if not hasattr(value, "native"):
        return [float(value)]
    return [x for name in value.native for x in _flatten(getattr(value, name))]


def _classes(layout: Any) -> list[type]:
    return [] if layout is None else [layout[0], *(c for p in layout[1:] for c in _classes(p))]


@functools.cache
def _struct(layout: Any) -> Any:
    """The Numba type that has a class's native fields, methods and properties."""
    if layout is None:
        return types.float64
    cls, *parts = layout
    members = dict(zip(cls.native, map(_struct, parts), strict=True))
    kind = type(cls.__name__, (types.Type,), {})
    extending.register_model(kind)(
        lambda manager, typ: extending.models.StructModel(manager, typ, list(members.items()))
    )
    for name in members:
        extending.make_attribute_wrapper(kind, name, name)
    for name in set(dir(cls)) - set(members):
        member = inspect.getattr_static(cls, name)
        if isinstance(member, property | functools.cached_property):
            getter = cast(Any, member.fget if isinstance(member, property) else member.func)
            extending.overload_attribute(kind, name, jit_options=_OPTIONS)(_returning(getter))
        elif isinstance(member, FunctionType) and not name.startswith("__"):
            extending.overload_method(kind, name, jit_options=_OPTIONS)(_returning(member))
    return kind(f"{cls.__module__}.{cls.__qualname__}{[str(m) for m in members.values()]}")


def compiled_pair(cls: type) -> Any:
    """A constructor, for compiled code, of a formula class whose state is two numbers."""

    @extending.intrinsic
    def build(context: Any, first: Any, second: Any) -> Any:
        struct = _struct((cls, None, None))
        return struct(
            types.float64, types.float64
        ), lambda context, builder, _, args: cgutils.make_anonymous_struct(builder, args)

    return build


def _entry(parameters: Any, io: Any) -> None:
    operation(load(parameters), io)  # type: ignore[name-defined]  # noqa: F821


@functools.cache
def _compile(layout: Any, operation: Operation) -> Any:
    @extending.intrinsic
    def load(context: Any, pointer: Any) -> Any:
        struct = _struct(layout)
        return struct(pointer), lambda context, builder, _, args: builder.load(
            builder.bitcast(args[0], context.get_value_type(struct).as_pointer())
        )

    # Numba's cache does not notice a change to a callee, so the sources go into the cache's name.
    classes = _classes(layout)
    owners = [operation, *(base for cls in classes for base in cls.__mro__[:-1])]
    modules = {owner.__module__: inspect.getmodule(owner) for owner in owners}
    files = [Path(getattr(module, "__file__", None) or "") for module in modules.values()]
    on_disk = can_cache() and all(file.is_file() for file in files)
    files += sorted(Path(__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file()))
    scope = {"__name__": __name__, "load": load, "operation": formula(operation)}
    entry = FunctionType(_entry.__code__, scope)
    digest.update(b"%d" % _INSTALLED)
    names = [operation.__name__, *(cls.__name__ for cls in classes), digest.hexdigest()[:12]]
    entry.__qualname__ = "_".join(names)
    try:
        return numba.cfunc(types.void(_POINTER, _POINTER), cache=on_disk, **_OPTIONS)(entry)
    except errors.NumbaError as error:
        raise InputError(
            f"the formulas of {classes[0].__name__} do not compile: {error}"
        ) from error


class ScalarFunctions(NamedTuple):
    """One operation on each of several objects, in the form that `call` takes."""

    addresses: Indices
    parameters: Array


def scalar_functions(
    objects: Sequence[Any], operation: Operation, keep_alive: list[Any]
) -> ScalarFunctions:
    """Pointers to `operation(object, io)`, which reads and writes the small buffer `io`.

    An object without `native` is called back in Python; `keep_alive` must outlive those calls.
    """
    states = [_flatten(item) if hasattr(item, "native") else [] for item in objects]
    parameters = np.zeros((len(objects), max([1, *map(len, states)])))
    addresses = np.zeros(len(objects), dtype=np.intp)
    for index, (item, state) in enumerate(zip(objects, states, strict=True)):
        parameters[index, : len(state)] = state
        if state:
            addresses[index] = _compile(_layout(item), operation).address
        else:
            keep_alive.append(_CALLBACK(lambda _, io, item=item: operation(item, io)))
            addresses[index] = ctypes.cast(keep_alive[-1], ctypes.c_void_p).value or 0
    return ScalarFunctions(addresses, parameters)


@extending.intrinsic
def pointer_to(context: Any, address: Any) -> Any:
    """In compiled code, the floats at an address."""
    return _POINTER(types.intp), lambda context, builder, _, args: builder.inttoptr(
        args[0], ir.DoubleType().as_pointer()
    )


@extending.intrinsic
def _call_address(context: Any, address: Any, parameters: Any, io: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.DoubleType().as_pointer()
        function = ir.FunctionType(ir.VoidType(), [pointer, pointer]).as_pointer()
        buffers = [builder.inttoptr(arg, pointer) for arg in args[1:]]
        builder.call(builder.inttoptr(args[0], function), buffers)

    return types.void(types.intp, types.intp, types.intp), generate


@numba.njit(inline="always")
def call(functions: ScalarFunctions, index: int, io: Array) -> None:
    """Inside a kernel, run one of `functions` on the buffer `io`."""
    table = functions.parameters
    row = np.intp(table.ctypes.data) + index * table.strides[0]
    _call_address(functions.addresses[index], row, np.intp(io.ctypes.data))
