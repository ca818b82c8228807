"""Moves ReLU and its kin into the op before them."""

from __future__ import annotations

from tflower.backends.tflite.builder import FUSIONS, TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, require_open
from tflower.ir.core import Op
from tflower.ir.rewrite import NearMiss, Outcome
from tflower.ops.core.names import tfl_ops

CLAMPS = {"tfl.relu": "RELU", "tfl.relu6": "RELU6", "tfl.relu_n1_to_1": "RELU_N1_TO_1"}
HOSTS = {*LAYERS, *tfl_ops("add sub mul div max_pool_2d average_pool_2d")}


@FUSIONS.on(*CLAMPS)
def fuse_activation(tf: TflBuilder, op: Op) -> Outcome:
    if (host := op.operands[0].producer(*HOSTS)) is None:
        return NearMiss("the op before it cannot take an activation")
    require_open(host)
    return tf.revised(host, {}, op.result, fused_activation_function=CLAMPS[op.name])
