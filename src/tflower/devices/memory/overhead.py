"""Forms of ops that compute the same numbers, and for which the runtime keeps less."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.devices.memory.rows import integers
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value, erase_dead
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet
from tflower.ir.types import TensorType

_RULES: RuleSet[TflBuilder] = RuleSet()


def rewrite(function: Op, accepts: Callable[[Op], bool]) -> None:
    """A form is used only if the profiles accept it."""
    ops = function.body.walk()
    unused = {op for op in ops if not any(x.uses for x in op.results)}
    for op in ops:
        for rule in _RULES.rules_for(op.name) if op not in unused else ():
            tf = TflBuilder.preceding(op)
            try:
                outcome = rule(tf, op)
            except Unknown:
                outcome = NO_MATCH
            if isinstance(outcome, Value) and all(map(accepts, tf.created)):
                op.replace_with([outcome])
                break
            for created in reversed(tf.created):
                created.erase()
    erase_dead(op for op in ops if op not in unused)


def _constant(tf: TflBuilder, constant: Constant) -> Value:
    return tf.create(tfl.CONST, (), [constant.type], {"value": constant}).result


def _like(
    tf: TflBuilder, op: Op, *operands: Value, type: TensorType | None = None, **attrs: Any
) -> Value:
    own = tfl.without_records(op.attrs) | attrs
    return tf.create(op.name, operands, [type or op.result.type], own).result


@_RULES.on("tfl.conv_2d")
def pointwise_as_dense(tf: TflBuilder, op: Op) -> Outcome:
    """A convolution keeps 8 bytes for each channel, which only integers have a use for."""
    x, weights, *bias = op.operands
    outputs, height, width, inputs = weights.static_shape
    is_pointwise = (height, width, inputs) == (1, 1, x.shape[3])
    if not is_pointwise or x.static_shape[:3] != op.result.static_shape[:3] or not bias:
        return NO_MATCH
    if (old := weights.constant) is None or {x.dtype, weights.dtype} != {types.f32}:
        return NO_MATCH
    type = weights.tensor_type.with_shape((outputs, inputs))
    matrix = Constant(type, lambda: old.array().reshape(outputs, inputs), ("matrix", old.key))
    attrs = op.pick(tfl.ACTIVATION) | {"keep_num_dims": True, "weights_format": "DEFAULT"}
    return tf.tfl("fully_connected", x, _constant(tf, matrix), *bias, like=op.result, **attrs)


@_RULES.on("tfl.fully_connected")
def dense_without_flattening(tf: TflBuilder, op: Op) -> Outcome:
    """The kernel takes its input as rows of the weights' length, whatever its shape."""
    x, *rest = op.operands
    if not (reshape := x.sole_producer("tfl.reshape")) or op.result.rank != 2:
        return NO_MATCH
    if not reshape.operands[0].static_shape:
        return NO_MATCH
    return _like(tf, op, reshape.operands[0], *rest, keep_num_dims=False)


@_RULES.on("tfl.reshape")
def pad_without_reshaping(tf: TflBuilder, op: Op) -> Outcome:
    """Between two convolutions over one axis, an axis of 1 is dropped and then put back."""
    pad = op.operands[0].sole_producer("tfl.pad")
    if not pad or not (reshape := pad.operands[0].sole_producer("tfl.reshape")):
        return NO_MATCH
    x, inner, shape = reshape.operands[0], reshape.result.static_shape, op.result.static_shape
    for axis in range(len(shape)):
        wide = (*inner[:axis], 1, *inner[axis:])
        padded = pad.result.static_shape
        if x.static_shape == wide and shape == (*padded[:axis], 1, *padded[axis:]):
            widths = np.insert(pad.operands[1].array(), axis, 0, 0)
            return _like(tf, pad, x, integers(tf, widths), type=op.result.tensor_type)
    return NO_MATCH


@_RULES.on("tfl.batch_matmul")
def product_without_copies(tf: TflBuilder, op: Op) -> Outcome:
    """The kernel keeps a transposed copy, for good, of an operand that is not as it wants it."""
    (x, y), flip_x, flip_y = op.operands, op.attrs.get("adj_x"), op.attrs.get("adj_y")
    if flip_y and not flip_x:
        return NO_MATCH
    x, y = _flipped(tf, x) if flip_x else x, y if flip_y else _flipped(tf, y)
    return _like(tf, op, x, y, adj_x=False, adj_y=True)


def _flipped(tf: TflBuilder, x: Value) -> Value:
    if (scheme := quantization_of(x)) and scheme.axis is not None:
        raise Unknown("its scales are along an axis")
    axes = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    type = x.tensor_type.with_shape(x.static_shape[axis] for axis in axes)
    if old := x.constant:
        return _constant(tf, Constant(type, lambda: old.array().transpose(axes)))
    if earlier := x.sole_producer("tfl.transpose"):
        x, axes = earlier.operands[0], [earlier.operands[1].ints()[axis] for axis in axes]
    return (
        x
        if axes == sorted(axes) and min(axes) == 0
        else tf.tfl("transpose", x, integers(tf, axes), like=type)
    )
