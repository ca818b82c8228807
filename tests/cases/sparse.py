import numpy as np

from tests.support.case import Case, const, floats, ints, op
from tests.support.text import float32, int32, int64, run_only, text

PLACES = int64([[0, 1], [0, 3], [2, 0], [2, 1], [2, 3], [3, 2]])
SHAPE = int64([5, 4])
MATRIX = (PLACES, floats(6), SHAPE)
SHUFFLED = (PLACES[[3, 0, 5, 2, 1, 4]], floats(6), SHAPE)
OTHER = (int64([[0, 0], [0, 3], [2, 1], [4, 1]]), floats(4), SHAPE)
WORDS = (PLACES, text(list("abcdef")), SHAPE)
EMPTY = (PLACES[:0], floats(0), SHAPE)
CUBE = (int64([[0, 0, 1], [0, 2, 0], [0, 2, 1], [1, 2, 1]]), floats(4), int64([2, 3, 2]))
IDS = int64([1, 1, 0, 7, 3, 2])
NO_WEIGHTS = const(float32([]))
ROWS, SEGMENTS = int32([4, 0, 0, 2, 1]), int32([0, 0, 2, 2, 2])


def parts(sparse):
    return [sparse.indices, sparse.values, sparse.dense_shape]


def lookup(combiner):
    def build(tf, places, ids, weights):
        return tf.nn.safe_embedding_lookup_sparse(
            tf.constant(floats(8, 3)),
            tf.SparseTensor(places, ids, SHAPE),
            tf.SparseTensor(places, weights, SHAPE) if combiner == "sum" else None,
            combiner,
        )

    return Case(f"lookup_{combiner}", build, [PLACES, IDS - 1, floats(6)], dynamic=True)


CASES = [
    op("SparseReorder", "shuffled", *SHUFFLED),
    op("SparseReorder", "empty", *EMPTY),
    op("SparseReorder", "vast", PLACES[::-1] * 2**40, text(list("abcdef")), SHAPE * 2**40),
    Case("transposed", lambda tf, *x: parts(tf.sparse.transpose(tf.SparseTensor(*x))), MATRIX),
    op("SparseReshape", "inferred", PLACES, SHAPE, int64([2, -1, 2])),
    op("SparseReshape", "flat", CUBE[0], CUBE[2], [-1]),
    op("SparseReshape", "no_rows", PLACES[:0], int64([0, 4]), [-1, 2]),
    op("SparseReshape", "no_columns", PLACES[:0], int64([3, 0]), [3, -1]),
    op("SparseFillEmptyRows", "ordered", *MATRIX, 9.0),
    op("SparseFillEmptyRows", "shuffled", *SHUFFLED, float32(9)),
    run_only("SparseFillEmptyRows", "strings", *WORDS, "none"),
    op("SparseFillEmptyRows", "empty", *EMPTY, 1.0),
    op("SparseFillEmptyRows", "full", *CUBE, 1.0),
    op("SparseConcat", "rows", *map(list, zip(MATRIX, OTHER, strict=True)), concat_dim=0),
    op(
        "SparseConcat", "columns", *map(list, zip(MATRIX, EMPTY, OTHER, strict=True)), concat_dim=-1
    ),
    op("SparseSlice", "inside", *WORDS, [1, 1], [2, 2]),
    op("SparseSlice", "past_the_end", *MATRIX, [2, 1], [9, 9]),
    op("SparseSlice", "outside", *MATRIX, [7, 0], [1, 2]),
    op("SparseSplit", "uneven", 0, *MATRIX, num_split=3),
    op("SparseSplit", "columns", -1, *WORDS, num_split=2),
    *(
        case
        for kind in ("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN")
        for case in (
            op(kind, "with_gap", floats(5, 2, 3), ROWS, SEGMENTS, dynamic=True),
            op(kind, "vector", floats(5), int64(ROWS), int64(SEGMENTS)),
            op(f"{kind}WithNumSegments", "spare", floats(5, 3), ROWS, SEGMENTS, 5, dynamic=True),
        )
    ),
    op("SparseSegmentMean", "empty", floats(5, 3), ROWS[:0], SEGMENTS[:0]),
    op("SparseSegmentSumWithNumSegments", "empty", floats(5, 3), ROWS[:0], SEGMENTS[:0], 2),
    op("SparseSegmentSum", "integers", ints(5, 2), ROWS, SEGMENTS),
    op("SparseTensorDenseMatMul", "plain", *SHUFFLED, floats(4, 3), dynamic=True),
    op("SparseTensorDenseMatMul", "empty", *EMPTY, floats(4, 3)),
    op("SparseTensorDenseMatMul", "adjoint", *MATRIX, floats(3, 5), adjoint_a=True, adjoint_b=True),
    op("SparseTensorDenseAdd", "plain", *CUBE, floats(2, 3, 2), dynamic=True),
    op("SparseTensorDenseAdd", "repeated", PLACES[[0, 0]], ints(2), SHAPE, ints(5, 4)),
    op("SparseDenseCwiseAdd", "row", *MATRIX, floats(4)),
    op("SparseDenseCwiseMul", "column", *MATRIX, floats(5, 1)),
    op("SparseDenseCwiseDiv", "whole", *MATRIX, floats(5, 4)),
    op("SparseDenseCwiseDiv", "integers", PLACES, ints(6), SHAPE, int32([2, -2, 4, 3])),
    op("SparseSoftmax", "rows", *MATRIX),
    op("SparseSoftmax", "shuffled", *SHUFFLED),
    op("SparseAdd", "plain", *MATRIX, *OTHER, 0.0),
    op("SparseAdd", "threshold", *MATRIX, *OTHER, 1.5),
    op("SparseAdd", "int64", PLACES, IDS * 2**40, SHAPE, OTHER[0], IDS[2:], SHAPE, int64(0)),
    op("SparseAdd", "empty", *EMPTY, *EMPTY, 0.0),
    op("SparseSparseMaximum", "plain", *MATRIX, *OTHER),
    op("SparseSparseMinimum", "plain", *MATRIX, *OTHER),
    op("SparseReduceMax", "empty", *EMPTY, 0),
    op("SparseReduceSum", "rows", *SHUFFLED, -1),
    op("SparseReduceSum", "kept", *CUBE, [0, 2], keep_dims=True),
    op("SparseReduceSum", "all", *MATRIX, [0, 1]),
    op("SparseReduceSum", "empty", *EMPTY, 0),
    op("SparseReduceMax", "negative", PLACES, floats(6, high=-1), SHAPE, 1),
    op("SparseReduceSumSparse", "middle", *CUBE, 1),
    op("SparseReduceMaxSparse", "kept", *MATRIX, 0, keep_dims=True),
    op("SparseBincount", "counts", PLACES, IDS, SHAPE, 4, NO_WEIGHTS),
    op("SparseBincount", "weights", PLACES, IDS, SHAPE, int64(8), floats(6)),
    op("SparseBincount", "binary", PLACES, IDS, SHAPE, 4, NO_WEIGHTS, binary_output=True),
    op("SparseBincount", "vector", np.arange(6)[:, None], IDS, [9], 4, NO_WEIGHTS),
    op("SparseCountSparseOutput", "plain", PLACES, IDS, SHAPE, floats(6), binary_output=False),
    op(
        "SparseCountSparseOutput",
        "bounded",
        *(PLACES, IDS, SHAPE, NO_WEIGHTS),
        binary_output=True,
        maxlength=3,
    ),
    op("DenseCountSparseOutput", "vector", IDS, NO_WEIGHTS, binary_output=False, minlength=12),
    op("DenseCountSparseOutput", "matrix", IDS.reshape(2, 3), floats(2, 3), binary_output=False),
    op("DenseToDenseSetOperation", "cube", ints(2, 2, 9), ints(2, 2, 5), set_operation="a-b"),
    op("DenseToDenseSetOperation", "empty", ints(2, 0), ints(2, 3), set_operation="intersection"),
    run_only(
        "DenseToSparseSetOperation", "strings", text([["c"]] * 5), *WORDS, set_operation="b-a"
    ),
    op(
        "SparseToSparseSetOperation",
        "union",
        *(PLACES, IDS, SHAPE),
        *(OTHER[0], IDS[2:], SHAPE),
        set_operation="union",
    ),
    op(
        "DenseToSparseSetOperation", "plain", IDS[:5, None], PLACES, IDS, SHAPE, set_operation="b-a"
    ),
    op("SetSize", "repeats", PLACES, IDS, SHAPE),
    *map(lookup, ("sum", "mean", "sqrtn")),
]
