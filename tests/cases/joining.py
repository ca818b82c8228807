import numpy as np

from tests.support.case import Case, bools, floats, ints, op, strings

X = floats(2, 6, 3)
OTHERS = {
    "bools": bools(2, 6),
    "int64": ints(2, 6, dtype=np.int64),
    "uint8": ints(2, 6, low=0, dtype=np.uint8),
    "int16": ints(2, 6, dtype=np.int16),
}


def each_op(tf, x):
    return [
        tf.concat([x, x], 1), tf.stack([x, x], -1), tf.unstack(x, 6, 1), tf.split(x, 2, 1),
        tf.split(x, [1, -1], 1), tf.tile(x, [2, 2]), tf.reverse(x, [1]),
    ]  # fmt: skip


CASES = [
    Case("parallel_stack", lambda tf, x: tf.parallel_stack([x, -x]), [X], dynamic=True),
    *(Case(name, each_op, [x], dynamic=True) for name, x in OTHERS.items()),
    Case(
        "empty",
        lambda tf, x: [tf.concat([x, x], 1), tf.split(x, 2, 1), tf.tile(x, [2, 2])],
        [floats(0, 6)],
    ),
    op(
        "ConcatV2",
        "negative_axis",
        [X, floats(2, 1, 3)],
        -2,
        builtins="CONCATENATION",
        dynamic=True,
    ),
    op("ConcatV2", "empty_part", [X, floats(2, 0, 3), X], 1, dynamic=True),
    op("ConcatV2", "many", [floats(2, seed=seed) for seed in range(12)], 0),
    op("ConcatV2", "strings", [strings(["a"]), strings(["b"])], 0, converts=False),
    Case(
        "unstack_no_rows",
        lambda tf, x: [tf.reduce_sum(y) for y in tf.unstack(tf.boolean_mask(x, x[:, 0] > 9), 2, 1)],
        [floats(3, 2)],
    ),
    op("Concat", "plain", 0, [X, X], dynamic=True),
    op("Pack", "middle", [X, -X], axis=1, builtins="PACK", dynamic=True),
    op("Pack", "one", [X], axis=-1, dynamic=True),
    op("Pack", "scalars", [np.int32(1), np.int32(2)]),
    op("Unpack", "last", X, num=3, axis=-1, builtins="UNPACK", dynamic=True),
    op("Unpack", "strings", strings([["a", "b"], ["c", ""]]), num=2, axis=1),
    Case("split", lambda tf, x: tf.split(x, 3, -2), [X], builtins="SPLIT", dynamic=True),
    Case("split_sizes", lambda tf, x: tf.split(x, [2, 0, -1], 1), [X], builtins="SPLIT_V"),
    Case("split_fed", lambda tf, x, sizes: tf.split(x, sizes, 1, 2), [X, np.int64([4, 2])]),
    op("Tile", "plain", X, [2, 1, 3], builtins="TILE", dynamic=True),
    op("Tile", "fed", ints(2, 2), np.int64([1, 3])),
    op("Tile", "never", X, [1, 0, 1]),
    op("Tile", "strings", strings(["a", "bc"]), [2]),
    op("ReverseV2", "apart", X, [0, -1], dynamic=True),
    Case(
        "repeat", lambda tf, x, counts: tf.repeat(x, counts, 0), [X, np.int32([2, 3])], dynamic=True
    ),
    Case("repeat_evenly", lambda tf, x: tf.repeat(x, 2, 1), [X], dynamic=True),
]
