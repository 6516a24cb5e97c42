"""A descriptor cell's eight bins as one vector: numba leaves so short a loop in single steps."""

from typing import Any

from llvmlite import ir
from numba import types

from visword_storage.compiled import intrinsic

BINS = 8


@intrinsic
def add_histogram(typing: Any, target: Any, to: Any, source: Any, which: Any, weight: Any) -> Any:
    """`target[to] += weight * source[which]`, with both float32 arrays taken as (n, BINS)."""
    if any(array.layout != "C" or array.dtype != types.float32 for array in (target, source)):
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), BINS)

        def address(kind: Any, array: Any, index: Any) -> Any:
            data = context.make_array(kind)(context, builder, array).data
            return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])

        total, part = address(target, args[0], args[1]), address(source, args[2], args[3])
        weights = vector(None)
        for lane in range(BINS):
            weights = builder.insert_element(weights, args[4], ir.IntType(32)(lane))
        scaled = builder.fmul(weights, builder.load(part, align=4))
        builder.store(builder.fadd(builder.load(total, align=4), scaled), total, align=4)
        return context.get_dummy_value()

    return types.void(target, types.int64, source, types.int64, types.float32), build
