"""Moves ReLU and its kin into the op before them."""

from __future__ import annotations

from tflower.backends.tflite.builder import FUSIONS, TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip

CLAMPS = {"tfl.relu": "RELU", "tfl.relu6": "RELU6", "tfl.relu_n1_to_1": "RELU_N1_TO_1"}
HOSTS = (
    *LAYERS,
    "tfl.add",
    "tfl.sub",
    "tfl.mul",
    "tfl.div",
    "tfl.max_pool_2d",
    "tfl.average_pool_2d",
)


@FUSIONS.on(*CLAMPS)
def fuse_activation(tf: TflBuilder, op: Op) -> Outcome:
    host = op.operands[0].sole_producer(*HOSTS)
    if host is None or host.attrs[ACTIVATION] != "NONE":
        return Skip("no op that lacks an activation feeds this one alone")
    return tf.revised(host, {}, op.result, fused_activation_function=CLAMPS[op.name])
