"""LLVM vector intrinsics over a state's actions, since numba does not vectorise such short rows.

A scalar loop over the actions mispredicts a branch at almost every step, which dominates the run
time of a tabular learner. Bit i of `mask` selects `row[i]`. A vector has as many lanes as the type
of `mask` has bits, so a narrow type is faster.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_IDENTITY = ir.FunctionType(_INT64, [_INT64])
_ROW = types.Array(types.float64, 1, "C", readonly=True)


def _load_masked(context: Any, builder: Any, row: Any, mask: Any) -> Any:
    """Load the selected entries, with −∞ in the other lanes, without reading past the row."""
    array, lanes = context.make_array(_ROW)(context, builder, row), range(mask.type.width)
    floats, integers = ir.VectorType(ir.DoubleType(), len(lanes)), ir.VectorType(_INT64, len(lanes))
    # The load does not depend on `mask`, so the processor fetches both at once.
    length = _broadcast_scalar(builder, array.nitems, integers)
    in_bounds = builder.icmp_signed("<", integers(list(lanes)), length)
    pointer = builder.bitcast(array.data, floats.as_pointer())
    arguments = [pointer, _INT32(8), in_bounds, floats(None)]  # 8 is the alignment in bytes
    signature = ir.FunctionType(floats, [argument.type for argument in arguments])
    name = f"llvm.masked.load.v{len(lanes)}f64.p0"
    values = builder.call(
        cgutils.get_or_insert_function(builder.module, signature, name), arguments
    )
    masks = _broadcast_scalar(builder, builder.zext(mask, _INT64), integers)
    sign_bits = builder.shl(masks, integers([63 - lane for lane in lanes]))
    selected = builder.icmp_signed("<", sign_bits, integers(None))
    return builder.select(selected, values, floats([-math.inf] * len(lanes)))


def _shuffle_lanes(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(order))


def _broadcast_scalar(builder: Any, value: Any, vector_type: Any) -> Any:
    vector = builder.insert_element(vector_type(None), value, _INT32(0))
    return _shuffle_lanes(builder, vector, [0] * vector_type.count)


def _split_vector(builder: Any, vector: Any) -> list[Any]:
    """Return parts of four lanes, which fill one AVX register."""
    starts = range(0, vector.type.count, 4)
    return [_shuffle_lanes(builder, vector, list(range(start, start + 4))) for start in starts]


def _reduce_max(builder: Any, parts: list[Any]) -> Any:
    """Return four lanes that each hold the maximum of `parts`, or any entry if one is NaN."""

    def select_max(left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), left, right)

    while len(parts) > 1:
        parts = list(map(select_max, parts[::2], parts[1::2], strict=True))
    maxima = select_max(parts[0], _shuffle_lanes(builder, parts[0], [2, 3, 0, 1]))
    return select_max(maxima, _shuffle_lanes(builder, maxima, [1, 0, 3, 2]))


@intrinsic  # type: ignore[untyped-decorator]
def compute_masked_max(typing_context: Any, row: Any, mask: Any) -> Any:
    """Return the maximum selected entry."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = _split_vector(builder, _load_masked(context, builder, *arguments))
        return builder.extract_element(_reduce_max(builder, parts), _INT32(0))

    return types.float64(_ROW, mask), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def mask_below_max(typing_context: Any, row: Any, mask: Any) -> Any:
    """Return the bit mask of the lanes below the maximum. Unselected lanes count as −∞."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = _split_vector(builder, _load_masked(context, builder, *arguments))
        maxima, result = _reduce_max(builder, parts), _INT64(0)
        for index, part in enumerate(parts):
            bits = builder.bitcast(builder.fcmp_ordered("<", part, maxima), ir.IntType(4))
            # An empty statement keeps LLVM from merging the parts with slower shuffles.
            bits = builder.asm(_IDENTITY, "", "=r,0", [builder.zext(bits, _INT64)], False)
            result = builder.or_(result, builder.shl(bits, _INT64(4 * index)))
        return result

    return types.int64(_ROW, mask), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(typing_context: Any, mask: Any) -> Any:
    """Return the number of set bits in `mask`."""
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
