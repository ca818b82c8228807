"""Ops that write elements by index. XLA ignores an index that is out of range."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.dialects.stablehlo_syntax import numbers
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ops.array.scattering import index_rows

_COMBINERS = {"Add": "add", "Max": "maximum", "Min": "minimum", "Sub": "add", "Update": ""}


def scatter(tf: HloBuilder, combine: str, x: Value, indices: Value, updates: Value) -> Value:
    """`indices` ends in an axis with an index into each of x's first axes."""
    indexed = range(indices.size_of(-1))
    if x.dtype is types.i1 and combine == "add":
        combine = "or"
    region = tf.combiner(
        [x.dtype] * 2, lambda inner, old, new: [inner.hlo(combine, old, new) if combine else new]
    )
    dimensions = numbers(
        "scatter",
        update_window_dims=range(indices.rank - 1, updates.rank),
        inserted_window_dims=indexed,
        scatter_dims_to_operand_dims=indexed,
        index_vector_dim=indices.rank - 1,
    )
    return tf.hlo(
        "scatter", x, indices, updates, regions=[region], scatter_dimension_numbers=dimensions
    )


@lowering(*(f"tf.TensorScatter{kind}" for kind in _COMBINERS))
def lower_scatter_into(tf: HloBuilder, op: Op) -> Outcome:
    """A combiner must not depend on the order of its operands, so a subtraction adds."""
    (x, indices, updates), kind = op.operands, op.name.removeprefix("tf.TensorScatter")
    indices = index_rows(tf, indices, updates, x.rank)
    updates = tf.hlo("negate", updates) if kind == "Sub" else updates
    return scatter(tf, _COMBINERS[kind], x, indices, updates)


@lowering("tf.ScatterNd", sizes=[2])
def lower_scatter(tf: HloBuilder, op: Op) -> Outcome:
    indices, updates, shape = op.operands
    return tf.TensorScatterAdd(tf.Fill(shape, tf.const(0, updates.dtype)), indices, updates)


@lowering("tf.XlaDynamicUpdateSlice")
def lower_update_window(tf: HloBuilder, op: Op) -> Outcome:
    x, update, start = op.operands
    return tf.hlo("dynamic_update_slice", x, update, *map(tf.scalar, tf.entries(start)))
