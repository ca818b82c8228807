import numpy as np

from tests.support.case import Case, bools, const, floats, ints, op, strings

X = floats(2, 3, 4)


def heads(tf, x):
    batch, time = tf.shape(x)[0], tf.shape(x)[1]
    y = tf.exp(tf.reshape(x, [batch, time, 2, 2]))
    return tf.reshape(y, [tf.shape(y)[0], tf.shape(y)[1], 4])


def decided_by_sizes(tf, x):
    rows = tf.shape(x)[0]
    rows = tf.where(tf.equal(rows + 1, rows), 7, tf.minimum(rows, rows + 2))
    return tf.reshape(x, [rows, 12])


CASES = [
    Case(
        "after_unknown_squeeze",
        lambda tf, x: tf.sigmoid(1 - tf.squeeze(x)) > 0.5,
        [floats(3, 1)],
        dynamic=True,
    ),
    op("Reshape", "missing_size", X, [4, -1], builtins="RESHAPE", dynamic=True),
    op("Reshape", "fed_target", X, np.int64([-1, 2, 2])),
    op("Reshape", "to_scalar", floats(1, 1), const(ints(0)), dynamic=True),
    op("Reshape", "empty", floats(0, 4), [-1, 2], dynamic=True),
    op("Reshape", "strings", strings([["a", "b"], ["c", ""]]), [-1], dynamic=True),
    op("Squeeze", "all", floats(1, 3, 1), builtins="RESHAPE"),
    Case(
        "squeeze_some", lambda tf, x: tf.squeeze(x, [-1, 0]), [floats(1, 3, 1, 2, 1)], dynamic=True
    ),
    Case("expand_last", lambda tf, x: tf.expand_dims(x, -1), [X], dynamic=True),
    Case("expand_fed", lambda tf, x, axis: tf.expand_dims(x, axis), [X, np.int32(1)]),
    op("Shape", "int64", X, out_type="int64", dynamic=True),
    op("Shape", "scalar", np.float32(1)),
    op("ShapeN", "two", [X, floats(5)], dynamic=True),
    op("Size", "plain", X, dynamic=True),
    op("Rank", "plain", X, dynamic=True),
    op("Transpose", "plain", X, [2, 0, 1], builtins="TRANSPOSE", dynamic=True),
    op("Transpose", "only_ones_move", floats(2, 1, 3), [1, 0, 2], builtins="RESHAPE", dynamic=True),
    op("Transpose", "fed", X, np.int64([1, 2, 0])),
    op("Transpose", "bools", bools(2, 3), [1, 0]),
    op("Transpose", "empty", floats(2, 0, 3), [2, 1, 0]),
    op("Transpose", "strings", strings([["a", "b"], ["c", ""]]), [1, 0], dynamic=True),
    op("Transpose", "uint64", np.uint64([[1, 2**63], [3, 4]]), [1, 0]),
    op("BroadcastTo", "plain", floats(3, 1), [2, 3, 4], dynamic=True),
    op("BroadcastTo", "fed", ints(3), np.int64([2, 3])),
    op("BroadcastTo", "scalar", np.bool_(True), [2, 2]),
    op("BroadcastTo", "empty", floats(1, 3), [0, 3]),
    op("BroadcastArgs", "plain", np.int32([2, 1, 4]), np.int32([3, 1]), builtins="BROADCAST_ARGS"),
    op("InvertPermutation", "plain", np.int32([2, 0, 3, 1]), dynamic=True),
    Case(
        "flatten",
        lambda tf, x: tf.reshape(x, [tf.shape(x)[0], -1]),
        [X],
        shapes=[[None, 3, 4]],
        builtins="RESHAPE",
    ),
    Case("decided_by_sizes", decided_by_sizes, [X], shapes=[[None, 3, 4]], builtins="RESHAPE"),
    Case(
        "heads",
        heads,
        [X],
        shapes=[[None, None, 4]],
        builtins="SHAPE GATHER GATHER PACK RESHAPE EXP MAXIMUM PACK RESHAPE TRANSPOSE",
        dynamic=True,
    ),
]
