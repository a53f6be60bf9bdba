"""Eight floats at a time, for kernels whose loops are too short for the compiler to vectorise.

Arrays must be contiguous, and are indexed as if flat. `left` is how many floats remain in a run:
lanes beyond them are read as 0, and not written.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from latentia._numerics import Array
from latentia._numerics.compiled import formula

WIDTH = 8
_VECTOR, _INT = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("gap_lanes")
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _call(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **options)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, WIDTH)(None))


def _place(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any, Any]:
    """The pointer, alignment and mask for the arguments (array, index, left)."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    left = _repeat(builder, args[2])
    mask = builder.icmp_signed("<", left.type(list(range(WIDTH))), left)
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer()), _INT(8), mask


@extending.intrinsic
def load(context: Any, array: Any, index: Any, left: Any) -> Any:
    def generate(context: Any, builder: Any, *rest: Any) -> Any:
        place = _place(context, builder, *rest)
        return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _VECTOR, *place, _VECTOR(None))

    return (_LANES(array, types.intp, types.intp), generate) if array.layout == "C" else None


@extending.intrinsic
def store(context: Any, array: Any, index: Any, left: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = _place(context, builder, signature, args)
        _call(builder, f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), args[3], *place)

    signature = types.void(array, types.intp, types.intp, _LANES)
    return (signature, generate) if array.layout == "C" else None


@extending.intrinsic
def add_product(context: Any, base: Any, a: Any, b: Any) -> Any:
    """base + a·b, where each is lanes or a float."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        z, x, y = (arg if arg.type == _VECTOR else _repeat(builder, arg) for arg in args)
        return _call(builder, f"llvm.fmuladd.v{WIDTH}f64", _VECTOR, x, y, z)

    return _LANES(base, a, b), generate


@extending.intrinsic
def total(context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{WIDTH}f64", ir.DoubleType()(-0.0)
        return _call(builder, name, zero.type, zero, args[0], fastmath=("reassoc",))

    return types.float64(_LANES), generate


@formula
def dot(a: Array, i: int, b: Array, j: int, count: int) -> float:
    """Of `count` floats, from a[i] and from b[j]."""
    sums = add_product(0.0, 0.0, 0.0)
    for n in range(0, count, WIDTH):
        sums = add_product(sums, load(a, i + n, count - n), load(b, j + n, count - n))
    return total(sums)


@formula
def add_scaled(out: Array, i: int, factor: float, a: Array, j: int, count: int) -> None:
    """To `count` floats from out[i], add `factor` times those from a[j]."""
    for n in range(0, count, WIDTH):
        left = count - n
        store(out, i + n, left, add_product(load(out, i + n, left), factor, load(a, j + n, left)))


@formula
def multiply(
    out: Array, i: int, factor: float, a: Array, j: int, b: Array, k: int, count: int
) -> None:
    """Set `count` floats from out[i] to `factor` times those from a[j] and from b[k]."""
    for n in range(0, count, WIDTH):
        scaled = add_product(0.0, factor, load(a, j + n, count - n))
        store(out, i + n, count - n, add_product(0.0, scaled, load(b, k + n, count - n)))
