"""More axes than LiteRT's kernels take."""

from tests.support.case import Case, bools, floats, ints, op

SIX, SEVEN = floats(2, 3, 2, 4, 2, 3), floats(2, 3, 2, 2, 3, 2, 2)
PADDINGS = [[0, 0], [1, 2], [0, 0], [0, 0], [1, 0], [0, 1]]

CASES = [
    op("Greater", "same_shapes", SIX, floats(*SIX.shape, seed=1), dynamic=True),
    op("Less", "scalar", SIX, 0.5, dynamic=True),
    op("Pow", "channels", abs(SIX), floats(3), dynamic=True),
    Case(
        "alternating",
        lambda tf, a, b: tf.function(tf.maximum, jit_compile=True)(a, b),
        [floats(2, 1, 2, 1, 2, 1), floats(3, 1, 4, 1, 3)],
        dynamic=True,
    ),
    op("AddV2", "seven", SEVEN, floats(3, 1, 2), dynamic=True),
    op("FloorMod", "all_ones", ints(1, 1, 1, 1, 1), 4),
    op("LogicalAnd", "five", bools(2, 1, 3, 2, 2), bools(4, 1, 1, 2), dynamic=True),
    op("SelectV2", "six", bools(2, 1, 1, 4, 2, 3), SIX, floats(3), dynamic=True),
    op("SquaredDifference", "five", floats(2, 3, 3, 2, 4), floats(2, 1, 1, 2, 1), dynamic=True),
    op(
        "Transpose",
        "runs",
        SEVEN,
        [0, 4, 5, 6, 1, 2, 3],
        builtins="RESHAPE TRANSPOSE RESHAPE",
        dynamic=True,
    ),
    op("Transpose", "reversed", SEVEN, [6, 5, 4, 3, 2, 1, 0], dynamic=True),
    op("Pad", "six", SIX, PADDINGS, dynamic=True),
    op("PadV2", "six", SIX, PADDINGS, 2.5, dynamic=True),
    Case(
        "splits_seven",
        lambda tf, x: [tf.split(x, [1, 2], 4), tf.split(x, 2, 2)],
        [SEVEN],
        dynamic=True,
    ),
    Case(
        "unary_seven",
        lambda tf, x: [
            tf.nn.relu(x),
            tf.abs(x),
            tf.tanh(x),
            tf.cast(x, tf.int32),
            tf.nn.leaky_relu(x),
            tf.unstack(x, 2),
            tf.reduce_max(x, 1),
            tf.stack([x, x]),
        ],
        [SEVEN],
        dynamic=True,
    ),
    op("Slice", "six", SIX, [0, 1, 0, 1, 0, 0], [-1, 2, 2, -1, 1, 3], dynamic=True),
    Case("strided_six", lambda tf, x: x[:, ::-1, None, 1, ..., -1, 1::2], [SIX], dynamic=True),
    Case("sum_seven", lambda tf, x: tf.reduce_sum(x, [1, 4]), [SEVEN], dynamic=True),
    op("ConcatV2", "seven", [SEVEN, -SEVEN], 3, dynamic=True),
    op("Tile", "seven", SEVEN, [1, 2, 1, 1, 1, 1, 2], dynamic=True),
    op("GatherV2", "seven", SEVEN, ints(4, low=0, high=3), 4, dynamic=True),
]
