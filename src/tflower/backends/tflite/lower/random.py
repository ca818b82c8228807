"""Random numbers."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.attributes import TypedInt
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip

declare("random_uniform", "i32", options="Random")
declare("random_standard_normal", "i32", options="Random")
declare("multinomial", "f32", options="Random")


def _seeds(op: Op) -> dict[str, object]:
    return {name: TypedInt(attribute(op, name), types.i64) for name in ("seed", "seed2")}


@LOWERINGS.on("tf.RandomUniform", "tf.RandomStandardNormal")
def lower_random(tf: TflBuilder, op: Op) -> Outcome:
    if op.result.dtype is not types.f32:
        return Skip("LiteRT draws only float32")
    name = "random_uniform" if op.name == "tf.RandomUniform" else "random_standard_normal"
    return tf.tfl(name, tf.int32(op.operands[0]), like=op.result, **_seeds(op))


@LOWERINGS.on("tf.Multinomial")
def lower_multinomial(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl("multinomial", *op.operands, like=op.result, **_seeds(op))
