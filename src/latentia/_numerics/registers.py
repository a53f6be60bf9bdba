"""Short vectors that a kernel keeps in registers.

`size` is a tuple whose length is the vectors' length, which makes that a constant for the compiler;
with an empty tuple `scratch` and `add_row` fall back on ordinary arrays and loops.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from latentia._numerics import Array


@extending.intrinsic(prefer_literal=True)
def _stack(context: Any, count: Any) -> Any:
    return types.CPointer(types.float64)(count), lambda context, builder, *_: cgutils.alloca_once(
        builder, ir.DoubleType(), size=count.literal_value
    )


def scratch(size: tuple[int, ...], shape: Any) -> Array:
    """`np.empty(shape)` on the stack, for a vector or a square matrix."""
    return np.empty(shape)


@extending.overload(scratch, inline="always")
def _scratch(size: Any, shape: Any) -> Any:
    count = len(size) ** (len(shape) if isinstance(shape, types.BaseTuple) else 1)

    def allocate(size: Any, shape: Any) -> Any:
        return numba.carray(_stack(count), shape) if count else np.empty(shape)

    return allocate


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    vector = ir.VectorType(value.type, lanes)(ir.Undefined)
    for lane in range(lanes):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


@extending.intrinsic
def add_row(context: Any, size: Any, out: Any, m: Any, factor: Any, rows: Any, n: Any) -> Any:
    """out[m] += factor * rows[n] on contiguous arrays, in SIMD. A vector counts as its row 0."""
    lanes = len(size) if len(size) > 3 else 1
    vector = ir.VectorType(ir.DoubleType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = context.make_array(out)(context, builder, args[1])
        source = context.make_array(rows)(context, builder, args[4])
        k = args[2].type(len(size)) if len(size) else builder.extract_value(target.shape, 0)
        factors = _repeated(builder, args[3], lanes)
        with cgutils.for_range(builder, k.type(1) if lanes > 1 else k) as loop:
            sums, terms = (
                builder.bitcast(
                    builder.gep(array.data, [builder.add(builder.mul(row, k), loop.index)]),
                    vector.as_pointer(),
                )
                for array, row in ((target, args[2]), (source, args[5]))
            )
            product = builder.fmul(factors, builder.load(terms, align=8), flags=["contract"])
            total = builder.fadd(builder.load(sums, align=8), product, flags=["contract"])
            builder.store(total, sums, align=8)

    return types.void(size, out, types.intp, factor, rows, types.intp), generate


@extending.intrinsic
def add_around(context: Any, out: Any, m: Any, place: Any, after: Any, before: Any) -> Any:
    """In row m of a contiguous array of rows of 16, add one number after `place`, one before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        places, after, before = (_repeated(builder, value, 16) for value in args[2:])
        lanes, terms = places.type(list(range(16))), after.type(None)
        for side, values in ((">", after), ("<", before)):
            terms = builder.select(builder.icmp_signed(side, lanes, places), values, terms)
        data = context.make_array(out)(context, builder, args[0]).data
        row = builder.gep(builder.bitcast(data, terms.type.as_pointer()), [args[1]])
        add = builder.fadd if out.dtype == types.float64 else builder.add
        builder.store(add(builder.load(row, align=4), terms), row, align=4)

    return types.void(out, types.intp, types.int32, out.dtype, out.dtype), generate


@extending.intrinsic
def count_bits(context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])
