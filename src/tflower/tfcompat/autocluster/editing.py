"""Edits to graphs of one-op islands."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tflower.dialects.tf_executor import FETCH, GRAPH, data, wrap_in_island
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Region, Value
from tflower.ir.symbols import new_function, update_type
from tflower.ir.types import Type
from tflower.tfcompat.autocluster.graph import controls_of
from tflower.tfcompat.autocluster.nodes import node_name, rename, wrapped


def new_node(
    op_type: str,
    name: str,
    operands: Sequence[Value] = (),
    result_types: Iterable[Type] = (),
    attrs: Attributes | None = None,
    controls: Iterable[Value] = (),
) -> Op:
    """A detached island."""
    op = Op(f"tf.{op_type}", operands, result_types, attrs)
    return rename(wrap_in_island(op, list(dict.fromkeys(controls))), name)


def types_of(values: Iterable[Value]) -> list[Type]:
    return [value.type.erased for value in values]


def insert_before(place: Op, node: Op) -> Op:
    assert place.block is not None
    return place.block.insert(node, place)


def rebuild(
    island: Op,
    operands: Sequence[Value],
    kept: Sequence[int],
    attrs: Attributes | None = None,
    added: Sequence[Type] = (),
) -> Op:
    """Replaces a node with one on other operands, whose results are those `kept`, then `added`.

    The caller has replaced the uses of the other results.
    """
    old = wrapped(island)
    result_types = [*types_of(old.results[index] for index in kept), *added]
    op = Op(old.name, operands, result_types, old.attrs | (attrs or {}), (), old.location)
    # The shapes of the old results.
    op.attrs.pop("output_shapes", None)
    new = insert_before(island, wrap_in_island(op, controls_of(island)))
    for index, result in zip(kept, new.results, strict=False):
        island.results[index].replace_uses(result)
    island.results[-1].replace_uses(new.results[-1])
    island.erase()
    return new


def graph_function(name: str, body: Block, nodes: Block, fetched: Sequence[Value]) -> Op:
    """A private function on the arguments of `body`, an empty block, whose graph holds `nodes`."""
    nodes.insert(Op(FETCH, fetched))
    graph = body.insert(Op(GRAPH, (), types_of(data(fetched)), None, [Region(nodes)]))
    return new_function(name, body, graph.results, {"sym_visibility": "private"})


def results_of(function: Op) -> list[Value]:
    """What a function of one graph fetches."""
    graph = function.body.terminator.previous
    assert graph is not None
    return data(graph.body.terminator.operands)


def set_signature(function: Op, arguments: Sequence[Value], results: Sequence[Value]) -> None:
    """Reorders, drops or adds to what a function of one graph takes and fetches."""
    end, body = function.body.terminator, function.body
    old = end.previous
    assert old is not None
    fetch = old.body.terminator
    fetched = {value: index for index, value in enumerate(data(fetch.operands))}
    _reorder(function.attrs, "arg_attrs", {x: x.index for x in body.arguments}, arguments)
    _reorder(function.attrs, "res_attrs", fetched, results)
    fetch.set_operands([*results, *controls_of(fetch)])
    new = Op(GRAPH, (), types_of(results), old.attrs, old.take_regions(), old.location)
    end.set_operands(body.insert(new, end).results)
    old.erase()
    body.arguments = list(arguments)
    for index, argument in enumerate(arguments):
        argument.index = index
    update_type(function)


def _reorder(attrs: Attributes, key: str, old: Mapping[Value, int], new: Sequence[Value]) -> None:
    if key in attrs:
        stated = dict(enumerate(attrs[key]))
        attrs[key] = tuple(stated.get(old.get(value, -1), {}) for value in new)


def drop_stale_colocations(graph: Op) -> None:
    """TensorFlow refuses a graph that asks to place a node beside one that is not in it."""
    ops = [wrapped(node) for node in graph.body]
    present = {f"loc:@{node_name(op)}" for op in ops}
    for op in (op for op in ops if isinstance(op.attrs.get("_class"), tuple)):
        if kept := tuple(entry for entry in op.attrs.pop("_class") if entry in present):
            op.attrs["_class"] = kept
