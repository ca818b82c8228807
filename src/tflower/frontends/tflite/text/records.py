"""Reads and changes the records of tensors and subgraphs, wherever they are kept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from tflower.dialects import tfl
from tflower.formats import flatbuffer
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Value
from tflower.ir.literals import to_bytes, to_text


def subgraph_record(block: Block) -> Attributes:
    owner = _owner(block)
    return _padded(owner.attrs.get(tfl.SUBGRAPHS, ()), len(owner.blocks))[owner.blocks.index(block)]


def tensor_record(value: Value) -> Attributes:
    if value.block is None:
        return tfl.record_of(value)
    inputs = subgraph_record(value.block).get("inputs", ())
    return _padded(inputs, len(value.block.arguments))[value.index]


def amend(value: Value, **fields: Any) -> None:
    if (block := value.block) is None:
        assert value.op is not None
        records = _padded(value.op.attrs.get(tfl.TENSORS, ()), len(value.op.results))
        records[value.index] |= fields
        value.op.attrs[tfl.TENSORS] = tuple(records)
        return
    inputs = _padded(subgraph_record(block).get("inputs", ()), len(block.arguments))
    inputs[value.index] |= fields
    _owner(block).attrs[tfl.SUBGRAPHS] = tuple(
        subgraph_record(other) | ({"inputs": tuple(inputs)} if other is block else {})
        for other in _owner(block).blocks
    )


def rest_of(value: Value) -> Any:
    """The fields of its Tensor table that its type does not say."""
    rest = tensor_record(value).get("rest")
    return flatbuffer.unpacked("Tensor", to_bytes(rest)) if rest else schema.TensorT()


def set_rest(value: Value, rest: Any) -> None:
    amend(value, rest=to_text(flatbuffer.packed(rest)))


def values_in(function: Op) -> list[Value]:
    ops = function.walk()
    arguments = [x for op in ops for block in op.blocks for x in block.arguments]
    return [*arguments, *(x for op in ops for x in op.results)]


def _owner(block: Block) -> Op:
    assert block.parent is not None
    return block.parent


def _padded(records: Sequence[Attributes], count: int) -> list[Attributes]:
    """Records that an edit has made too many or too few are not believed."""
    return [dict(x) for x in records] if len(records) == count else [{} for _ in range(count)]
