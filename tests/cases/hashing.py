import numpy as np

from tests.support.case import floats, ints
from tests.support.text import RunOnly, int64, run_only, text

# The hashes take different paths for different lengths.
ANY_LENGTH = text([bytes(i * 37 % 256 for i in range(n)) for n in [*range(35), 64, 65, 129, 999]])
MANY = 2**63 - 1
PLACES = [int64([[0, 0], [0, 1], [2, 0]]), int64([[0, 0], [0, 2], [1, 0], [2, 1]])]
VALUES = [text(["a", "b", "c"]), int64([5, -6, 7, 2**40])]
SHAPES = [int64([3, 2]), int64([3, 3])]
DENSE = [text([["x", "y"], ["z", ""], ["w", "v"]]), int64([[1], [-2], [3]])]


def cross(name, buckets):
    return run_only(
        "SparseCross",
        name,
        *(PLACES, VALUES, SHAPES, DENSE),
        hashed_output=buckets is not None,
        num_buckets=buckets or 0,
        hash_key=0xDECAFCAFFE,
        out_type="string" if buckets is None else "int64",
        internal_type="int64",
    )


def ragged_cross(tf, values, splits, dense, *sparse):
    ragged = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    columns = [dense, ragged, tf.SparseTensor(*sparse)]
    crosses = tf.ragged.cross(columns), tf.ragged.cross_hashed(columns, 1000)
    return [(cross.values, cross.row_splits) for cross in crosses]


CASES = [
    run_only("StringToHashBucketFast", "any_length", ANY_LENGTH, num_buckets=MANY),
    run_only("StringToHashBucketFast", "scalar", text("é"), num_buckets=10),
    run_only("StringToHashBucketFast", "empty", text([[], []]), num_buckets=10),
    run_only("StringToHashBucket", "any_length", ANY_LENGTH, num_buckets=MANY),
    run_only("StringToHashBucketStrong", "any_length", ANY_LENGTH, num_buckets=MANY, key=[1, -2]),
    run_only("StringToHashBucketStrong", "matrix", DENSE[0], num_buckets=7, key=[133, 137]),
    run_only("Fingerprint", "strings", VALUES[0], "farmhash64"),
    run_only("Fingerprint", "rows_of_strings", DENSE[0], "farmhash64"),
    run_only("Fingerprint", "numbers", ints(2, 3, 2), "farmhash64"),
    run_only("Fingerprint", "half", floats(3, dtype=np.float16), "farmhash64"),
    run_only("Fingerprint", "no_rows", ints(0, 2), "farmhash64"),
    cross("strings", None),
    cross("buckets", 1000),
    cross("no_buckets", 0),
    run_only("SparseCrossV2", "separator", PLACES, VALUES, SHAPES, DENSE, "+"),
    run_only("SparseCrossV2", "dense", [], [], [], DENSE, ""),
    run_only("SparseCrossHashed", "fast", PLACES, VALUES, SHAPES, DENSE, 0, False, [1, 2]),
    run_only("SparseCrossHashed", "strong", PLACES, VALUES, SHAPES, DENSE[:1], 99, True, [1, 2]),
    RunOnly(
        "ragged_cross",
        ragged_cross,
        [VALUES[0], int64([0, 2, 2, 3]), DENSE[0], PLACES[1], VALUES[1], SHAPES[1]],
    ),
]
