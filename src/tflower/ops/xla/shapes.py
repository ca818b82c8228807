"""Shape rules for the ops of tf2xla that only XLA can run."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Dim, Shape
from tflower.ops.core.registry import shape_rule
from tflower.ops.core.shapes import axis_in, merged, operand_shapes, replaced, same_shape, sizes_in
from tflower.ops.math.einsum import einsum_shape
from tflower.ops.xla.gather import dimension_numbers

shape_rule(
    "tf.XlaAllReduce", "tf.XlaClusterOutput", "tf.XlaReducePrecision", "tf.XlaScatter",
    "tf.XlaSelectAndScatter", "tf.XlaSetBound", "tf.XlaSort",
)(same_shape)  # fmt: skip
shape_rule("tf.XlaEinsum")(einsum_shape)


shape_rule("tf.XlaKeyValueSort", "tf.XlaOptimizationBarrier", "tf.XlaVariadicSort")(operand_shapes)


@shape_rule("tf.XlaSetDynamicDimensionSize", "tf.XlaRemoveDynamicDimensionSize")
def resized_shape(x: Value, axis: Value, *size: Value) -> Shape:
    if axis.constant is None:
        return (ANY,) * x.rank
    return replaced(x.shape, axis_in(axis.item(), x.rank), ANY)


def _dilated(size: Dim, step: int) -> Dim:
    return 0 if size == 0 else (size - 1) * step + 1


@shape_rule("tf.XlaPad")
def padded_shape(x: Value, filler: Value, low: Value, high: Value, interior: Value) -> Shape:
    axes = zip(x.shape, sizes_in(low), sizes_in(high), interior.ints(), strict=True)
    return tuple(before + _dilated(size, gap + 1) + after for size, before, after, gap in axes)


@shape_rule("tf.XlaReduce", "tf.XlaVariadicReduce", "tf.XlaVariadicReduceV2")
def reduced_shapes(*operands: Value, dimensions_to_reduce: Sequence[int]) -> list[Shape]:
    sizes = enumerate(operands[0].shape)
    return [tuple(size for i, size in sizes if i not in dimensions_to_reduce)] * len(operands)


@shape_rule("tf.XlaReduceWindow")
def windowed_shape(x: Value, initial: Value, *settings: Value) -> Shape:
    window, strides, spacing, dilations, padding = (value.array().tolist() for value in settings)
    sizes = []
    for axis, size in enumerate(x.shape):
        padded = _dilated(size, spacing[axis]) + sum(padding[axis])
        count = (padded - _dilated(window[axis], dilations[axis])) // strides[axis] + 1
        sizes.append(max(count, 0) if isinstance(count, int) else ANY)
    return tuple(sizes)


@shape_rule("tf.XlaDot", "tf.XlaDotV2")
def dot_shape(a: Value, b: Value, *, op: Op) -> Shape:
    axes = dimension_numbers(op, "DotDimensionNumbers")
    batches = zip(axes.lhs_batch_dimensions, axes.rhs_batch_dimensions, strict=True)
    taken_a = {*axes.lhs_batch_dimensions, *axes.lhs_contracting_dimensions}
    taken_b = {*axes.rhs_batch_dimensions, *axes.rhs_contracting_dimensions}
    return (
        *(merged(a.shape[i], b.shape[j]) for i, j in batches),
        *(size for axis, size in enumerate(a.shape) if axis not in taken_a),
        *(size for axis, size in enumerate(b.shape) if axis not in taken_b),
    )


@shape_rule("tf.XlaRngBitGenerator")
def generated_shapes(algorithm: Value, state: Value, sizes: Value) -> list[Shape | None]:
    return [state.tensor_type.shape, sizes_in(sizes)]


@shape_rule("tf.XlaSplitND")
def split_shapes(
    x: Value, *, op: Op, num_splits: Sequence[int], paddings: Sequence[int]
) -> list[Shape]:
    axes = zip(x.shape, num_splits, paddings or [0] * x.rank, strict=True)
    return [tuple((size + extra) // count for size, count, extra in axes)] * len(op.results)


@shape_rule("tf.XlaConcatND")
def joined_shape(*parts: Value, num_concats: Sequence[int], paddings: Sequence[int]) -> Shape:
    axes = zip(parts[0].shape, num_concats, paddings or [0] * parts[0].rank, strict=True)
    return tuple(size * count - extra for size, count, extra in axes)
