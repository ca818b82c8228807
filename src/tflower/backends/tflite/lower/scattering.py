"""Ops that write elements by index."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.backends.tflite.fallbacks.dtypes import saturated_int32
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.array.scattering import ignores_bad_indices, index_rows

declare("dynamic_update_slice", "f32 i8 i32 i64 i1")
declare("scatter_nd", "f32 i8 ui8 i32 i64 i1", data=1)
declare("sparse_to_dense", "f32 i8:3 ui8:3 i32 i64:2", options="SparseToDense", data=2, most_axes=4)


@LOWERINGS.on("tf.ScatterNd")
def lower_scatter(tf: TflBuilder, op: Op) -> Outcome:
    indices, updates, shape = op.operands
    if ignores_bad_indices(op):
        return Skip("LiteRT cannot ignore indices that are out of range")
    indices = index_rows(tf, indices, updates, op.result.rank)
    return tf.tfl("scatter_nd", indices, updates, tf.int32(shape), like=op.result)


@LOWERINGS.on("tf.SparseToDense")
def lower_sparse_to_dense(tf: TflBuilder, op: Op) -> Outcome:
    indices, shape, values, default = op.operands
    shape = shape if shape.dtype is types.i64 else tf.int32(shape)
    indices = tf.cast(indices, shape.dtype)
    return tf.tfl(
        "sparse_to_dense", indices, shape, values, default, like=op.result, validate_indices=False
    )


@LOWERINGS.on("tf.XlaDynamicUpdateSlice")
def lower_update_window(tf: TflBuilder, op: Op) -> Outcome:
    x, update, start = op.operands
    return tf.tfl("dynamic_update_slice", x, update, saturated_int32(tf, start), like=op.result)
