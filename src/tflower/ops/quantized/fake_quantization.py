"""Ops that round floats to the values that a quantized tensor could hold."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import where, zeros_like
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.rounding import build_round_away, round_away
from tflower.ops.core.shapes import same_shape

FAKE_QUANTS = tuple(f"tf.FakeQuantWithMinMax{end}" for end in ("Args", "Vars", "VarsPerChannel"))
ROUND_TRIPS = tuple(f"tf.QuantizeAndDequantize{end}" for end in ("", "V2", "V3", "V4"))
LARGEST_FLOAT = float(np.finfo(np.float32).max)

shape_rule(*FAKE_QUANTS, *ROUND_TRIPS)(same_shape)


class Grid(NamedTuple):
    """The values `step * k`, for each whole k from `lowest` to `highest`."""

    step: Computed
    lowest: Computed
    highest: Computed


def fixed_grid(op: Op) -> Grid:
    """The values that the op rounds to. Raises Unknown if they are found only at run time."""
    if op.name in ROUND_TRIPS and not attribute(op, "range_given"):
        raise Unknown("its range is that of its input")
    low, high, *bits = [x.array() for x in op.operands[1:]] or range_attributes(op)
    if op.name in FAKE_QUANTS:
        return _nudged_grid(op, low, high)
    return _symmetric_grid(op, low, high, *bits)[0]


def range_attributes(op: Op) -> list[Array]:
    prefix = "input_" if op.name in ROUND_TRIPS else ""
    return [np.array(attribute(op, prefix + end), np.float32) for end in ("min", "max")]


def _stored_range(op: Op) -> tuple[int, int]:
    if not 2 <= (bits := int(attribute(op, "num_bits"))) <= 16:
        raise ValueError("num_bits must be from 2 to 16")
    return int(attribute(op, "narrow_range")), 2**bits - 1


def _nudged_grid(op: Op, low: Array, high: Array) -> Grid:
    """The range is shifted until zero is on the grid."""
    first, last = _stored_range(op)
    step = (high - low) / (last - first)
    with np.errstate(all="ignore"):
        zero = round_away(np.clip(first - low / step, first, last))
    return Grid(step, first - zero, last - zero)


@evaluation(*FAKE_QUANTS)
def fake_quant(x: Array, *ends: Array, op: Op) -> Array:
    low, high = ends or range_attributes(op)
    step, lowest, highest = _nudged_grid(op, low, high)
    offset = np.clip(x, lowest * step, highest * step) - lowest * step
    # Which way a tie falls depends on whether TensorFlow's kernel divides or multiplies.
    divides = op.name == "tf.FakeQuantWithMinMaxVars"
    steps = offset / step if divides else offset * ((highest - lowest) / (high - low))
    return np.where((low == 0) & (high == 0), 0, np.floor(steps + lowest + 0.5) * step)


def _build_nudged_grid(tf: TfBuilder, op: Op, ends: list[Value]) -> tuple[Value, ...]:
    """The step, the step as a divisor, and the lowest and highest multiples of it."""
    low, high = ends or map(tf.const, range_attributes(op))
    first, last = _stored_range(op)
    step = tf.RealDiv(tf.Sub(high, low), last - first)
    # An empty range gives zeros, for which any divisor will do.
    divisor = tf.SelectV2(tf.Equal(step, 0), 1, step)
    zero = build_round_away(
        tf, tf.ClipByValue(tf.Sub(first, tf.RealDiv(low, divisor)), first, last)
    )
    return step, divisor, tf.Sub(first, zero), tf.Sub(last, zero)


@decomposition(*FAKE_QUANTS)
def fake_quant_as_arithmetic(tf: TfBuilder, op: Op) -> Outcome:
    x, *ends = op.operands
    step, divisor, lowest, highest = _build_nudged_grid(tf, op, ends)
    steps = tf.Floor(tf.AddV2(tf.RealDiv(x, divisor), 0.5))
    return tf.Mul(tf.ClipByValue(steps, lowest, highest), step)


def _signed_range(op: Op, given_bits: Array | None) -> tuple[int, int]:
    bits = int(attribute(op, "num_bits") if given_bits is None else given_bits)
    if not 0 < bits < 63:
        raise ValueError("num_bits must be from 1 to 62")
    if not attribute(op, "signed_input"):
        return 0, 2**bits - 1
    return int(op.attrs.get("narrow_range", False)) - 2 ** (bits - 1), 2 ** (bits - 1) - 1


def steps_per_unit(level: int, end: Array) -> Array:
    """The scale that puts one end of a range on a level; any scale, if their signs differ."""
    with np.errstate(all="ignore"):
        return np.where(float(level) * end > 0, float(level) / end, LARGEST_FLOAT)


def build_steps_per_unit(tf: TfBuilder, level: int, end: Value) -> Value:
    same_sign = tf.Greater(tf.Mul(end, float(level)), 0)
    return tf.SelectV2(same_sign, tf.RealDiv(float(level), end), LARGEST_FLOAT)


def _symmetric_grid(
    op: Op, low: Array, high: Array, bits: Array | None = None
) -> tuple[Grid, Array]:
    """The finest grid around zero that covers the range, and the reciprocal of its step."""
    first, last = _signed_range(op, bits)
    by_low, by_high = steps_per_unit(first, low), steps_per_unit(last, high)
    step = np.where(by_low < by_high, low / float(first or 1), high / float(last or 1))
    return Grid(step, float(first), float(last)), np.minimum(by_low, by_high)


def channel_shape(op: Op, rank: int) -> list[int]:
    """The shape in which a range broadcasts along the op's `axis`, where -1 means none."""
    axis = int(op.attrs.get("axis", -1))
    return [] if axis == -1 else [-1] + [1] * (rank - 1 - axis)


def _other_axes(op: Op, rank: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(rank) if axis != op.attrs.get("axis", -1))


@evaluation(*ROUND_TRIPS)
def round_trip(x: Array, *given: Array, op: Op, range_given: bool) -> Array:
    low, high, *bits = given or range_attributes(op)
    if not x.size:
        return x
    if not range_given:
        low, high = x.min(_other_axes(op, x.ndim)), x.max(_other_axes(op, x.ndim))
    low, high = (np.reshape(end, channel_shape(op, x.ndim)) for end in (low, high))
    (step, lowest, highest), scale = _symmetric_grid(op, low, high, *bits)
    steps = (np.clip(x, lowest * step, highest * step) if range_given else x) * scale
    rounds_up = op.attrs.get("round_mode") == "HALF_UP"
    rounded: Array = (np.floor(steps + 0.5) if rounds_up else np.rint(steps)) * step
    return rounded


@decomposition(*ROUND_TRIPS)
def round_trip_as_arithmetic(tf: TfBuilder, op: Op) -> Outcome:
    x, *given = op.operands
    low, high, *bits = given or [tf.const(end, x.dtype) for end in range_attributes(op)]
    first, last = _signed_range(op, bits[0].array() if bits else None)
    if not (range_given := attribute(op, "range_given")):
        low, high = tf.Min(x, _other_axes(op, x.rank)), tf.Max(x, _other_axes(op, x.rank))
    low, high = (tf.Reshape(end, channel_shape(op, x.rank)) for end in (low, high))
    by_low, by_high = build_steps_per_unit(tf, first, low), build_steps_per_unit(tf, last, high)
    step = tf.SelectV2(
        tf.Less(by_low, by_high),
        tf.RealDiv(low, float(first or 1)),
        tf.RealDiv(high, float(last or 1)),
    )
    if range_given:
        x = tf.ClipByValue(x, tf.Mul(step, float(first)), tf.Mul(step, float(last)))
    steps = tf.Mul(x, tf.Minimum(by_low, by_high))
    rounds_up = op.attrs.get("round_mode") == "HALF_UP"
    return tf.Mul(tf.Floor(tf.AddV2(steps, 0.5)) if rounds_up else tf.Round(steps), step)


_FAKE_QUANT_GRADIENTS = tuple(f"{name}Gradient" for name in FAKE_QUANTS)
_ROUND_TRIP_GRADIENT = "tf.QuantizeAndDequantizeV4Grad"


@gradient(*FAKE_QUANTS)
def fake_quant_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Straight through the rounding. What is clipped goes to the end of the range that clips it."""
    attrs = op.pick("min", "max", "num_bits", "narrow_range")
    return tf.call(f"{op.name[3:]}Gradient", dy, *op.operands, **attrs)


@gradient(*ROUND_TRIPS)
def round_trip_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """Straight through. Only V4 stops it outside the given range, even if it does not use that."""
    if op.name != "tf.QuantizeAndDequantizeV4":
        return dy
    return tf.call(_ROUND_TRIP_GRADIENT[3:], dy, *op.operands, **op.pick("axis"))


@shape_rule(*_FAKE_QUANT_GRADIENTS, _ROUND_TRIP_GRADIENT)
def shapes_of_inputs(dy: Value, *inputs: Value) -> list[Shape | None]:
    return [x.tensor_type.shape for x in inputs]


@evaluation(*_FAKE_QUANT_GRADIENTS)
def straight_through(dy: Array, x: Array, *ends: Array, op: Op) -> list[Array]:
    low, high = ends or range_attributes(op)
    step, lowest, highest = _nudged_grid(op, low, high)
    is_low, is_high = x < lowest * step, x > highest * step
    axes = tuple(range(x.ndim - low.ndim))
    by_ends = [np.where(is_clipped, dy, 0).sum(axes) for is_clipped in (is_low, is_high)]
    return [np.where(is_low | is_high, 0, dy), *by_ends][: len(op.results)]


@decomposition(*_FAKE_QUANT_GRADIENTS)
def straight_through_as_selects(tf: TfBuilder, op: Op) -> Outcome:
    dy, x, *ends = op.operands
    step, _, lowest, highest = _build_nudged_grid(tf, op, ends)
    # An empty range clips nothing.
    is_low, is_high = (
        tf.LogicalAnd(compare(x, tf.Mul(level, step)), tf.NotEqual(step, 0))
        for compare, level in ((tf.Less, lowest), (tf.Greater, highest))
    )
    pairs = zip((is_low, is_high), ends, strict=False)
    by_ends = [tf.Sum(where(tf, clips, dy), list(range(x.rank - end.rank))) for clips, end in pairs]
    return [tf.SelectV2(tf.LogicalOr(is_low, is_high), 0, dy), *by_ends]


@evaluation(_ROUND_TRIP_GRADIENT)
def within_range(dy: Array, x: Array, *ends: Array, op: Op) -> list[Array]:
    low, high = (end.reshape(channel_shape(op, x.ndim)) for end in ends)
    return [np.where((x >= low) & (x <= high), dy, 0), *map(np.zeros_like, ends)]


@decomposition(_ROUND_TRIP_GRADIENT)
def within_range_as_select(tf: TfBuilder, op: Op) -> Outcome:
    dy, x, *ends = op.operands
    low, high = (tf.Reshape(end, channel_shape(op, x.rank)) for end in ends)
    is_within = tf.LogicalAnd(tf.GreaterEqual(x, low), tf.LessEqual(x, high))
    return [where(tf, is_within, dy), *(zeros_like(tf, end) for end in ends)]
