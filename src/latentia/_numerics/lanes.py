"""Letting the compiler run scalar code on several records at once, in SIMD.

`lane_reader` lays `LANES` records out field by field, so that a loop over them reads adjacent
numbers. `exp` and `log` are plain arithmetic, where a call to the C library would end the SIMD.
"""

import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.datamodel import models

LANES = 64
_MOST_ON_STACK = 256
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}
inlined = numba.njit(forceinline=True, **OPTIONS)
lane_formula = extending.register_jitable(forceinline=True, **OPTIONS)  # also runs on arrays

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the last bits
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(14))
_SINE_SERIES = tuple(
    (-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(11)
)
_LOG_SERIES = tuple(2 / (2 * n + 1) for n in range(10))


class _Spaced(types.NestedArray):
    """An array within a record, whose items lie `LANES` numbers apart."""

    def __init__(self, dtype: Any, shape: tuple[int, ...]) -> None:
        self._shape = shape
        types.Array.__init__(self, dtype, len(shape), "A", name=f"lanes({dtype}, {shape})")

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(LANES * stride for stride in super().strides)


extending.register_model(_Spaced)(models.NestedArrayModel)


def lane_reader(layout: np.dtype[Any]) -> Any:
    """A compiled function `(buffer, k)`: record k in a buffer (numbers in a record, `LANES`)."""
    fields = []
    for name, (kind, offset, *_) in (layout.fields or {}).items():
        typ = _Spaced(types.float64, kind.shape) if kind.shape else types.float64
        fields.append((name, {"type": typ, "offset": LANES * offset}))
    record = types.Record(fields, LANES * layout.itemsize, True)

    @extending.intrinsic
    def lane(context: Any, buffer: Any, k: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            data = context.make_array(buffer)(context, builder, args[0]).data
            first = builder.gep(data, [args[1]], inbounds=True)
            return builder.bitcast(first, context.get_value_type(record))

        return record(buffer, types.intp), generate

    return lane


def lane_buffer(rows: int) -> Any:
    """A compiled function that makes such a buffer: on the stack, where it overlaps nothing."""
    if rows > _MOST_ON_STACK:
        return inlined(lambda: np.empty((rows, LANES)))

    @extending.intrinsic
    def reserve(context: Any) -> Any:
        return types.CPointer(types.float64)(), lambda context, builder, *_: cgutils.alloca_once(
            builder, ir.DoubleType(), size=rows * LANES
        )

    return numba.njit(inline="always")(lambda: numba.carray(reserve(), (rows, LANES)))


@extending.intrinsic
def held(context: Any, record: Any) -> Any:
    """A copy of a record on the stack, where the compiler can tell that nothing overwrites it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.ArrayType(ir.IntType(64), record.size // 8)
        copy = cgutils.alloca_once(builder, words)
        builder.store(builder.load(builder.bitcast(args[0], words.as_pointer())), copy)
        return builder.bitcast(copy, context.get_value_type(record))

    return record(record), generate


class _Distinct(ir.values.MDValue):
    """A metadata node of the kind that LLVM's loop annotations need."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, module: Any) -> None:
        super().__init__(module, (), name=str(len(module.metadata)))

    def descr(self, buf: list[str]) -> None:
        buf.append("distinct ")
        super().descr(buf)


@extending.intrinsic
def for_lanes(typing: Any, body: Any, width: Any, arguments: Any, failed: Any) -> Any:
    """Call `body(k, *arguments)` for each k below `width`, with the promise that no call touches
    what another writes. The compiler cannot see that by itself where indices are computed.

    Leaving the loop early would rule out SIMD, so a call that raises only adds 1 to `failed[k]`.
    """
    inner = body.get_call_type(typing, (types.intp, *arguments), {})
    compiled = body.dispatcher.overloads[inner.args]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.add_linking_libs([compiled.library])
        counts = context.make_array(failed)(context, builder, args[3]).data
        module, blocks = builder.module, builder.function.blocks
        group, identity, first = _Distinct(module), _Distinct(module), len(blocks)
        promise = module.add_metadata(["llvm.loop.parallel_accesses", group])
        # A step is one long chain of dependent operations, so several must be under way at once.
        overlap = module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(4)])
        identity.operands = identity, promise, overlap
        values = cgutils.unpack_tuple(builder, args[2])
        with cgutils.for_range(builder, args[1]) as loop:
            call = builder, compiled.fndesc, inner, [loop.index, *values]
            status = context.call_internal_no_propagate(*call)[0]
            count, error = (
                builder.gep(counts, [loop.index]),
                builder.uitofp(status.is_error, ir.DoubleType()),
            )
            builder.store(builder.fadd(builder.load(count), error), count)
            last = builder.block
        last.terminator.set_metadata("llvm.loop", identity)
        for instruction in (one for block in blocks[first:] for one in block.instructions):
            if isinstance(instruction, ir.CallInstr | ir.LoadInstr | ir.StoreInstr):
                instruction.set_metadata("llvm.access.group", group)

    return types.void(body, types.intp, arguments, failed), generate


def _reinterpreter(source: Any, target: Any, kind: Any) -> Any:
    def typed(context: Any, x: Any) -> Any:
        return target(source), lambda context, builder, _, args: builder.bitcast(args[0], kind)

    return extending.intrinsic(typed)


_bits = _reinterpreter(types.float64, types.int64, ir.IntType(64))
_number = _reinterpreter(types.int64, types.float64, ir.DoubleType())


@extending.intrinsic
def polynomial(context: Any, x: Any, coefficients: Any) -> Any:
    """Estrin's scheme, whose chain of dependent operations is short."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        power, terms = (
            args[0],
            [builder.extract_value(args[1], n) for n in range(len(coefficients))],
        )
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            products = [(low, builder.fmul(high, power, flags=["contract"])) for low, high in pairs]
            sums = [builder.fadd(*pair, flags=["contract"]) for pair in products]
            terms, power = sums + terms[2 * len(sums) :], builder.fmul(power, power)
        return terms[0]

    return types.float64(types.float64, coefficients), generate


@inlined
def exp(x: float) -> float:
    """eˣ to rounding error, except that it is 0 below e⁻⁷⁰⁸ and infinite above e⁷⁰⁹."""
    shifted = x * 1.4426950408889634 + _ROUNDER
    n = shifted - _ROUNDER
    scale = _number((_bits(shifted) + 1023) << 52)
    value = polynomial(x - n * _LN2_HIGH - n * _LN2_LOW, _EXP_SERIES) * scale
    value = 0.0 if x < -708.0 else value
    return math.inf if x > 709.0 else value


@inlined
def sin_pi(x: float) -> float:
    """sin(πx) for |x| ≤ ½."""
    return x * polynomial(x * x, _SINE_SERIES)


@inlined
def split_log(x: float) -> tuple[float, float]:
    """(e, f) such that ln x = e + ln f, with f between √½ and √2. Under 1e-307, e is −∞."""
    n = (_bits(x) - 0x3FE6A09E667F3BCD) >> 52
    whole = (_number(n + 0x4338000000000000) - _ROUNDER) * math.log(2.0)
    whole = -math.inf if x < 1e-307 else whole
    return whole if x < math.inf else x, _number(_bits(x) - (n << 52))


@inlined
def log(x: float) -> float:
    """ln x to rounding error, except that it is −∞ for all x under 1e-307."""
    whole, near_one = split_log(x)
    ratio = (near_one - 1) / (near_one + 1)
    return whole + ratio * polynomial(ratio * ratio, _LOG_SERIES)


def power(x: Any, exponent: Any) -> Any:
    """x to a positive power, for x ≥ 0; on arrays, or compiled."""
    return x**exponent


@extending.overload(power, jit_options={"forceinline": True, **OPTIONS})
def _power(x, exponent):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
    return lambda x, exponent: exp(exponent * log(x)) if x > 0 else 0.0


def log_sum_exp(values: Any, factor: float) -> Any:
    """ln Σ exp(factor·value), in compiled code."""
    raise NotImplementedError


@inlined
def _include(top: float, total: float, x: float) -> tuple[float, float]:
    """Add eˣ to a sum that is kept as `total` times the exponential of its largest exponent."""
    ratio = exp(-abs(x - top))
    return max(top, x), total * ratio + 1 if x > top else total + ratio


def _first_terms(count: int) -> Any:
    if count == 1:
        return inlined(lambda values, factor: (factor * values[0], 1.0))
    rest = _first_terms(count - 1)
    return inlined(
        lambda values, factor: _include(*rest(values, factor), factor * values[count - 1])
    )


@extending.overload(log_sum_exp, jit_options={"forceinline": True, **OPTIONS})
def _log_sum_exp(values, factor):  # type: ignore[no-untyped-def]
    # Short arrays in lanes are summed without a loop, which would rule out SIMD.
    count = values.shape[0] if isinstance(values, _Spaced) and values.shape[0] <= 8 else 1
    first_terms, is_whole = _first_terms(count), count > 1

    def summed(values, factor):  # type: ignore[no-untyped-def]
        top, total = first_terms(values, factor)
        if not is_whole:
            for n in range(1, len(values)):
                top, total = _include(top, total, factor * values[n])
        return top + log(total)

    return summed
