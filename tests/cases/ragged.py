import numpy as np

from tests.support.case import Case, const, floats, ints, op
from tests.support.text import RunOnly, float32, int32, int64, text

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
        converts=not values.dtype.hasobject,
    )


def gather(name, nested_splits, values, indices):
    rank = len(nested_splits) + indices.ndim - 1
    return op("RaggedGather", name, nested_splits, values, indices, OUTPUT_RAGGED_RANK=rank)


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

    return Case(f"repacked_{name}", build, [*nested_splits, values])


def padded_characters(tf, lines):
    return tf.strings.unicode_decode(lines, "UTF-8")[:, 1:4].to_tensor(-1)


def rows(name, change):
    """What the Python API makes of a step on a ragged tensor."""

    def build(tf, values, splits):
        result = change(tf, tf.RaggedTensor.from_row_splits(values, splits))
        return tf.nest.flatten(result, expand_composites=True)

    return Case(f"rows_{name}", build, [floats(6), SPLITS], shapes=[[None], [None]], dynamic=True)


def nested(tf, x):
    return tf.RaggedTensor.from_row_splits(x, OUTER)


def mapped_twice(tf, x):
    return tf.map_fn(lambda part: tf.map_fn(tf.cumsum, part), nested(tf, x))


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
    to_tensor(
        "nested_row_ids", -1, floats(6), 0.0, int64(3), int64([0, 2, 2, 2]), ROW_IDS,
        kinds=["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"],
    ),
    rows("truncated", lambda tf, x: x[:, :2]),
    rows("last_of_each", lambda tf, x: x[1:, -2:]),
    rows("with_start", lambda tf, x: tf.concat([tf.ones([x.nrows(), 1]), x, x], 1)),
    rows("reordered", lambda tf, x: tf.gather(x, tf.argsort(x.row_lengths(), stable=True))),
    rows("reversed", lambda tf, x: tf.reverse(x, [0, 1])),
    rows("masked", lambda tf, x: tf.ragged.boolean_mask(x, x > 0)),
    rows("centred", lambda tf, x: x - tf.reduce_sum(x, 1, keepdims=True)),
    rows("tiled_and_stacked", lambda tf, x: tf.ragged.stack([tf.tile(x, [1, 2]), x], 1)),
    rows("mapped_to_sums", lambda tf, x: tf.map_fn(tf.reduce_sum, x, fn_output_signature=x.dtype)),
    rows("mapped_to_rows", lambda tf, x: tf.map_fn(lambda row: tf.cumsum(row)[1:], x)),
    rows("mapped_nested", lambda tf, x: tf.map_fn(lambda part: part[::-1] * 2.0, nested(tf, x))),
    rows("mapped_twice", mapped_twice),
    op("RaggedTensorToSparse", "plain", [SPLITS], WORDS),
    op("RaggedTensorToSparse", "nested", [OUTER, SPLITS], floats(6, 2, 2)),
    op("RaggedTensorToSparse", "empty", [int64([0, 0])], floats(0)),
    op("RaggedRange", "integers", int32([2, 5, 8, 9]), int32([7, 5, 1, 2]), [2, 1, -3, 1]),
    op("RaggedRange", "scalars", 0, int32(3), 1, Tsplits=np.int32),
    op("RaggedRange", "reals", float32([0, 1]), 2.0, float32([0.3, 0.5])),
    op("RaggedRange", "no_rows", int64([]), 3, 1),
    gather("vector", [SPLITS], WORDS, int32([3, 1, 0, 3])),
    gather("matrix", [OUTER, SPLITS], floats(6, 2), int64([[2, 0], [1, 2], [0, 0]])),
    gather("scalar", [OUTER, SPLITS], WORDS, int32(2)),
    gather("nothing", [SPLITS], floats(6), int32([])),
    op("RaggedFillEmptyRows", "plain", ROW_IDS, IDS, 6, -1),
    op("RaggedBincount", "weights", SPLITS, IDS, 4, floats(6)),
    op("RaggedBincount", "binary", SPLITS, IDS, int64(9), NO_WEIGHTS, binary_output=True),
    op("RaggedCountSparseOutput", "plain", SPLITS, IDS, NO_WEIGHTS, binary_output=False),
    repacked("nested", [OUTER, SPLITS], floats(6, 2)),
    repacked("matrix", [SPLITS], WORDS, lambda tf, rows: tf.reshape(rows, [2, 2])),
    repacked("one_row", [OUTER, SPLITS], WORDS, lambda tf, rows: tf.gather(rows, 2)),
    repacked("no_rows", [int64([0])], floats(0)),
    RunOnly("padded_characters", padded_characters, [text(["héllo", "", "ab"])]),
]  # fmt: skip
