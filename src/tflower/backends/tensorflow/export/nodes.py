"""One op as a NodeDef, less its inputs. Faults are ValueErrors."""

from __future__ import annotations

from typing import Any

from tflower.backends.tensorflow.export.naming import split_node_location
from tflower.backends.tensorflow.export.values import Renaming, write_attributes, write_shape
from tflower.dialects.op_defs import SEGMENT_SIZES, OpDef, derived_attrs, op_def, split
from tflower.dialects.tf_executor import ENTER, EXIT, MERGE, SINK, SWITCH, SWITCH_N, data
from tflower.dialects.tf_types import is_reference
from tflower.formats.protos import Message
from tflower.ir.attributes import Attributes, ShapeAttr, SymbolRef
from tflower.ir.core import Op
from tflower.ir.locations import NameLoc

LEGACY_CALL = "tf.LegacyCall"
_FUNCTIONAL = ("tf.If", "tf.While", "tf.Case")
_ONLY_IN_MLIR = ("name", "device", "arg_attrs", "res_attrs", "_output_shapes", *SEGMENT_SIZES)


def write_node(node: Message, op: Op, rename: Renaming) -> None:
    if op.regions:
        raise ValueError("a node cannot have regions; turn them into functions first")
    attrs = {
        name.removeprefix("tf."): value
        for name, value in op.attrs.items()
        if name not in _ONLY_IN_MLIR
    }
    node.device = _require(op.attrs.get("device", ""), str, "device")
    if op.name == LEGACY_CALL:
        node.op = rename(_require(attrs.pop("f", None), SymbolRef, "f").name)
    elif op.name.startswith("tf_executor."):
        node.op, attrs = _executor_op_type(op), attrs | _executor_attrs(op)
    elif op.name.startswith("tf."):
        node.op, attrs = _tf_node(op, attrs)
    else:
        raise ValueError("it is not an op of TensorFlow's")
    write_attributes(node.attr, attrs, rename)


def annotate(node: Message, op: Op) -> None:
    """Adds what running the node does not need: its shapes, and the nodes that it came from."""
    for result in data(op.results):
        write_shape(node.attr["_output_shapes"].list.shape.add(), result.tensor_type.shape)
    info = node.experimental_debug_info
    info.SetInParent()
    originals = split_node_location(op.location)[1]
    names = [part.name.partition("@") for part in originals if isinstance(part, NameLoc)]
    info.original_node_names.extend(name for name, _, _ in names)
    if any(function for _, _, function in names):
        info.original_func_names.extend(function for _, _, function in names)


def output_labels(node: Message, op: Op) -> list[str]:
    """How a function's nodes name each of this one's outputs, such as `values:2`."""
    results, definition = data(op.results), op_def(node.op)
    if definition is None or not definition.has_signature:
        return [f"output:{index}" for index in range(len(results))]
    lengths = {
        arg.length_attr: node.attr[arg.length_attr].i
        if arg.number_attr
        else node.attr[arg.length_attr].list.type
        for arg in definition.outputs
        if arg.length_attr in node.attr
    }
    groups = zip(definition.outputs, split(definition.outputs, results, lengths), strict=True)
    return [f"{arg.name}:{index}" for arg, group in groups for index in range(len(group))]


def _tf_node(op: Op, attrs: Attributes) -> tuple[str, Attributes]:
    name = op.name.removeprefix("tf.")
    if (definition := op_def(name)) and definition.has_signature:
        attrs = _defaults(definition) | attrs | derived_attrs(op, definition)
    if op.name in _FUNCTIONAL:
        attrs.pop("shape_invariant", None)
        name = f"Stateless{name}" if attrs.pop("is_stateless", False) else name
    elif name == "Placeholder" and "shape" not in op.attrs:
        attrs |= {"shape": ShapeAttr(op.result.tensor_type.shape)}
    elif name == "Cast" and attrs["SrcT"] is attrs["DstT"]:
        # Such a cast only changes what is known of a shape, and handles have no kernel for it.
        kept = {key: value for key, value in attrs.items() if key.startswith("_")}
        name, attrs = "Identity", kept | {"T": attrs["SrcT"]}
    return name, attrs


def _defaults(definition: OpDef) -> Attributes:
    """A function that MLIR lets an op leave out is, in a node, one with no name."""
    functions = (name for name, kind in definition.attr_kinds.items() if kind == "func")
    defaults = {name: value for name, value in definition.defaults.items() if value is not None}
    return dict.fromkeys(functions, SymbolRef("")) | defaults


def _executor_op_type(op: Op) -> str:
    if op.name == SINK:
        return "RefNextIteration" if is_reference(op.operands[1].type) else "NextIteration"
    forwards = op.name in (ENTER, EXIT, SWITCH, MERGE) and is_reference(op.results[0].type)
    return "Ref" * forwards + op.name.removeprefix("tf_executor.")


def _executor_attrs(op: Op) -> Attributes:
    if op.name == SINK:
        return {"T": op.operands[1].dtype}
    if op.name not in (ENTER, EXIT, SWITCH, SWITCH_N, MERGE):
        return {}
    count = {"N": len(data(op.operands))} if op.name == MERGE else {}
    return {"T": op.operands[0].dtype} | count


def _require(value: Any, kind: type, name: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"its attribute '{name}' is missing or of the wrong kind")
    return value
