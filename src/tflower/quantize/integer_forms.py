"""Rewrites float ops into others that mean the same, and have better integer kernels."""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.clamps import CLAMPS, fuse_activation
from tflower.devices.rewrites import picked
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.quantize.transformers import NORM_FORMS

# An average is far smaller than the peaks of its input. MEAN rescales it; a pool cannot.
_INTEGER_FORMS = picked(["div-to-mul", "neg-to-mul", "square-to-mul", "pool-to-mean"])
_WIDENINGS: RuleSet[TflBuilder] = RuleSet()


def choose_integer_forms(module: Op, for_integers: bool) -> None:
    for function in entry_functions(module):
        Rewriter(RuleSet(_WIDENINGS, NORM_FORMS), TflBuilder).run(function.body)
        if for_integers:
            Rewriter(_INTEGER_FORMS, TflBuilder).run(function.body)


@_INTEGER_FORMS.on(*CLAMPS)
def absorb_clamp(tf: TflBuilder, op: Op) -> Outcome:
    """XNNPACK has no integer ReLU of its own, and a .tflite source may have left them unfused."""
    x = op.operands[0]
    if op.name == "tfl.relu" and x.op and x.op.attrs.get(ACTIVATION) in ("RELU", "RELU6"):
        return x
    return fuse_activation(tf, op)


@_WIDENINGS.on("tfl.dequantize")
def widen_constant(tf: TflBuilder, op: Op) -> Outcome:
    """A file's float16 weights are quantized as float32 ones are."""
    narrow = op.operands[0].constant
    if narrow is None or narrow.type.dtype is not types.f16:
        return NO_MATCH
    type, key = TensorType(narrow.shape, types.f32), (narrow.key, types.f32)
    return tf.const(Constant(type, lambda: narrow.array().astype(np.float32), key))
