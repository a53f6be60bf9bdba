"""Short vectors that a kernel keeps in registers.

`size` is a tuple whose length is the vectors' length, which makes that a constant for the compiler;
with an empty tuple both functions fall back on ordinary arrays and loops.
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


@extending.intrinsic
def add_row(context: Any, size: Any, out: Any, m: Any, factor: Any, rows: Any, n: Any) -> Any:
    """out[m] += factor * rows[n] on contiguous arrays, in SIMD. A vector counts as its row 0."""
    lanes = len(size) if len(size) > 3 else 1
    vector = ir.VectorType(ir.DoubleType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = context.make_array(out)(context, builder, args[1])
        source = context.make_array(rows)(context, builder, args[4])
        k = args[2].type(len(size)) if len(size) else builder.extract_value(target.shape, 0)
        factors = vector(ir.Undefined)
        for lane in range(lanes):
            factors = builder.insert_element(factors, args[3], ir.IntType(32)(lane))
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
