"""Resource variables."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.dialects.tf_saved_model import HANDLE_OF
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array, TensorType, held_type
from tflower.ops.array.gathering import gather, gather_nd
from tflower.ops.array.scattering import ignores_bad_indices, scattered
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import (
    Scope,
    evaluation,
    nested_kernel,
    partial_evaluation,
    shape_rule,
)
from tflower.ops.core.shapes import scalar_shape
from tflower.ops.state.tables import Table

READERS = (
    "tf.ReadVariableOp",
    "tf.ResourceGather",
    "tf.ResourceGatherNd",
    "tf.VariableShape",
    "tf.VarIsInitializedOp",
)


_COMBINERS = {
    "Update": None,
    "Add": np.add,
    "Sub": np.subtract,
    "Max": np.maximum,
    "Min": np.minimum,
}
_SCALINGS = {"Mul": np.multiply, "Div": np.divide}
SCATTERS = {
    **{f"tf.ResourceScatter{kind}": kind for kind in (*_COMBINERS, *_SCALINGS)},
    **{f"tf.ResourceScatterNd{kind}": kind for kind in _COMBINERS},
}
WRITERS = ("tf.AssignVariableOp", "tf.AssignAddVariableOp", "tf.AssignSubVariableOp", *SCATTERS)


class Variable:
    """What a resource handle refers to while the interpreter runs."""

    def __init__(self, value: Constant | Array) -> None:
        self.value = value

    def read(self) -> Array:
        return self.value.array() if isinstance(self.value, Constant) else self.value


def state_of(global_tensor: Op) -> Variable | Table:
    value = global_tensor.attrs["value"]
    keys = global_tensor.attrs.get("keys")
    return Variable(value) if keys is None else Table(keys.array(), value.array())


@nested_kernel(HANDLE_OF)
def handle_of(op: Op, scope: Scope) -> Callable[[], list[object]]:
    return lambda: [scope.state(op.attrs["global"].name)]


@nested_kernel("tf.MlirLocalVarOp")
def local_variable(op: Op, scope: Scope) -> Callable[[], list[object]]:
    """A new variable each time it runs. The passes that make one assign it at once."""
    return lambda: [Variable(np.empty(0))]


@shape_rule("tf.ReadVariableOp")
def read_type(handle: Value) -> TensorType | None:
    return held_type(handle.type)


evaluation("tf.ReadVariableOp")(Variable.read)


@evaluation("tf.AssignVariableOp")
def assign(variable: Variable, value: Array) -> None:
    variable.value = value.copy()


@evaluation("tf.AssignAddVariableOp", "tf.AssignSubVariableOp")
def update(variable: Variable, change: Array, *, op: Op) -> None:
    old = variable.read()
    if old.shape != change.shape:
        raise ValueError(f"the variable has shape {list(old.shape)}")
    variable.value = np.asarray(
        old + change if op.name == "tf.AssignAddVariableOp" else old - change, old.dtype
    )


@evaluation(*SCATTERS)
def scatter(variable: Variable, indices: Array, updates: Array, *, op: Op) -> None:
    old, kind = variable.read(), SCATTERS[op.name]
    if "Nd" not in op.name:
        updates = np.broadcast_to(updates, (*indices.shape, *old.shape[1:]))
        indices = indices[..., None]
    # Integers are divided toward zero, as casting back does.
    start = old.astype(np.result_type(old, 1.0)) if kind == "Div" else old
    new = scattered(
        start, indices, updates, (_COMBINERS | _SCALINGS)[kind], ignores_bad_indices(op)
    )
    variable.value = new.astype(old.dtype, copy=False)


def _held_shape(handle: Value) -> Shape:
    held = held_type(handle.type)
    if held is None or held.shape is None:
        raise Unknown("the rank of a variable is unknown")
    return held.shape


@shape_rule("tf.ResourceGather")
def resource_gather_shape(handle: Value, indices: Value, *, batch_dims: int) -> Shape:
    return (*indices.shape, *_held_shape(handle)[batch_dims + 1 :])


@shape_rule("tf.ResourceGatherNd")
def resource_gather_nd_shape(handle: Value, indices: Value) -> Shape:
    return (*indices.shape[:-1], *_held_shape(handle)[indices.size_of(-1) :])


@evaluation("tf.ResourceGather")
def resource_gather(variable: Variable, indices: Array, *, batch_dims: int) -> Array:
    return gather(variable.read(), indices, np.array(batch_dims), batch_dims=batch_dims)


@evaluation("tf.ResourceGatherNd")
def resource_gather_nd(variable: Variable, indices: Array, *, op: Op) -> Array:
    return gather_nd(variable.read(), indices, op=op)


shape_rule("tf.VariableShape")(lambda handle: (len(_held_shape(handle)),))
partial_evaluation("tf.VariableShape")(lambda handle, *, op: _held_shape(op.operands[0]))


@evaluation("tf.VariableShape")
def variable_shape(variable: Variable) -> tuple[int, ...]:
    return variable.value.shape


shape_rule("tf.VarIsInitializedOp")(scalar_shape)


@evaluation("tf.VarIsInitializedOp")
def is_initialized(variable: Variable) -> bool:
    """A variable with no value is refused before the program starts."""
    return True


def read_from(tf: TfBuilder, op: Op, value: Value) -> Value:
    """What one of the READERS gives, if its variable holds `value`."""
    match op.name:
        case "tf.ResourceGather":
            return tf.GatherV2(
                value, op.operands[1], attribute(op, "batch_dims"), **op.pick("batch_dims")
            )
        case "tf.ResourceGatherNd":
            return tf.GatherNd(value, op.operands[1])
        case "tf.VariableShape":
            return tf.Shape(value, out_type=op.result.dtype)
        case "tf.VarIsInitializedOp":
            return tf.const(True)
    return value
