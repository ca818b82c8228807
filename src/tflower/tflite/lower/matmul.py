"""Matrix products."""

from __future__ import annotations

from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.matmul import flips
from tflower.tflite.builder import LOWERINGS, TflBuilder
from tflower.tflite.builtins import declare, sets

declare("batch_matmul", "f32", options="BatchMatMul", most_axes=5)
declare("fully_connected", "f32", options="FullyConnected", features={5: sets("keep_num_dims")})


@LOWERINGS.on("tf.MatMul", "tf.BatchMatMulV2")
def lower_matmul(tf: TflBuilder, op: Op) -> Outcome:
    (x, weights), (flip_x, flip_weights) = op.operands, flips(op)
    if 0 in (*x.shape, *weights.shape):
        batch = tf.BroadcastArgs(tf.sizes(x)[:-2], tf.sizes(weights)[:-2])
        sizes = [tf.size(x, -1 if flip_x else -2), tf.size(weights, -2 if flip_weights else -1)]
        return tf.Fill(tf.ConcatV2([batch, sizes], 0), tf.const(0, x.dtype))
    if weights.constant is not None and weights.rank <= x.rank and set(weights.shape[:-2]) == {1}:
        weights = tf.reshape(weights, weights.shape[-2:])
    if weights.constant is None or weights.rank != 2:
        return tf.tfl("batch_matmul", x, weights, like=op.result, adj_x=flip_x, adj_y=flip_weights)
    if flip_x:
        x = tf.Transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])
    # TFLite keeps weights as [outputs, inputs].
    weights = weights if flip_weights else tf.Transpose(weights, [1, 0])
    attrs = {ACTIVATION: "NONE", "keep_num_dims": x.rank > 2, "weights_format": "DEFAULT"}
    return tf.tfl("fully_connected", x, weights, None, like=op.result, **attrs)
