"""Rewrites float ops into others that mean the same, and have better integer kernels."""

from __future__ import annotations

import numpy as np

from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome, Rewriter, RuleSet, Skip
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.tflite.builder import TflBuilder
from tflower.tflite.quantize.post_training.delicate import STEPS
from tflower.tflite.quantize.post_training.modules import is_float

_RESPELLINGS: RuleSet[TflBuilder] = RuleSet()
_WIDENINGS: RuleSet[TflBuilder] = RuleSet()


def respell(module: Op, for_integers: bool) -> None:
    rules = RuleSet(_WIDENINGS, _RESPELLINGS) if for_integers else _WIDENINGS
    for function in entry_functions(module):
        Rewriter(rules, TflBuilder).run(function.body)


def _product(tf: TflBuilder, op: Op, x: Value, factor: Value) -> Outcome:
    if not is_float(x):
        return Skip("")
    return tf.tfl("mul", x, factor, like=op.result, **{ACTIVATION: "NONE"} | op.pick(ACTIVATION))


@_RESPELLINGS.on("tfl.div")
def divide_by_constant(tf: TflBuilder, op: Op) -> Outcome:
    x, divisor = op.operands
    # Before a floor, the last bit counts.
    if not is_float(x) or any(user.name in STEPS for user in op.result.users):
        return Skip("")
    with np.errstate(all="ignore"):
        inverse = 1 / divisor.array()
    return _product(tf, op, x, tf.const(inverse)) if np.isfinite(inverse).all() else Skip("")


@_WIDENINGS.on("tfl.dequantize")
def widen_constant(tf: TflBuilder, op: Op) -> Outcome:
    """A file's float16 weights are quantized as float32 ones are."""
    narrow = op.operands[0].constant
    if narrow is None or narrow.type.dtype is not types.f16:
        return Skip("")
    type, key = TensorType(narrow.shape, types.f32), (narrow.key, types.f32)
    return tf.const(Constant(type, lambda: narrow.array().astype(np.float32), key))


@_RESPELLINGS.on("tfl.neg")
def negate(tf: TflBuilder, op: Op) -> Outcome:
    return _product(tf, op, op.operands[0], tf.const(-1, types.f32))


@_RESPELLINGS.on("tfl.square")
def square(tf: TflBuilder, op: Op) -> Outcome:
    return _product(tf, op, op.operands[0], op.operands[0])


@_RESPELLINGS.on("tfl.average_pool_2d")
def average_whole_image(tf: TflBuilder, op: Op) -> Outcome:
    """An average is far smaller than the peaks of its input. MEAN rescales it; a pool cannot."""
    [x], window = op.operands, (op.attrs["filter_height"], op.attrs["filter_width"])
    is_whole = x.shape[1:3] == window and op.result.shape[1:3] == (1, 1)
    if not is_float(x) or not is_whole or op.attrs[ACTIVATION] != "NONE":
        return Skip("")
    return tf.tfl("mean", x, tf.const([1, 2]), like=op.result, keep_dims=True)
