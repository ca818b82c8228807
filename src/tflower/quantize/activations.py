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
from tflower.ir.core import Op
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet
from tflower.ir.symbols import entry_functions
from tflower.quantize.lanes import own_layers


def split_activations(module: Op, untouched: Collection[Op]) -> None:
    layers = own_layers(module, untouched)
    rules: RuleSet[TflBuilder] = RuleSet()

    @rules.on("tfl.hard_swish")
    def gate_by_relu6(tf: TflBuilder, op: Op) -> Outcome:
        """Before: hard_swish(conv(%x, %w))
        After:  %y = conv(%x, %w / 6); %y * depthwise(%y, 6, 3) {RELU6}
        """
        x = op.operands[0]
        layer = x.sole_producer(*CONVOLUTIONS)
        if op in untouched or not layer or layer not in layers or layer.attrs[ACTIVATION] != "NONE":
            return NO_MATCH
        parts = {WEIGHTS: layer.operands[WEIGHTS].array(), LAYERS[layer.name].bias: bias_of(layer)}
        y = tf.revised(layer, {index: tf.const(part / 6) for index, part in parts.items()}, x)
        ones = np.ones(x.size_of(3), np.float32)
        gate = channel_wise(tf, y, 6 * ones, 3 * ones, x.tensor_type, activation="RELU6")
        return tf.tfl("mul", y, gate, like=op.result, **NO_ACTIVATION)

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
