"""Reductions, running totals and the largest elements."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import MOST_DELEGATED_AXES, declare
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome
from tflower.ops.math.reduction import reduced_axes

declare("arg_max", "f32 i8:2 ui8 i32 i1:3", options="ArgMax")
declare("arg_min", "f32 i8:2 ui8 i32 i1:3", options="ArgMin")
declare("cumsum", "f32 i32 i64", options="Cumsum")
declare("mean", "f32 i32 i64", options="Reducer", most_axes=MOST_DELEGATED_AXES)
declare("reduce_all", "i1", options="Reducer", most_axes=MOST_DELEGATED_AXES)
declare("reduce_any", "i1", options="Reducer", most_axes=MOST_DELEGATED_AXES)
declare("reduce_max", "f32 i32 i64", options="Reducer", most_axes=MOST_DELEGATED_AXES)
declare("reduce_min", "f32 i32 i64", options="Reducer", most_axes=MOST_DELEGATED_AXES)
declare("reduce_prod", "f32 i32 i64", options="Reducer", most_axes=MOST_DELEGATED_AXES)
declare("sum", "f32 i32 i64", options="Reducer", most_axes=MOST_DELEGATED_AXES)
declare("topk_v2", "f32 i8:2 ui8 i16:3 i32 i64")

_REDUCERS = {
    "tf.All": "reduce_all",
    "tf.Any": "reduce_any",
    "tf.Max": "reduce_max",
    "tf.Mean": "mean",
    "tf.Min": "reduce_min",
    "tf.Prod": "reduce_prod",
    "tf.Sum": "sum",
}


@LOWERINGS.on(*_REDUCERS)
def lower_reduction(tf: TflBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    axes = tf.int32(axes) if axes.constant is None else tf.const(reduced_axes(axes.array(), x.rank))
    return tf.tfl(_REDUCERS[op.name], x, axes, like=op.result, keep_dims=attribute(op, "keep_dims"))


@LOWERINGS.on("tf.ArgMax", "tf.ArgMin")
def lower_arg_extreme(tf: TflBuilder, op: Op) -> Outcome:
    x, axis = op.operands
    dtype = op.result.dtype if op.result.dtype is types.i64 else types.i32
    name = "arg_max" if op.name == "tf.ArgMax" else "arg_min"
    return tf.cast(
        tf.tfl(name, x, tf.int32(axis), like=types.TensorType(op.result.shape, dtype)),
        op.result.dtype,
    )


@LOWERINGS.on("tf.Cumsum")
def lower_cumsum(tf: TflBuilder, op: Op) -> Outcome:
    x, axis = op.operands
    attrs = {name: attribute(op, name) for name in ("exclusive", "reverse")}
    return tf.tfl("cumsum", x, tf.int32(axis), like=op.result, **attrs)


@LOWERINGS.on("tf.TopKV2")
def lower_top_k(tf: TflBuilder, op: Op) -> Outcome:
    (x, k), (largest, places) = op.operands, op.results
    values, indices = tf.tfl_results(
        "topk_v2", x, tf.int32(k), like=[largest, types.TensorType(places.shape, types.i32)]
    )
    return [values, tf.cast(indices, places.dtype)]
