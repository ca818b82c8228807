"""TensorFlow's op registry, read an op at a time from the table that scripts/ generates."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tflower.dialects.tf_types import DATA_TYPES, REFERENCE_TO, without_reference
from tflower.ir.attributes import Attributes, DenseArray, ShapeAttr, SymbolRef
from tflower.ir.core import Op, Value
from tflower.ir.definitions import find_dialect, register
from tflower.ir.dims import from_sizes
from tflower.ir.types import ScalarType, held_type, i32

SEGMENT_SIZES = ("operandSegmentSizes", "resultSegmentSizes")
SHAPE_LISTS = {
    "tf.InfeedDequeueTuple": "shapes",
    **{
        f"tf.{name}": "output_shapes"
        for name in (
            "Case", "If", "While", "IteratorGetNext", "IteratorGetNextSync",
            "MultiDeviceIteratorGetNextFromShard", "OptionalGetValue", "UncompressElement",
        )
    },
}  # fmt: skip
"""The ops that have an attribute to list the shapes of their results, and its name."""
NEW_LISTS = ("tf.EmptyTensorList", "tf.TensorListReserve")


@dataclass(frozen=True, slots=True)
class Arg:
    """An input or output: one tensor, or a list whose length an attribute gives."""

    name: str
    type: int = 0
    type_attr: str = ""
    number_attr: str = ""
    type_list_attr: str = ""
    is_ref: bool = False

    @property
    def length_attr(self) -> str:
        return self.number_attr or self.type_list_attr

    def length(self, attrs: Mapping[str, Any]) -> int:
        if self.type_list_attr:
            return len(attrs[self.type_list_attr])
        return attrs[self.number_attr] if self.number_attr else 1

    def dtypes(self, attrs: Mapping[str, Any]) -> list[ScalarType]:
        """Raises KeyError for a missing attribute."""
        if self.type_list_attr:
            dtypes = list(attrs[self.type_list_attr])
        else:
            dtype = DATA_TYPES[self.type] if self.type else attrs[self.type_attr]
            dtypes = [dtype] * self.length(attrs)
        return [REFERENCE_TO.get(dtype, dtype) for dtype in dtypes] if self.is_ref else dtypes


class OpDef:
    def __init__(self, row: dict[str, Any]) -> None:
        self.has_signature = "inputs" in row
        """False for the ops that exist only in MLIR."""
        self.inputs = [Arg(**arg) for arg in row.get("inputs", ())]
        self.outputs = [Arg(**arg) for arg in row.get("outputs", ())]
        self.lists = [arg for arg in (*self.inputs, *self.outputs) if arg.length_attr]
        self.attr_kinds: dict[str, str] = row.get("attrs", {})
        self.defaults: Attributes = {
            name: _default(self.attr_kinds[name], value)
            for name, value in row.get("defaults", {}).items()
        }
        self.stateful: bool = row.get("stateful", True)
        self.in_mlir = "inherent" in row
        self.inherent = frozenset(row.get("inherent", ()))
        self.named_results: bool = row.get("named_results", False)
        self.derived = self._derived()
        """The attributes that an op's operands and results imply, so that the IR need not."""

    def _derived(self) -> frozenset[str]:
        implied, needed = set(), {""}
        for args in (self.inputs, self.outputs):
            implied |= {name for arg in args for name in (arg.type_attr, arg.length_attr)}
            lengths = {arg.length_attr for arg in args if arg.length_attr}
            needed |= lengths if len(lengths) > 1 else set()
        return frozenset(implied - needed - self.inherent)

    def output_dtypes(self, attrs: Mapping[str, Any]) -> list[ScalarType]:
        return [dtype for arg in self.outputs for dtype in arg.dtypes(attrs)]

    def input_dtypes(self, attrs: Mapping[str, Any]) -> list[ScalarType]:
        return [dtype for arg in self.inputs for dtype in arg.dtypes(attrs)]


def split(args: Sequence[Arg], values: Sequence[Value], attrs: Attributes) -> list[Sequence[Value]]:
    """The values of each argument. One length may be missing from `attrs`: the count implies it."""
    lengths = [
        arg.length(attrs) if not arg.length_attr or arg.length_attr in attrs else None
        for arg in args
    ]
    spare, unknown = len(values) - sum(filter(None, lengths)), lengths.count(None)
    if spare < 0 or (spare % unknown if unknown else spare):
        raise ValueError(f"{len(values)} is the wrong number")
    groups, start = [], 0
    for length in lengths:
        end = start + (spare // unknown if length is None else length)
        groups.append(values[start:end])
        start = end
    return groups


def implied_attrs(args: Sequence[Arg], values: Sequence[Value], attrs: Attributes) -> Attributes:
    """The type and length attributes that these operands, or results, stand for."""
    implied: Attributes = {}
    for arg, group in zip(args, split(args, values, attrs), strict=True):
        if arg.type_list_attr:
            implied[arg.type_list_attr] = tuple(value.dtype for value in group)
        elif arg.type_attr and group:
            implied.setdefault(arg.type_attr, without_reference(group[0].dtype))
        if arg.number_attr:
            implied[arg.number_attr] = len(group)
    return implied


def attribute(op: Op, name: str) -> Any:
    """Any attribute of a tf op's registry entry: implied by its types, stated, or the default."""
    definition = op_def(op.name.removeprefix("tf."))
    if definition is None or (name in op.attrs and name not in definition.derived):
        return op.attrs[name]
    is_implied = name in definition.derived or name not in definition.defaults
    if is_implied and name in (implied := derived_attrs(op, definition)):
        return implied[name]
    return op.attrs[name] if name in op.attrs else definition.defaults[name]


def derived_attrs(op: Op, definition: OpDef) -> Attributes:
    """All that the op's types and segment sizes say of its attributes.

    Raises ValueError if its operands or results do not fit the signature.
    """
    found = _segment_lengths(op, definition)
    if definition.derived:
        stated = {name: value for name, value in op.attrs.items() if name not in definition.derived}
        for args, values in ((definition.inputs, op.operands), (definition.outputs, op.results)):
            implied = implied_attrs(args, values, stated | found)
            found |= {name: implied[name] for name in definition.derived & implied.keys()}
    return found | shown_by_results(op)


def segment_sizes(definition: OpDef, attrs: Attributes) -> Attributes:
    """How MLIR divides the operands or results of an op that has several lists of them."""
    return {
        name: DenseArray(i32, tuple(arg.length(attrs) for arg in args))
        for name, args in zip(SEGMENT_SIZES, (definition.inputs, definition.outputs), strict=True)
        if name in definition.inherent
    }


def _segment_lengths(op: Op, definition: OpDef) -> Attributes:
    found: Attributes = {}
    sides = ((definition.inputs, op.operands), (definition.outputs, op.results))
    for name, (args, values) in zip(SEGMENT_SIZES, sides, strict=True):
        if not isinstance(sizes := op.attrs.get(name), DenseArray):
            continue
        rest = iter(values)
        for arg, size in zip(args, sizes.values, strict=True):
            dtypes = tuple(value.dtype for value in itertools.islice(rest, size))
            if arg.length_attr:
                found[arg.length_attr] = dtypes if arg.type_list_attr else size
    return found


def shown_by_results(op: Op) -> Attributes:
    """The attributes that only repeat the shapes of the results, or what their handles hold."""
    if op.name in SHAPE_LISTS:
        shapes = (ShapeAttr(result.tensor_type.erased.shape) for result in op.results)
        return {SHAPE_LISTS[op.name]: tuple(shapes)}
    if op.name == "tf.PlaceholderWithDefault":
        return {"shape": ShapeAttr(op.result.tensor_type.erased.shape)}
    if op.name == "tf.VarHandleOp" and (held := held_type(op.result.type)):
        return {"dtype": held.dtype, "shape": ShapeAttr(held.shape)}
    if op.name in NEW_LISTS and (held := held_type(op.result.type)):
        return {"element_dtype": held.dtype}
    return {}


def _default(kind: str, value: Any) -> Any:
    if kind.startswith("list("):
        return tuple(_default(kind[5:-1], item) for item in value)
    if kind == "shape":
        return ShapeAttr(None if value is None else from_sizes(value))
    if kind == "type":
        return DATA_TYPES.get(value)
    return SymbolRef(value) if kind == "func" else value


@functools.cache
def table(name: str) -> dict[str, str]:
    """Each op's row in a generated table, as JSON that is not yet parsed."""
    lines = (Path(__file__).parent / f"data/{name}.tsv").read_text(encoding="ascii").splitlines()
    return {op: row for op, _, row in (line.partition("\t") for line in lines)}


@functools.cache
def op_def(name: str) -> OpDef | None:
    """Also of the ops that graphs hold for LiteRT's sake, whose table is written by hand."""
    row = table("tf_ops").get(name) or table("lite_ops").get(name)
    return OpDef(json.loads(row)) if row else None


def op_names() -> list[str]:
    return list(table("tf_ops"))


def define(name: str, row: Mapping[str, Any]) -> None:
    """Adds a user's own op to the registry of this process, unless the name is taken."""
    if op_def(name):
        return
    table("tf_ops")[name] = json.dumps(row)
    op_def.cache_clear()
    # Registering a dialect again forgets what was looked up, such as that this op was unknown.
    if dialect := find_dialect("tf"):
        register(dialect)
