"""The order that a file demands among its ops, which is metadata there and tfl.control_node here.

The metadata is a list of varints: a version, the number of subgraphs, and for each of those the
number of its edges and then their ends. An end is twice the op's number.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from tflower.backends.tflite.builtins import builtin_named
from tflower.backends.tflite.numbering import layout_checksum
from tflower.backends.tflite.writer import ModelWriter
from tflower.dialects import tfl
from tflower.dialects.syntax import wrapped_op
from tflower.frontends.tflite.text.records import subgraph_record
from tflower.ir.attributes import Attributes
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder, enclose
from tflower.ir.types import ScalarType

NODE, _ENTRY, _VERSION = "tfl.control_node", "model_control_dependencies", 1
_WAITS = "tfl.waits_for"
_Edges: TypeAlias = list[list[tuple[int, int]]]


def number_edges(module: Op) -> None:
    """Notes on each op which ops it waits for, while the ops still are those of the file."""
    edges = _stated(module)
    for block in (block for op in module.walk()[1:] for block in op.blocks):
        number, ops = subgraph_record(block)["index"], _operators(block)
        for first, second in edges[number] if number < len(edges) else ():
            if first < second < len(ops):
                ops[first].attrs.setdefault(_WAITS, (first,))
                ops[second].attrs[_WAITS] = (*ops[second].attrs.get(_WAITS, (second,)), first)


def spell_edges(module: Op) -> None:
    controls: dict[tuple[Block | None, int], Value] = {}
    for op in (op for op in module.walk() if _WAITS in op.attrs):
        number, *earlier = op.attrs.pop(_WAITS)
        result_types = [*(x.type for x in op.results), ScalarType("!tfl.control")]
        awaited = [controls[op.block, other] for other in earlier]
        node = Builder.preceding(op).create(NODE, awaited, result_types, {}, [Region(Block())])
        controls[op.block, number] = node.results[-1]
        enclose(op, node, "tfl.yield")


def read_edges(module: Op) -> None:
    """Unwraps each node. The note that it leaves survives when the op is replaced or copied."""
    nodes = {op: number for number, op in enumerate(x for x in module.walk() if x.name == NODE)}
    for node, number in nodes.items():
        op, block = wrapped_op(node), node.block
        earlier = [x.op for x in node.operands if x.op in nodes and x.op.block is block]
        users = node.results[-1].users
        if op is None or len(earlier) < len(node.operands) or any(x not in nodes for x in users):
            raise op_error(node, "must hold one op, and be tied only to control nodes beside it")
        op.attrs[_WAITS] = (number, *(nodes[other] for other in earlier))
    for node in reversed(nodes):
        assert node.block is not None and node.body.first is not None
        op = node.block.insert(node.body.first.detach(), node)
        for outer, inner in zip(node.results, op.results, strict=False):
            outer.replace_uses(inner)
        node.erase()


def record_edges(module: Op) -> None:
    """Puts the notes of `read_edges` in the metadata of a module that is ready to be written."""
    if not any(_WAITS in op.attrs for op in module.walk()):
        return
    writer = ModelWriter(module)
    edges = [_noted(writer.blocks[id(subgraph)]) for subgraph in writer.model.subgraphs]
    if any(edges):
        entry = {"name": _ENTRY, "data": _encoded(edges), "layout": layout_checksum(writer.model)}
        set_metadata(module, entry | (_entry(module) if edges == _stated(module) else {}))


def set_metadata(module: Op, entry: Attributes) -> None:
    """In the place of the entry of that name, if there is one."""
    recorded = module.attrs.get(tfl.FILE, {})
    entries = list(recorded.get("metadata", ()))
    names = [*(other.get("name") for other in entries), entry["name"]]
    place = names.index(entry["name"])
    entries[place : place + 1] = [entry]
    module.attrs[tfl.FILE] = recorded | {"metadata": tuple(entries)}


def _operators(block: Block) -> list[Op]:
    return [op for op in block if builtin_named(op.name)]


def _noted(block: Block) -> list[tuple[int, int]]:
    notes = [(i, op.attrs[_WAITS]) for i, op in enumerate(_operators(block)) if _WAITS in op.attrs]
    places = {note[0]: place for place, note in notes}
    return sorted({(places[x], place) for place, note in notes for x in note[1:] if x in places})


def _entry(module: Op) -> Attributes:
    """Without its checksum, which is of the file before any edit."""
    entries = module.attrs.get(tfl.FILE, {}).get("metadata", ())
    return next(
        ({"data": x["data"]} for x in entries if x.get("name") == _ENTRY and "data" in x), {}
    )


def _stated(module: Op) -> _Edges:
    """Nothing if the metadata is absent or damaged."""
    data = _entry(module).get("data")
    numbers = _varints(data.array().tobytes() if data else b"")
    try:
        if next(numbers) != _VERSION:
            return []
        return [
            sorted({(next(numbers) // 2, next(numbers) // 2) for _ in range(next(numbers))})
            for _ in range(next(numbers))
        ]
    except StopIteration:
        return []


def _varints(data: bytes) -> Iterator[int]:
    number, shift = 0, 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, min(shift + 7, 35)
        if byte < 128:
            yield number
            number, shift = 0, 0


def _encoded(edges: Sequence[Sequence[tuple[int, int]]]) -> Constant:
    numbers, data = [_VERSION, len(edges)], []
    for own in edges:
        numbers += [len(own), *(2 * end for edge in own for end in edge)]
    for number in numbers:
        groups = [number >> shift & 127 for shift in range(0, number.bit_length() or 1, 7)]
        data += [*(group | 128 for group in groups[:-1]), groups[-1]]
    return Constant.of(np.array(data, np.uint8))
