"""Ops on part of a variable, or that change it in place, as a whole read and a whole assignment."""

from __future__ import annotations

from dataclasses import dataclass

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array, ScalarType, TensorType, held_type
from tflower.ops.array.slice_updates import update_slice
from tflower.ops.array.slicing import MASKS
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation
from tflower.ops.state.variables import SCATTERS, Variable, read_from


@dataclass(frozen=True)
class Slot:
    """A variable, or some distinct rows of it, as a rule reads and writes it."""

    tf: TfBuilder
    handle: Value
    dtype: ScalarType
    rows: Value | None = None

    def read(self) -> Value:
        return self._whole() if self.rows is None else self.tf.GatherV2(self._whole(), self.rows, 0)

    def write(self, value: Value) -> Value:
        tf, whole = self.tf, value
        if self.rows is not None:
            whole = tf.TensorScatterUpdate(self._whole(), tf.ExpandDims(self.rows, 1), value)
        tf.call("AssignVariableOp", self.handle, whole)
        return value

    def add(self, change: Value) -> Value:
        return self.write(self.tf.AddV2(self.read(), change))

    def subtract(self, change: Value) -> Value:
        return self.write(self.tf.Sub(self.read(), change))

    def _whole(self) -> Value:
        return self.tf.ReadVariableOp(self.handle, dtype=self.dtype)


@decomposition("tf.ResourceGather")
def gather_from_whole(tf: TfBuilder, op: Op) -> Outcome:
    whole, batch_dims = (
        Slot(tf, op.operands[0], op.result.dtype).read(),
        attribute(op, "batch_dims"),
    )
    return tf.GatherV2(
        whole, op.operands[1], tf.const(batch_dims, types.i64), batch_dims=batch_dims
    )


@decomposition("tf.ResourceGatherNd", "tf.VariableShape")
def read_whole(tf: TfBuilder, op: Op) -> Outcome:
    held = op.result.type if op.name == "tf.ResourceGatherNd" else held_type(op.operands[0].type)
    if not isinstance(held, TensorType):
        raise Unknown("the variable's type is unknown")
    return read_from(tf, op, Slot(tf, op.operands[0], held.dtype).read())


@decomposition("tf.AssignAddVariableOp", "tf.AssignSubVariableOp")
def change_whole(tf: TfBuilder, op: Op) -> Outcome:
    handle, change = op.operands
    variable = Slot(tf, handle, change.dtype)
    (variable.add if op.name == "tf.AssignAddVariableOp" else variable.subtract)(change)
    return []


@decomposition(*SCATTERS)
def scatter_into_whole(tf: TfBuilder, op: Op) -> Outcome:
    handle, indices, updates = op.operands
    variable, by_rows = Slot(tf, handle, updates.dtype), "Nd" not in op.name
    old, kind = variable.read(), SCATTERS[op.name]
    if by_rows and updates.has_rank and not updates.rank:
        row_shape = tf.Slice(tf.Shape(old), [1], [-1])
        updates = tf.Fill(tf.ConcatV2([tf.Shape(indices), row_shape], 0), updates)
    if kind in ("Mul", "Div"):
        factors = tf.UnsortedSegmentProd(updates, indices, tf.GatherV2(tf.Shape(old), 0, 0))
        [new] = tf.call(kind, old, factors)
    else:
        places = tf.ExpandDims(indices, tf.const(-1, indices.dtype)) if by_rows else indices
        policy = op.pick("bad_indices_policy")
        [new] = tf.call(f"TensorScatter{kind}", old, places, updates, **policy)
    variable.write(new)
    return []


@evaluation("tf.ResourceStridedSliceAssign")
def assign_slice(variable: Variable, *rest: Array, op: Op) -> None:
    variable.value = update_slice(variable.read(), *rest, op=op)


@decomposition("tf.ResourceStridedSliceAssign")
def assign_slice_of_whole(tf: TfBuilder, op: Op) -> Outcome:
    handle, *rest = op.operands
    variable, masks = Slot(tf, handle, rest[-1].dtype), {x: attribute(op, x) for x in MASKS}
    variable.write(tf.TensorStridedSliceUpdate(variable.read(), *rest, **masks))
    return []
