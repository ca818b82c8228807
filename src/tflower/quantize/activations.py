"""Other forms of HARD_SWISH and PRELU, whose 8-bit kernels XNNPACK lacks and LiteRT runs slowly.

The new form of HARD_SWISH also lets a channel's factor through, for equalization.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, bias_of, per_channel
from tflower.backends.tflite.speedups.convolutions import CONVOLUTIONS, channel_wise
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType, f32
from tflower.quantize.lanes import own_layers


def _gated(tf: TflBuilder, x: Value, slope: float) -> Value:
    """x * relu6(slope * x + 3)"""
    ones = np.ones(x.size_of(3), np.float32)
    # Equal weights would count as shared, and equalization leaves those alone.
    slopes = Constant(
        TensorType((1, 1, 1, len(ones)), f32), lambda: slope * ones[None, None, None], key=object()
    )
    gate = channel_wise(tf, x, slopes, 3 * ones, x.tensor_type, activation="RELU6")
    return tf.tfl("mul", x, gate, like=x, **NO_ACTIVATION)


def split_activations(module: Op, untouched: Collection[Op]) -> None:
    layers = own_layers(module, untouched)
    rules: RuleSet[TflBuilder] = RuleSet()

    @rules.on("tfl.hard_swish")
    def gate_by_relu6(tf: TflBuilder, op: Op) -> Outcome:
        """Before: hard_swish(conv(%x, %w))
        After:  %y = conv(%x, %w / 6); %y * depthwise(%y, 6, 3) {RELU6}

        A slice may lie between the two, as it does where a guard for empty tensors ends.
        """
        cut = op.operands[0].sole_producer("tfl.strided_slice")
        x = (cut or op).operands[0]
        if op in untouched or not x.producer(*CONVOLUTIONS):
            return NO_MATCH
        layer = x.sole_producer(*CONVOLUTIONS)
        if layer and layer in layers and layer.attrs[ACTIVATION] == "NONE":
            parts = {
                WEIGHTS: layer.operands[WEIGHTS].array(),
                LAYERS[layer.name].bias: bias_of(layer),
            }
            y = _gated(
                tf, tf.revised(layer, {i: tf.const(part / 6) for i, part in parts.items()}, x), 6
            )
        else:
            y = tf.tfl("mul", _gated(tf, x, 1), tf.const(1 / 6), like=x, **NO_ACTIVATION)
        return tf.revised(cut, {0: y}, op.result) if cut else y

    @rules.on("tfl.prelu")
    def choose_by_maximum(tf: TflBuilder, op: Op) -> Outcome:
        """Before: prelu(%x, %a)
        After:  maximum(%x, %x * %a), and then a minimum for the slopes above 1
        """
        x = op.operands[0]
        slopes = None if op in untouched else per_channel(op.operands[1], x)
        if slopes is None or not np.isfinite(slopes).all():
            return NO_MATCH
        for name, part in (("maximum", slopes.clip(max=1)), ("minimum", slopes.clip(min=1))):
            if (part != 1).any():
                sloped = tf.tfl("mul", x, tf.const(part), like=x, **NO_ACTIVATION)
                x = tf.tfl(name, x, sloped, like=x)
        return x

    for function in entry_functions(module):
        Rewriter(rules, TflBuilder).run(function.body)
