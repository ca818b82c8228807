import numpy as np

from tests.support.case import const, floats, ints, op
from tests.support.text import RunOnly, float32, int32, int64, run_only, text

SPLITS, OUTER = int64([0, 3, 3, 4, 6]), int64([0, 1, 1, 4])
ROW_IDS = int64([0, 0, 0, 2, 3, 3])
WORDS = text(list("abcdef"))
IDS = int64([1, 1, 0, 7, 3, 2])
NO_WEIGHTS = const(float32([]))


def to_tensor(name, shape, values, default, *partitions, kinds=None):
    return op(
        "RaggedTensorToTensor",
        name,
        *(shape, values, default, list(partitions)),
        row_partition_types=kinds or ["ROW_SPLITS"] * len(partitions),
        converts=kinds is None and not values.dtype.hasobject,
    )


def gather(name, nested_splits, values, indices):
    rank = len(nested_splits) + indices.ndim - 1
    return run_only("RaggedGather", name, nested_splits, values, indices, OUTPUT_RAGGED_RANK=rank)


def repacked(name, nested_splits, values, pick=lambda tf, rows: rows):
    """Packs each row in a variant, and unpacks those that `pick` chooses."""

    def build(tf, *parts):
        rows = tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=parts[:-1], rt_dense_values=parts[-1], batched_input=True
        )
        picked = pick(tf, rows)
        return tf.raw_ops.RaggedTensorFromVariant(
            encoded_ragged=picked,
            input_ragged_rank=len(nested_splits) - 1,
            output_ragged_rank=len(nested_splits) - 1 + picked.shape.rank,
            Tvalues=parts[-1].dtype,
        )

    return RunOnly(f"repacked_{name}", build, [*nested_splits, values])


def padded_characters(tf, lines):
    return tf.strings.unicode_decode(lines, "UTF-8")[:, 1:4].to_tensor(-1)


CASES = [
    to_tensor("longest", -1, floats(6), 0.0, SPLITS),
    to_tensor("strings", [-1, 2], WORDS, "-", SPLITS),
    to_tensor("cropped", [3, 2], ints(6), int32(9), SPLITS),
    to_tensor("padded", [6, 4, -1], floats(6, 2), floats(2), int32(SPLITS)),
    to_tensor("fed_shape", int64([-1, 5]), floats(6), 1.0, SPLITS),
    to_tensor("nested", [-1, 2, -1], floats(6), 0.0, OUTER, SPLITS),
    to_tensor("no_values", [-1, 2], floats(0), 1.0, int64([0, 0, 0])),
    to_tensor("no_rows", -1, floats(0), 1.0, int64([0])),
    to_tensor(
        "row_ids", -1, WORDS, "", int64(5), ROW_IDS, kinds=["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
    ),
    run_only("RaggedTensorToSparse", "plain", [SPLITS], WORDS),
    run_only("RaggedTensorToSparse", "nested", [OUTER, SPLITS], floats(6, 2, 2)),
    run_only("RaggedTensorToSparse", "empty", [int64([0, 0])], floats(0)),
    run_only("RaggedRange", "integers", int32([2, 5, 8, 9]), int32([7, 5, 1, 2]), [2, 1, -3, 1]),
    run_only("RaggedRange", "scalars", 0, int32(3), 1, Tsplits=np.int32),
    run_only("RaggedRange", "reals", float32([0, 1]), 2.0, float32([0.3, 0.5])),
    run_only("RaggedRange", "no_rows", int64([]), 3, 1),
    gather("vector", [SPLITS], WORDS, int32([3, 1, 0, 3])),
    gather("matrix", [OUTER, SPLITS], floats(6, 2), int64([[2, 0], [1, 2], [0, 0]])),
    gather("scalar", [OUTER, SPLITS], WORDS, int32(2)),
    gather("nothing", [SPLITS], floats(6), int32([])),
    run_only("RaggedFillEmptyRows", "plain", ROW_IDS, IDS, 6, -1),
    run_only("RaggedBincount", "weights", SPLITS, IDS, 4, floats(6)),
    run_only("RaggedBincount", "binary", SPLITS, IDS, int64(9), NO_WEIGHTS, binary_output=True),
    run_only("RaggedCountSparseOutput", "plain", SPLITS, IDS, NO_WEIGHTS, binary_output=False),
    repacked("nested", [OUTER, SPLITS], floats(6, 2)),
    repacked("matrix", [SPLITS], WORDS, lambda tf, rows: tf.reshape(rows, [2, 2])),
    repacked("one_row", [OUTER, SPLITS], WORDS, lambda tf, rows: tf.gather(rows, 2)),
    repacked("no_rows", [int64([0])], floats(0)),
    RunOnly("padded_characters", padded_characters, [text(["héllo", "", "ab"])]),
]
