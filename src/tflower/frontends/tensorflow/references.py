"""TensorFlow 1's reference variables and tables, imported as resources.

An edge that carried a reference carries a handle. An op that took the reference becomes its
counterpart on resources; for any other op the variable is read just before it runs.
"""

from __future__ import annotations

from collections.abc import Sequence

from tflower.dialects.op_defs import op_def
from tflower.dialects.tf_types import is_reference as is_reference_type
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op, Value
from tflower.ir.locations import Location
from tflower.ir.types import TensorType, Type

# These return the reference that they were given.
_UPDATES = {
    "Assign": "AssignVariableOp",
    "AssignAdd": "AssignAddVariableOp",
    "AssignSub": "AssignSubVariableOp",
    **{
        f"Scatter{nd}{kind}": f"ResourceScatter{nd}{kind}"
        for nd in ("", "Nd")
        for kind in ("Update", "Add", "Sub", "Max", "Min")
    },
    "ScatterMul": "ResourceScatterMul",
    "ScatterDiv": "ResourceScatterDiv",
}
# An optimizer's op takes several references, and returns the first.
_OPTIMIZERS = ("Apply", "SparseApply")
_FORWARDING = {"RefIdentity", "RefSwitch", "RefEnter", "RefExit", "RefMerge", "RefNextIteration"}
_TABLE_OPS = {
    "LookupTableFind",
    "LookupTableSize",
    "LookupTableImport",
    "LookupTableInsert",
    "InitializeTable",
    "InitializeTableFromTextFile",
}
_TAKING_REFERENCES = {*_UPDATES, *_FORWARDING, *_TABLE_OPS, "IsVariableInitialized"}


def is_reference(op: str) -> bool:
    """Whether a node of this type gives a reference."""
    definition = op_def(op)
    return definition is not None and any(arg.is_ref for arg in definition.outputs)


def takes_reference(op: str, position: int) -> bool:
    if op.startswith(_OPTIMIZERS) and (definition := op_def(op)) is not None:
        return position < len(definition.inputs) and definition.inputs[position].is_ref
    return op in _TAKING_REFERENCES and (position == 0 or op == "RefMerge")


def read(handle: Value, dtype: types.ScalarType, location: Location) -> Op:
    return Op("tf.ReadVariableOp", [handle], [TensorType(None, dtype)], None, (), location)


def on_resource(
    op: str,
    operands: Sequence[Value],
    result_types: Sequence[Type],
    attrs: Attributes,
    location: Location,
) -> Op:
    """The counterpart of an op whose first operand has become a handle. An update has no result."""
    if op in _UPDATES:
        return Op(f"tf.{_UPDATES[op]}", operands, (), None, (), location)
    if op.startswith(_OPTIMIZERS):
        return Op(f"tf.Resource{op}", operands, (), attrs, (), location)
    if op in _FORWARDING:
        handle = operands[0].type.erased
        result_types = [handle if is_reference_type(type) else type for type in result_types]
    name = {"IsVariableInitialized": "VarIsInitializedOp"}.get(
        op, f"{op}V2" if op in _TABLE_OPS else op.removeprefix("Ref")
    )
    return Op(f"tf.{name}", operands, result_types, attrs, (), location)
