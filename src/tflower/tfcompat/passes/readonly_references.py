"""Turns TensorFlow 1's reference variables, where they are only read, into resource variables."""

from __future__ import annotations

from tflower.dialects.tf_types import without_reference
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.ir.rewrite import Builder
from tflower.ir.text.attribute_printer import format_attribute
from tflower.ir.types import TensorType, handle_type

_COLOCATION = "loc:@"


@named_pass("tf-readonly-references-to-resources")
def readonly_references_to_resources(module: Op) -> None:
    """Turn each VariableV2 into a VarHandleOp, and each Identity of it into a ReadVariableOp."""
    variables = [op for op in module.walk() if op.name == "tf.VariableV2"]
    refuse_ops([(op, why) for op in variables if op.result.uses and (why := _obstacle(op))])
    for variable in variables:
        if variable.result.uses:
            _read_through_handle(variable)
        variable.erase()


def _classes(variable: Op) -> tuple[object, ...] | None:
    found = (op.attrs.get("_class") for op in (variable, *variable.result.users))
    return next((classes for classes in found if isinstance(classes, tuple)), None)


def _names(variable: Op) -> list[str]:
    """Its shared name, or else those of the nodes that it is placed with: it is one of them."""
    if name := variable.attrs.get("shared_name"):
        return [name]
    classes = map(str, _classes(variable) or ())
    return [x.removeprefix(_COLOCATION) for x in classes if x.startswith(_COLOCATION)]


def _obstacle(variable: Op) -> str:
    for user in variable.result.users:
        if user.name != "tf.Identity":
            return f"expects all users to be 'tf.Identity', but got user {user.name}"
    if len(names := _names(variable)) == 1 and names[0]:
        return ""
    if (classes := _classes(variable)) is None:
        return "has no '_class' and 'shared_name' attributes"
    wanted = "only one named location" if len(names) > 1 else "variable name"
    return f"expects {wanted} in '_class' attribute, but got {format_attribute(classes)}"


def _read_through_handle(variable: Op) -> None:
    reference = variable.result
    held = TensorType(reference.tensor_type.shape, without_reference(reference.dtype)).erased
    attrs = {"container": "", "device": ""} | variable.pick("container", "device")
    attrs["shared_name"] = _names(variable)[0]
    handle_types = [handle_type(types.resource, held)]
    handle = Builder.preceding(variable).create("tf.VarHandleOp", (), handle_types, attrs)
    for identity in reference.users:
        # The Identity's own type, which its users may depend on, unless that is a reference too.
        type = identity.result.type if identity.result.dtype is held.dtype else held
        read = Builder.preceding(identity).create("tf.ReadVariableOp", handle.results, [type])
        identity.replace_with(read.results)
