"""Forms that one compiler prefers to the canonical ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from tflower.backends.stablehlo.builder import HloBuilder
from tflower.backends.stablehlo.extents import Extent
from tflower.backends.stablehlo.lower.control_flow import unrolled
from tflower.dialects.stablehlo_syntax import numbers
from tflower.dialects.tf import WHILE
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, problem
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome, RuleSet
from tflower.ir.types import TensorType
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.ops.core.windows import Window, is_channels_first, spatial
from tflower.ops.math.matmul import flips
from tflower.ops.nn.pooling import pool_window
from tflower.passes.simplify import simplify_with

_FOR_CPU: RuleSet[HloBuilder] = RuleSet()
_FOR_IREE: RuleSet[HloBuilder] = RuleSet()
TUNINGS = {"cpu": _FOR_CPU, "iree": _FOR_IREE}
"""Rules that go before the lowerings."""

_DEPTHWISE = ("tf.DepthwiseConv2dNative", "tf.Conv2D")
_MOST_TAPS = 81
"""Each position in a window adds three ops, and so time to compile."""
_FEW_TAPS = 9
_SHORT_ROW = 8
_MOST_GROWTH = 3
_LEAST_OUTPUTS = 16
LANES = 64
"""The columns that XLA's kernel for matrix products computes at once."""
_WHOLE_VECTORS = (16, 32, LANES)
_OVER_CHANNELS = numbers("dot", lhs_contracting_dimensions=[3], rhs_contracting_dimensions=[0])


@_FOR_CPU.on(*_DEPTHWISE)
def depthwise_as_shifted_products(tf: HloBuilder, op: Op) -> Outcome:
    """XLA fuses these into one loop, which is several times quicker than its convolution."""
    x, weights = op.operands
    if x.dtype is not types.f32 or is_channels_first(op) or 0 in op.result.shape:
        return NO_MATCH
    *taps, inputs, _ = weights.static_shape
    channels = x.size_of(3)
    if math.prod(taps) > _MOST_TAPS or (op.name == "tf.Conv2D" and not inputs == 1 < channels):
        return NO_MATCH
    window, outputs = Window.of(op, taps), op.result.size_of(-1)
    if outputs != channels:
        x = tf.GatherV2(x, np.repeat(np.arange(channels), outputs // channels).tolist(), -1)
    weights, taken = tf.Reshape(weights, [*taps, outputs]), _shifted(tf, x, window, 0)
    return functools.reduce(tf.AddV2, [tf.Mul(y, tf.GatherNd(weights, tap)) for tap, y in taken])


def _shifted(
    tf: HloBuilder, x: Value, window: Window, filler: float
) -> Iterator[tuple[tuple[int, ...], Value]]:
    """Each position in the window, and all that it sees."""
    sizes = [x.size_of(1), x.size_of(2)]
    if any(map(any, margins := window.paddings(sizes) or [])):
        # XLA would take a slice that misses the margins from x itself, and so compute x twice.
        x = tf.hlo("optimization_barrier", tf.PadV2(x, [(0, 0), *margins, (0, 0)], filler))
    for tap, (_, rows, columns) in window.taps(sizes):
        begin, end = [0, rows.start, columns.start], [0, rows.stop, columns.stop]
        yield tap, tf.StridedSlice(x, begin, end, [1, *window.strides], end_mask=1)


def plain_filter(conv: Op) -> tuple[int, ...] | None:
    """Its shape, for a float32 convolution with its channels last and in one group."""
    x, weights = conv.operands
    is_plain = x.dtype is types.f32 and not is_channels_first(conv) and 0 not in conv.result.shape
    return weights.static_shape if is_plain and x.size_of(-1) == weights.size_of(-2) else None


@_FOR_CPU.on("tf.Conv2D")
def pointwise_as_matrix_product(tf: HloBuilder, op: Op) -> Outcome:
    """XLA shares a matrix product among threads better than a convolution."""
    (x, weights), shape = op.operands, plain_filter(op)
    if shape is None or shape[:2] != (1, 1) or op.attrs["padding"] == "EXPLICIT":
        return NO_MATCH
    steps = [1, *Window.of(op, shape[:2]).strides]
    x = tf.StridedSlice(x, [0] * 3, [0] * 3, steps, end_mask=0b111) if max(steps) > 1 else x
    return tf.BatchMatMulV2(x, tf.Reshape(weights, shape[2:]))


@_FOR_CPU.on("tf.Conv2D")
def narrowing_as_matrix_product(tf: HloBuilder, op: Op) -> Outcome:
    """One product has every tap's part in every place, and its shifted slices are summed.

    It pays only where there are so few outputs that the product is not much larger than the input.
    """
    x, weights = op.operands
    if (shape := plain_filter(op)) is None:
        return NO_MATCH
    *taps, inputs, outputs = shape
    window, sizes = Window.of(op, taps), [x.size_of(1), x.size_of(2)]
    is_narrow = outputs >= _LEAST_OUTPUTS and math.prod(taps) * outputs <= _MOST_GROWTH * inputs
    if not is_narrow or window.strides != (1, 1) or not 1 < math.prod(taps) <= _MOST_TAPS:
        return NearMiss("the filter's shape or the strides would make a product slower")
    parts = tf.BatchMatMulV2(x, tf.Reshape(tf.Transpose(weights, [2, 0, 1, 3]), [inputs, -1]))
    parts, terms = tf.Pad(parts, [(0, 0), *(window.paddings(sizes) or ()), (0, 0)]), []
    for number, (_, (_, rows, columns)) in enumerate(window.taps(sizes)):
        begin = [0, rows.start, columns.start, number * outputs]
        end = [0, rows.stop, columns.stop, (number + 1) * outputs]
        terms.append(tf.StridedSlice(parts, begin, end, [1] * 4, end_mask=1))
    return functools.reduce(tf.AddV2, terms)


@_FOR_CPU.on("tf.Conv2D")
def patches_as_matrix_product(tf: HloBuilder, op: Op) -> Outcome:
    """XLA's convolution reads all its weights for each row, which a short row does not repay."""
    x, weights = op.operands
    if (shape := plain_filter(op)) is None or not 1 < math.prod(shape[:2]) <= _FEW_TAPS:
        return NO_MATCH
    if op.result.size_of(2) > _SHORT_ROW or min(shape[2:]) < LANES:
        return NearMiss("its rows are long, or its weights are few")
    patches = tf.ConcatV2([y for _, y in _shifted(tf, x, Window.of(op, shape[:2]), 0)], -1)
    return tf.BatchMatMulV2(patches, tf.Reshape(weights, [-1, shape[3]]))


@_FOR_CPU.on("tf.AvgPool")
def pool_before_product(tf: HloBuilder, op: Op) -> Outcome:
    """An average commutes with a product over the channels, which then has fewer places to do."""
    product = op.operands[0].sole_producer("stablehlo.dot_general")
    if product is None or is_channels_first(op):
        return NO_MATCH
    x, weights = product.operands
    is_pointwise = product.attrs["dot_dimension_numbers"] == _OVER_CHANNELS and weights.rank == 2
    if not is_pointwise or x.dtype is not op.result.dtype or max(spatial(op, "strides")) == 1:
        return NO_MATCH
    return tf.BatchMatMulV2(tf.AvgPool(x, **op.pick("ksize", "strides", "padding")), weights)


@_FOR_CPU.on("tf.MaxPool")
def max_pool_as_shifted_maxima(tf: HloBuilder, op: Op) -> Outcome:
    """XLA has a quick kernel only for windows that do not overlap."""
    [x], window = op.operands, pool_window(op)
    if x.dtype is not types.f32 or is_channels_first(op) or 0 in op.result.shape:
        return NO_MATCH
    if window.sizes == window.strides or math.prod(spatial(op, "ksize")) > _FEW_TAPS:
        return NO_MATCH
    return functools.reduce(tf.Maximum, (y for _, y in _shifted(tf, x, window, -math.inf)))


@_FOR_CPU.on("tf.MatMul", "tf.BatchMatMulV2")
def weights_on_the_left(tf: HloBuilder, op: Op) -> Outcome:
    """XLA repacks the right operand on each call, so that should be the smaller one."""
    (x, weights), (flip_x, flip_weights) = op.operands, flips(op)
    if x.dtype is not types.f32 or weights.constant is None or weights.rank != 2 or flip_x:
        return NO_MATCH
    rows = math.prod(x.static_shape[:-1])
    if rows not in _WHOLE_VECTORS or min(weights.static_shape) < 8 * LANES:
        return NO_MATCH
    if len(weights.uses) > 1 and not flip_weights:
        return NearMiss("a transposed copy would store the weights twice")
    left = weights if flip_weights else tf.Transpose(weights, [1, 0])
    y = tf.MatMul(left, tf.Reshape(x, [rows, -1]), transpose_b=True)
    # XLA would merge the transpose into the product, and so swap the operands back.
    y = tf.Transpose(tf.hlo("optimization_barrier", y), [1, 0])
    return tf.Reshape(y, list(op.result.static_shape))


@_FOR_IREE.on(*_DEPTHWISE)
def dynamic_depthwise_as_products(tf: HloBuilder, op: Op) -> Outcome:
    """IREE has a depthwise convolution only for fixed shapes."""
    return NO_MATCH if op.result.is_static else depthwise_as_shifted_products(tf, op)


@_FOR_IREE.on("stablehlo.dynamic_reshape")
def dynamic_reshape_as_gather(tf: HloBuilder, op: Op) -> Outcome:
    """IREE has no dynamic reshape. Each element is fetched by its place in the flat order."""
    x, sizes = op.operands[0], [*tf.entries(op.operands[1]), 1]

    def number(extent: Extent) -> Value:
        return tf.packed([extent], TensorType((), types.i32))

    place, index = tf.const(0), list[Value]()
    for axis, size in enumerate(sizes[:-1]):
        place = tf.AddV2(tf.Mul(place, number(size)), tf.iota(sizes, axis, types.i32))
    for length in map(number, reversed(tf.extents(x))):
        index, place = [tf.Mod(place, length), *index], tf.Div(place, length)
    return tf.GatherNd(x, tf.ConcatV2(index, -1))


@_FOR_IREE.on("stablehlo.optimization_barrier")
def drop_barrier(tf: HloBuilder, op: Op) -> Outcome:
    """It is there for XLA, and IREE loses a dynamic shape across it."""
    return op.operands


def _is_dynamic_loop(op: Op) -> bool:
    return op.name == WHILE and not all(x.is_static for x in op.results)


def unroll_dynamic_loops(module: Op) -> None:
    """IREE 3.14 gives wrong results for an LSTM's loop if its tensors have dynamic shapes."""
    rules: RuleSet[HloBuilder] = RuleSet(SIMPLIFICATIONS)
    rules.on(WHILE)(lambda tf, op: unrolled(tf, op) if _is_dynamic_loop(op) else NO_MATCH)
    simplify_with(module, rules, HloBuilder)
    message = (
        "this loop carries dynamic shapes, which IREE can compute wrongly, "
        "and its steps are unknown or too many to unroll"
    )
    hint = "pin the unknown sizes with --input NAME=SHAPE"
    if loops := list(filter(_is_dynamic_loop, module.walk())):
        raise Error(
            *(problem("dynamic-loop", message, op.location, hint=hint, op=op.name) for op in loops)
        )
