import numpy as np

from tests.support.case import Case, bools, const, floats, ints, op, strings

X, PLACES = floats(3, 4, 5), ints(3, 2, low=0, high=3)
WORDS = strings([["a", "bc"], ["", "d"], ["e", "f"]])

CASES = [
    op("GatherV2", "rows", X, PLACES, 0, builtins="GATHER", dynamic=True),
    op("GatherV2", "last", X, PLACES.astype(np.int64), -1, dynamic=True),
    op("GatherV2", "scalar", X, np.int32(2), 1, dynamic=True),
    op("GatherV2", "batch", X, PLACES, 1, batch_dims=1, dynamic=True),
    op("GatherV2", "batch_then_skip", X, PLACES, 2, batch_dims=1, dynamic=True),
    op("GatherV2", "negative_batch", X, PLACES, 1, batch_dims=-1, dynamic=True),
    op("GatherV2", "whole_batch", X, PLACES[:, 0], 1, batch_dims=1, dynamic=True),
    op("GatherV2", "nothing", X, ints(0), 0),
    op("GatherV2", "of_empty", floats(3, 0), PLACES, 0),
    op("GatherV2", "bools", bools(3, 2), PLACES.astype(np.int16), 0),
    op("GatherV2", "string_vector", const(WORDS[:, 0]), PLACES, 0, builtins="GATHER", dynamic=True),
    op("GatherV2", "string_rows", WORDS, PLACES, 0, dynamic=True),
    op("Gather", "plain", X, PLACES, dynamic=True),
    op("GatherNd", "rows", X, PLACES, builtins="GATHER_ND"),
    op("GatherNd", "cells", ints(3, 3, dtype=np.int64), PLACES.astype(np.int64)),
    op("GatherNd", "one", X, np.int32([1, 2, 3])),
    op("GatherNd", "lenient", X, np.int32([[1, 0], [-1, 1], [0, 9]]), bad_indices_policy="IGNORE"),
    op("GatherNd", "nothing", X, ints(0, 2)),
    op("GatherNd", "no_depth", floats(2), ints(3, 0)),
    op("GatherNd", "strings", WORDS, np.int32([[2, 1], [0, 1]])),
    Case(
        "where",
        lambda tf, x: tf.where(x),
        [bools(3, 4)],
        builtins="WHERE TRANSPOSE",
        dynamic=True,
    ),
    Case(
        "where_numbers", lambda tf, x: tf.where(x), [np.float32([0, 2, -0.0, np.nan])], dynamic=True
    ),
    Case(
        "where_nowhere", lambda tf, x: tf.shape(tf.where(x)), [np.zeros((2, 2), bool)], dynamic=True
    ),
    Case(
        "boolean_mask", lambda tf, x, mask: tf.boolean_mask(x, mask), [X, bools(3, 4)], dynamic=True
    ),
    Case(
        "masked_to_nothing",
        lambda tf, x: tf.reduce_sum(tf.boolean_mask(x, x > 9)),
        [X],
        dynamic=True,
    ),
]
