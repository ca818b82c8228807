"""Reductions, and ops that find, pick or place elements by index."""

from __future__ import annotations

from tflower.frontends.tflite.raising.layout import scalar
from tflower.frontends.tflite.raising.rules import raising, same_operands
from tflower.ir.core import Op, Value
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.semantics import HANDLES
from tflower.ops.media.suppression import suppress_in_loop

_REDUCERS = {
    "mean": "Mean", "reduce_all": "All", "reduce_any": "Any", "reduce_max": "Max",
    "reduce_min": "Min", "reduce_prod": "Prod", "sum": "Sum",
}  # fmt: skip
_ONE_STEP_DOWN = 1 - 2.0**-24
"""A float32 times this is the next float32 towards zero."""

same_operands(
    gather_nd="GatherNd",
    hashtable_size="LookupTableSizeV2", scatter_nd="ScatterNd", segment_sum="SegmentSum",
    unsorted_segment_max="UnsortedSegmentMax", unsorted_segment_min="UnsortedSegmentMin",
    unsorted_segment_prod="UnsortedSegmentProd", unsorted_segment_sum="UnsortedSegmentSum",
)  # fmt: skip


@raising(*_REDUCERS)
def reduce(tf: TfBuilder, x: Value, axes: Value, *, keep_dims: bool = False, op: Op) -> list[Value]:
    """Unlike TensorFlow's, the kernels take an axis twice."""
    if axes.constant is not None and x.has_rank:
        axes = tf.const(sorted({axis + x.rank * (axis < 0) for axis in axes.ints() if x.rank}))
    return tf.call(_REDUCERS[op.name.removeprefix("tfl.")], x, axes, keep_dims=keep_dims)


@raising("arg_max", "arg_min")
def arg_extreme(tf: TfBuilder, x: Value, axis: Value, *, op: Op) -> Value:
    find = tf.ArgMax if op.name == "tfl.arg_max" else tf.ArgMin
    return find(x, scalar(tf, axis), output_type=op.result.dtype)


@raising("cumsum")
def cumsum(tf: TfBuilder, x: Value, axis: Value, *, op: Op) -> Value:
    return tf.Cumsum(x, scalar(tf, axis), **op.pick("exclusive", "reverse"))


@raising("topk_v2")
def top_k(tf: TfBuilder, x: Value, count: Value) -> list[Value]:
    return tf.call("TopKV2", x, scalar(tf, count))


@raising("gather")
def gather(tf: TfBuilder, x: Value, indices: Value, *, axis: int = 0, batch_dims: int = 0) -> Value:
    return tf.GatherV2(x, indices, int(axis), batch_dims=batch_dims)


@raising("embedding_lookup")
def embedding_lookup(tf: TfBuilder, indices: Value, table: Value) -> Value:
    return tf.GatherV2(table, indices, 0)


@raising("hashtable_import")
def fill_table(tf: TfBuilder, table: Value, keys: Value, values: Value) -> list[Value]:
    if keys.dtype in HANDLES or values.dtype in HANDLES:
        raise ValueError("a table cannot hold a handle")
    return list(tf.call("LookupTableImportV2", table, keys, values))


@raising("hashtable_find")
def find(tf: TfBuilder, table: Value, keys: Value, default: Value) -> Value:
    return tf.LookupTableFindV2(table, keys, scalar(tf, default))


@raising("sparse_to_dense")
def sparse_to_dense(
    tf: TfBuilder, indices: Value, sizes: Value, values: Value, default: Value
) -> Value:
    return tf.SparseToDense(indices, sizes, values, scalar(tf, default), validate_indices=False)


@raising("bucketize")
def bucketize(tf: TfBuilder, x: Value, *, boundaries: tuple[float, ...]) -> Value:
    return tf.Bucketize(x, boundaries=boundaries)


@raising("unique")
def unique(tf: TfBuilder, x: Value, *, op: Op) -> list[Value]:
    return tf.call("Unique", x, out_idx=op.results[1].dtype)


@raising("non_max_suppression_v4", "non_max_suppression_v5")
def suppress(
    tf: TfBuilder, boxes: Value, scores: Value, limit: Value, overlap: Value, *rest: Value, op: Op
) -> list[Value]:
    """The kernel suppresses at the threshold too, and always pads its result."""
    name, overlap = f"NonMaxSuppressionV{op.name[-1]}", tf.Mul(overlap, _ONE_STEP_DOWN)
    if rest[1:] and rest[1].filled_with() != 0:
        # Unlike TensorFlow's, its soft suppression also heeds the threshold.
        least_score, sigma = rest
        return suppress_in_loop(tf, boxes, scores, limit, overlap, least_score, sigma, True)
    return tf.call(name, boxes, scores, limit, overlap, *rest, pad_to_max_output_size=True)
