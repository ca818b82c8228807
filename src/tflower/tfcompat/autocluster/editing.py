"""Edits to graphs of one-op islands."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tflower.dialects.tf_executor import (
    GRAPH,
    body_graph,
    controls_of,
    data,
    new_graph,
    wrap_in_island,
    wrapped,
)
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Value, erased_types
from tflower.ir.symbols import new_function
from tflower.ir.types import Type
from tflower.passes.signatures import set_arguments
from tflower.tfcompat.autocluster.nodes import node_name, rename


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
    result_types = [*erased_types(old.results[index] for index in kept), *added]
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
    graph = body.insert(new_graph(nodes, fetched))
    return new_function(name, body, graph.results, {"sym_visibility": "private"})


def results_of(function: Op) -> list[Value]:
    """What a function of one graph fetches."""
    return data(body_graph(function).body.terminator.operands)


def set_signature(function: Op, arguments: Sequence[Value], results: Sequence[Value]) -> None:
    """Reorders, drops or adds to what a function of one graph takes and fetches."""
    end, old = function.body.terminator, body_graph(function)
    fetch = old.body.terminator
    if "res_attrs" in function.attrs:
        stated = dict(zip(data(fetch.operands), function.attrs["res_attrs"], strict=False))
        function.attrs["res_attrs"] = tuple(stated.get(value, {}) for value in results)
    fetch.set_operands([*results, *controls_of(fetch)])
    new = Op(GRAPH, (), erased_types(results), old.attrs, old.take_regions(), old.location)
    end.set_operands(function.body.insert(new, end).results)
    old.erase()
    set_arguments(function, arguments)


def drop_stale_colocations(graph: Op) -> None:
    """TensorFlow refuses a graph that asks to place a node beside one that is not in it."""
    ops = [wrapped(node) for node in graph.body]
    present = {f"loc:@{node_name(op)}" for op in ops}
    for op in (op for op in ops if isinstance(op.attrs.get("_class"), tuple)):
        if kept := tuple(entry for entry in op.attrs.pop("_class") if entry in present):
            op.attrs["_class"] = kept
