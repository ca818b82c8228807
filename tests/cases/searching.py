import numpy as np

from tests.support.case import Case, const, floats, ints, op, strings

REPEATS, PAIRS = ints(12, low=0, high=5), ints(7, 2, low=0, high=2)
WANTED = np.float32([[0, 3, -20, 20, np.nan], [1, -1, 2.5, 9, -9]])
SCORES = np.float32([[1, 3, 3, 0], [4, 2, 1, 3], [0, np.inf, 1, 2], [1, 2, 3, 4]])


def approximate(**attrs):
    """TensorFlow runs this op only under XLA."""
    return lambda tf, x: tf.function(
        lambda x: tf.raw_ops.ApproxTopK(input=x, k=2, **attrs), jit_compile=True
    )(x)


CASES = [
    Case("approximate_largest", approximate(), [floats(3, 6)], dynamic=True),
    Case("approximate_least", approximate(is_max_k=False, reduction_dimension=0), [floats(3, 6)]),
    op("Unique", "ints", REPEATS, builtins="UNIQUE TRANSPOSE", dynamic=True),
    op("Unique", "floats", np.float32([2, 0, -0.0, 1, 2]), out_idx="int64", dynamic=True),
    op("Unique", "nans", np.float32([1, np.nan, 2, np.nan, 1, 0]), dynamic=True),
    Case("nothing_unique", lambda tf, x: tf.size(tf.unique(x).y), [ints(0, dtype=np.int64)]),
    op("Unique", "strings", strings(["b", "a", "b", ""]), converts=False),
    op("UniqueV2", "vector", REPEATS, const(ints(0)), dynamic=True),
    op("UniqueV2", "rows", PAIRS, [0], dynamic=True),
    op("UniqueWithCounts", "ints", REPEATS, out_idx="int64", dynamic=True),
    op("UniqueWithCountsV2", "columns", PAIRS.T.copy(), [-1], dynamic=True),
    op("ListDiff", "ints", REPEATS, np.int32([1, 4, 9]), dynamic=True),
    op("ListDiff", "remove_nothing", REPEATS, ints(0), out_idx="int64"),
    op("ListDiff", "remove_all", REPEATS, REPEATS),
    *(
        op(
            name,
            f"{length}_long",
            np.sort(ints(2, length)).astype(np.float32),
            WANTED,
            dynamic=True,
        )
        for name in ("UpperBound", "LowerBound")
        for length in (0, 9, 300)
    ),
    op("UpperBound", "int64", np.int64([[0, 2, 2, 5]]), np.int64([[0, 2, 6]]), out_type="int64"),
    op("Bucketize", "floats", WANTED, boundaries=[-1, 0, 2.5], builtins="BUCKETIZE", dynamic=True),
    op("Bucketize", "int64", ints(9, dtype=np.int64), boundaries=[-2.5, 3]),
    op("Bucketize", "no_boundaries", floats(3), boundaries=[]),
    op("InTopKV2", "ties", SCORES, np.int32([2, 3, 3, 7]), 1, dynamic=True),
    op("InTopK", "two", SCORES, np.int64([0, 3, 1, 2]), k=2, dynamic=True),
    op("NthElement", "median", floats(3, 7), 3, dynamic=True),
    op("NthElement", "reverse", ints(2, 5), np.int32(1), reverse=True, dynamic=True),
    Case("nothing_found", lambda tf, x: tf.where(x), [np.zeros((2, 3), bool)], dynamic=True),
    op("Unique", "of_nothing", np.zeros(0, np.int32)),
    op("Range", "of_no_steps", np.int32(3), np.int32(3), np.int32(1)),
]
