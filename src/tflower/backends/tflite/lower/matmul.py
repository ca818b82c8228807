"""Matrix products."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import MOST_DELEGATED_AXES, declare, sets
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import LATE, NO_MATCH, Outcome
from tflower.ops.math.matmul import flips, swap_last_axes

_MOST_AXES = 5

declare("batch_matmul", "f32", options="BatchMatMul", most_axes=_MOST_AXES)
declare(
    "fully_connected",
    "f32",
    options="FullyConnected",
    most_axes=MOST_DELEGATED_AXES,
    features={5: sets("keep_num_dims")},
)


@LOWERINGS.on("tf.MatMul", "tf.BatchMatMulV2")
def lower_matmul(tf: TflBuilder, op: Op) -> Outcome:
    (x, weights), (flip_x, flip_weights) = op.operands, flips(op)
    if 0 in (*x.shape, *weights.shape):
        batch = tf.BroadcastArgs(tf.sizes(x)[:-2], tf.sizes(weights)[:-2])
        sizes = [tf.size(x, -1 if flip_x else -2), tf.size(weights, -2 if flip_weights else -1)]
        return tf.Fill(tf.ConcatV2([batch, sizes], 0), tf.const(0, x.dtype))
    if weights.constant is not None and weights.rank <= x.rank and set(weights.shape[:-2]) == {1}:
        weights = tf.reshape(weights, weights.shape[-2:])
    is_dense = weights.constant is not None and weights.rank == 2
    if op.result.rank > (MOST_DELEGATED_AXES if is_dense else _MOST_AXES):
        return _with_one_batch_axis(tf, op)
    if not is_dense:
        return tf.tfl("batch_matmul", x, weights, like=op.result, adj_x=flip_x, adj_y=flip_weights)
    x = swap_last_axes(tf, x) if flip_x else x
    # TFLite keeps weights as [outputs, inputs].
    weights = weights if flip_weights else _transposed(tf, weights)
    attrs = {ACTIVATION: "NONE", "keep_num_dims": x.rank > 2, "weights_format": "DEFAULT"}
    return tf.tfl("fully_connected", x, weights, None, like=op.result, **attrs)


def _transposed(tf: TflBuilder, weights: Value) -> Value:
    """Large weights are left to fold lazily."""
    if (constant := weights.constant) is not None and constant.size <= SMALL:
        return tf.const(Constant.of(constant.array().T.copy(), constant.type.element))
    return tf.Transpose(weights, [1, 0])


def _with_one_batch_axis(tf: TflBuilder, op: Op) -> Value:
    batch = tf.BroadcastArgs(*(tf.sizes(x)[:-2] for x in op.operands))

    def stacked(x: Value) -> Value:
        matrix = tf.sizes(x)[-2:]
        if x.rank == 2:
            return x
        return tf.Reshape(tf.BroadcastTo(x, tf.ConcatV2([batch, matrix], 0)), [-1, *matrix])

    [product] = tf.rebuild(op, *map(stacked, op.operands))
    return tf.Reshape(product, tf.ConcatV2([batch, tf.sizes(product)[1:]], 0))


@PREPARATIONS.on("tf.BatchMatMulV2", priority=LATE)
def absorb_transpose(tf: TflBuilder, op: Op) -> Outcome:
    """Only on the right: XNNPACK does not take a product whose left operand is flipped."""
    x, y = op.operands
    transpose = y.producer("tf.Transpose")
    swap = [*range(y.rank - 2), y.rank - 1, y.rank - 2]
    if transpose is None or y.dtype.is_complex or transpose.operands[1].ints() != swap:
        return NO_MATCH
    return tf.rebuild(op, x, transpose.operands[0], adj_y=not flips(op)[1])
