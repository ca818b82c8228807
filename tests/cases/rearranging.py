import numpy as np

from tests.support.case import Case, bools, floats, ints, op

X = floats(3, 4, 2)


def partition_and_stitch(tf, x):
    parts = tf.cast(x[:, 0] > 0, tf.int32)
    places = tf.dynamic_partition(tf.range(tf.shape(x)[0]), parts, 3)
    return tf.dynamic_stitch(places, [y * 2 for y in tf.dynamic_partition(x, parts, 3)])


def sharded_lookup(tf, ids):
    shards = [tf.constant(floats(rows, 2, seed=seed)) for seed, rows in enumerate((3, 3, 2))]
    return tf.compat.v1.nn.embedding_lookup(shards, ids)


CASES = [
    Case("sharded_lookup", sharded_lookup, [ints(2, 5, low=0, high=8)], dynamic=True),
    op("Reverse", "marked", X, [True, False, True], dynamic=True),
    op(
        "ReverseSequence",
        "plain",
        X,
        np.int64([0, 4, 2]),
        seq_dim=1,
        builtins="REVERSE_SEQUENCE",
        dynamic=True,
    ),
    op(
        "ReverseSequence",
        "time_major",
        X,
        np.int32([1, 3, 2, 0]),
        seq_dim=0,
        batch_dim=1,
        dynamic=True,
    ),
    op("ReverseSequence", "bools", bools(2, 3), np.int32([2, 3]), seq_dim=1),
    op("Roll", "one_axis", X, 1, -2, dynamic=True),
    op("Roll", "repeated_axis", X, [-7, 1, 2], [1, 0, 1], dynamic=True),
    op("Roll", "fed", ints(5), np.int64(-2), 0, dynamic=True),
    op("Roll", "fed_axes", X, np.int64([2**30, -1, 1]), np.int32([0, -2, 1]), dynamic=True),
    op("Roll", "fed_axis_of_empty", floats(0, 2), 1, np.int32(0), dynamic=True),
    op("Reverse", "fed", X, np.array([True, True, False]), dynamic=True),
    op("ReverseV2", "fed_axes", X, np.int32([-1, 0]), dynamic=True),
    op("ReverseV2", "fed_no_axes", X, np.int64([]), dynamic=True),
    op("DynamicPartition", "rows", X, ints(3, 4, low=0, high=2), num_partitions=2, dynamic=True),
    op("DynamicStitch", "fixed", [[2, 0], 1], [floats(2, 3), floats(3)], dynamic=True),
    op(
        "DynamicStitch",
        "last_wins",
        [np.int32([1, 0, 2]), np.int32([[1]])],
        [ints(3), ints(1, 1)],
        dynamic=True,
    ),
    op("ParallelDynamicStitch", "fixed", [[2, 0], [1]], [floats(2), floats(1)], dynamic=True),
    Case("partition_and_stitch", partition_and_stitch, [floats(6, 2)], dynamic=True),
]
