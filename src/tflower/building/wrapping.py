"""What generated wrappers call. Those that users have generated rely on these names."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tflower.building.graph import Graph, Tensor, TensorLike, current_graph, scalar_type
from tflower.dialects import op_defs
from tflower.dialects.op_defs import Arg, OpDef
from tflower.dialects.tf_types import DATA_TYPES
from tflower.ir import types
from tflower.ir.attributes import Attributes, ShapeAttr
from tflower.ir.core import Block, Value
from tflower.ir.diagnostics import error
from tflower.ir.dims import from_sizes
from tflower.ops.core.builder import TfBuilder

__all__ = ["ArrayLike", "DTypeLike", "Shape", "Tensor", "TensorLike", "apply", "define"]

Shape: TypeAlias = Sequence[int | None] | None
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "type": scalar_type, "int": operator.index, "float": float, "bool": bool, "string": str,
}  # fmt: skip


def define(op_type: str, signature: str) -> None:
    """Adds a custom op to the registry."""
    op_defs.define(op_type, json.loads(signature))


def apply(
    op_type: str,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None,
    device: str | None,
) -> Any:
    """Gives a tensor or a list for each output, and a tuple of those if there are several."""
    graph, definition = current_graph(), op_defs.op_def(op_type)
    assert definition is not None
    tf = graph._builder(op_type, name)
    try:
        operands = [
            _unwrap(graph, x, arg) for x, arg in zip(inputs, definition.inputs, strict=True)
        ]
        stated = {key: _attribute(definition.attr_kinds[key], x) for key, x in attrs.items()}
        stated = {key: value for key, value in stated.items() if value is not None}
        _require_types(definition, operands, stated)
        results = tf.call(op_type, *operands, **stated, **({"device": device} if device else {}))
    except BaseException as fault:
        for op in reversed(tf.created):
            op.erase()
        if isinstance(fault, ValueError | TypeError | OverflowError):
            raise error("bad-input", f"{op_type}: {fault}", tf.location, op=op_type) from None
        raise
    lengths = definition.defaults | stated | _input_lengths(definition, operands)
    outputs = [
        list(map(Tensor, group)) if arg.length_attr else Tensor(group[0])
        for arg, group in zip(
            definition.outputs, op_defs.split(definition.outputs, results, lengths), strict=True
        )
    ]
    return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None


def _unwrap(graph: Graph, given: Any, arg: Arg) -> Any:
    if isinstance(given, Tensor):
        return graph._value(given, as_resource=DATA_TYPES.get(arg.type) is types.resource)
    if isinstance(given, list | tuple):
        return [_unwrap(graph, item, arg) for item in given]
    if isinstance(given, str | bytes):
        return np.array(given.encode() if isinstance(given, str) else given, object)[()]
    return given.copy() if isinstance(given, np.ndarray) else given


def _input_lengths(definition: OpDef, operands: Sequence[Any]) -> Attributes:
    pairs = zip(definition.inputs, operands, strict=True)
    return {a.length_attr: len(x) if a.number_attr else x for a, x in pairs if a.length_attr}


def _require_types(definition: OpDef, operands: Sequence[Any], attrs: Attributes) -> None:
    """A number must not be rounded to fit, either."""
    expected, numbers = dict(attrs), []
    for arg, given in zip(definition.inputs, operands, strict=True):
        if arg.length_attr and not isinstance(given, list | np.ndarray):
            raise TypeError(f"'{arg.name}' must be a list of tensors")
        for item in () if arg.type_list_attr else _leaves(given):
            if not isinstance(item, Value):
                numbers.append((arg, item))
                continue
            wanted = DATA_TYPES.get(arg.type) or expected.setdefault(arg.type_attr, item.dtype)
            if item.dtype is not wanted:
                found = item.dtype.user_name
                raise TypeError(f"'{arg.name}' is {found}, but must be {wanted.user_name}")
    for arg, number in numbers:
        wanted = DATA_TYPES.get(arg.type) or expected.get(arg.type_attr)
        if wanted and wanted.is_integer and np.asarray(number).dtype.kind == "f":
            raise TypeError(f"'{arg.name}' has floats, but must be {wanted.user_name}")


def _leaves(given: Any) -> list[Any]:
    return [x for item in given for x in _leaves(item)] if isinstance(given, list) else [given]


def _attribute(kind: str, given: Any) -> Any:
    """None stands for the registry's default, where a shape does not use it for an unknown rank."""
    if kind == "shape":
        return ShapeAttr(
            None if given is None else from_sizes(-1 if n is None else n for n in given)
        )
    if given is None:
        return None
    if kind.startswith("list("):
        return tuple(_attribute(kind[5:-1], item) for item in given)
    if kind == "tensor":
        return TfBuilder(Block()).const(given).constant
    return _CONVERSIONS[kind](given)
