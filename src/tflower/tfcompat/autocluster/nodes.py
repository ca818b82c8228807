"""An op as TensorFlow sees it: the node's type, its name and its attributes."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from tflower.analysis.callees import callee_names, defined_callees
from tflower.dialects import tf_executor as executor
from tflower.dialects.op_defs import Arg, OpDef, implied_attrs, op_def, split
from tflower.dialects.tf_executor import data, wrapped
from tflower.dialects.tf_types import is_reference
from tflower.ir import locations, types
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Value
from tflower.ir.locations import FusedLoc, NameLoc
from tflower.ir.symbols import FUNCTION

CLUSTER = "_XlaCluster"
CONSTANTS = ("Const", "HostConst")
IDENTITIES = ("Identity", "RefIdentity")
SHAPE_READERS = ("Shape", "Rank", "Size")
_STRUCTURE = (executor.GRAPH, executor.ISLAND)


def node_type(op: Op) -> str:
    dialect, _, name = op.name.partition(".")
    if dialect == "tf_executor":
        name = name.partition(".")[0]
        carried = [*op.results[:1], *op.operands[1:2]]
        return f"Ref{name}" if carried and is_reference(carried[0].type) else name
    if name == "LegacyCall":
        return callee_names(op)[0]
    return f"Stateless{name}" if op.attrs.get("is_stateless") else name


def definition_of(op: Op) -> OpDef | None:
    definition = op_def(node_type(op))
    return definition if definition and definition.has_signature else None


def node_name(op: Op) -> str:
    match op.location:
        # As imported. This is asked of every node for every pass, so it takes the short way.
        case FusedLoc((NameLoc(op_type), NameLoc(name))) if op_type.endswith(":") and name:
            return name.partition("@")[0]
    return locations.node_name(op.location) or node_type(op)


def rename(op: Op, name: str) -> Op:
    """`op` is a node of a graph: an island, or one of the executor's own ops."""
    location = locations.node_location(node_type(wrapped(op)), name, "")
    for inner in op.walk():
        inner.location = location
    return op


def computing_ops(block: Block) -> list[Op]:
    """A function's ops, less the graph and islands around them."""
    return [op for op in block.walk() if op.name not in _STRUCTURE and not op.info.terminator]


def data_operands(op: Op) -> list[Value]:
    return data(op.operands[op.name == executor.SINK :])


def data_results(op: Op) -> list[Value]:
    return data(op.results) if op.name != executor.SINK else data_operands(op)


def all_attrs(op: Op) -> Attributes:
    """With the defaults, and with those that the op's types imply."""
    attrs = dict(op.attrs)
    if (definition := definition_of(op)) is None:
        return attrs
    sides = (definition.outputs, data_results(op)), (definition.inputs, data_operands(op))
    for args, values in sides:
        with suppress(ValueError):
            attrs |= implied_attrs(args, values, op.attrs)
    return definition.defaults | attrs


def positions(
    args: Sequence[Arg], values: Sequence[Value], attrs: Attributes, names: Collection[str]
) -> set[int]:
    """Where the arguments with these names stand among an op's operands, or its results."""
    if not names:
        return set()
    try:
        groups = zip(args, split(args, values, attrs), strict=True)
    except ValueError:
        return set()
    owners = [arg.name for arg, group in groups for _ in group]
    return {index for index, owner in enumerate(owners) if owner in names}


def constant_size(op: Op) -> float:
    """By its type, since a value that MLIR cannot spell is kept as opaque text."""
    return math.prod(op.result.static_shape) if op.result.is_static else math.inf


def touches(op: Op, dtype: types.ScalarType) -> bool:
    return any(value.dtype is dtype for value in (*data_operands(op), *data_results(op)))


def defined_function(name: str, symbols: Mapping[str, Op]) -> Op | None:
    function = symbols.get(name)
    has_body = function is not None and function.name == FUNCTION and function.regions[0].blocks
    return function if has_body else None


def flag(op: Op, name: str, symbols: Mapping[str, Op]) -> bool | None:
    """A boolean attribute of the node, or else of the function that it calls."""
    value = op.attrs.get(name)
    if value is None and op.info.callee and (callees := defined_callees(op, symbols)):
        value = callees[0].attrs.get(f"tf.{name}")
    return value if isinstance(value, bool) else None
