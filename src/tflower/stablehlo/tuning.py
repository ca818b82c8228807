"""Forms that one compiler prefers to the canonical ones."""

from __future__ import annotations

import functools
import math

import numpy as np

from tflower.dialects.tf import WHILE
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.rewrite import Outcome, RuleSet, Skip
from tflower.ir.types import TensorType
from tflower.ops.registry import SIMPLIFICATIONS
from tflower.ops.windows import Window, is_channels_first
from tflower.passes.simplify import simplify_with
from tflower.stablehlo.builder import HloBuilder
from tflower.stablehlo.extents import Extent
from tflower.stablehlo.lower.control_flow import unrolled

_FOR_CPU: RuleSet[HloBuilder] = RuleSet()
_FOR_IREE: RuleSet[HloBuilder] = RuleSet()
TUNINGS = {"cpu": _FOR_CPU, "iree": _FOR_IREE}
"""Rules that go before the lowerings."""

_DEPTHWISE = ("tf.DepthwiseConv2dNative", "tf.Conv2D")
_MOST_TAPS = 81
"""Each position in a window adds three ops, and so time to compile."""


@_FOR_CPU.on(*_DEPTHWISE)
def depthwise_as_shifted_products(tf: HloBuilder, op: Op) -> Outcome:
    """XLA fuses these into one loop, which is several times quicker than its convolution."""
    x, weights = op.operands
    if x.dtype is not types.f32 or is_channels_first(op) or 0 in op.result.shape:
        return Skip("")
    *taps, inputs, _ = weights.static_shape
    *sizes, channels = (x.size_of(axis) for axis in (1, 2, 3))
    if math.prod(taps) > _MOST_TAPS or (op.name == "tf.Conv2D" and not inputs == 1 < channels):
        return Skip("")
    window, outputs = Window.of(op, taps), op.result.size_of(-1)
    if outputs != channels:
        x = tf.GatherV2(x, np.repeat(np.arange(channels), outputs // channels).tolist(), -1)
    x = tf.Pad(x, [(0, 0), *(window.paddings(sizes) or ()), (0, 0)])
    weights, products = tf.Reshape(weights, [*taps, outputs]), []
    for tap, (_, rows, columns) in window.taps(sizes):
        begin, end = [0, rows.start, columns.start], [0, rows.stop, columns.stop]
        seen = tf.StridedSlice(x, begin, end, [1, *window.strides], end_mask=1)
        products.append(tf.Mul(seen, tf.GatherNd(weights, tap)))
    return functools.reduce(tf.AddV2, products)


@_FOR_IREE.on(*_DEPTHWISE)
def dynamic_depthwise_as_products(tf: HloBuilder, op: Op) -> Outcome:
    """IREE has a depthwise convolution only for fixed shapes."""
    return Skip("") if op.result.is_static else depthwise_as_shifted_products(tf, op)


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


def unroll_dynamic_loops(module: Op) -> list[Diagnostic]:
    """IREE 3.14 gives wrong results for an LSTM's loop if its tensors have dynamic shapes."""
    rules: RuleSet[HloBuilder] = RuleSet(SIMPLIFICATIONS)
    rules.on(WHILE)(lambda tf, op: unrolled(tf, op) if _is_dynamic_loop(op) else Skip(""))
    simplify_with(module, rules, HloBuilder)
    message = "this loop carries dynamic shapes, and IREE may compute it wrongly"
    hint = "pin the unknown sizes with --input NAME=SHAPE"
    return [
        Diagnostic("dynamic-loop", message, severity="warning", hint=hint, _location=op.location)
        for op in filter(_is_dynamic_loop, module.walk())
    ]
