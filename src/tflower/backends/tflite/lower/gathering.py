"""Ops that pick elements by index."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare, sets
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome, Skip

declare(
    "gather",
    "f32 i8:2 ui8 i16:4 i32 i64 i1:3 string",
    options="Gather",
    features={5: sets("batch_dims")},
)
declare("embedding_lookup")
declare("gather_nd", "f32 i8 ui8 i16:3 i32 i64 i1:5 string:2")
declare("where", "f32:2 i32:2 i64:2 i1", same_as="Where")


def _indices(tf: TflBuilder, indices: Value) -> Value:
    return indices if indices.dtype is types.i64 else tf.int32(indices)


@LOWERINGS.on("tf.GatherV2")
def lower_gather(tf: TflBuilder, op: Op) -> Outcome:
    x, indices, axis = op.operands
    if x.dtype is types.string and x.rank > 1:
        return Skip("LiteRT's GATHER takes strings only from a vector")
    batch_dims = len(indices.shape[: attribute(op, "batch_dims")])
    return tf.tfl(
        "gather",
        x,
        _indices(tf, indices),
        like=op.result,
        axis=axis.item() % x.rank,
        batch_dims=batch_dims,
    )


@LOWERINGS.on("tf.GatherNd")
def lower_gather_nd(tf: TflBuilder, op: Op) -> Outcome:
    x, indices = op.operands
    if indices.shape[-1] == 0:
        return tf.BroadcastTo(x, tf.sizes(indices)[:-1] + tf.sizes(x))
    return tf.tfl("gather_nd", x, _indices(tf, indices), like=op.result)
