"""A set of nodes, and the edges by which it meets the rest of its graph."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.dialects.tf_executor import CONTROL, ISLAND, controls_of, data, inputs_of, wrapped
from tflower.dialects.tf_types import dereferenced
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import Error, error
from tflower.passes.outline import substitute
from tflower.tfcompat.autocluster.editing import graph_function
from tflower.tfcompat.autocluster.graph import restore_order


def marked_nodes(graph: Op, attribute: str) -> dict[str, list[Op]]:
    """By the attribute's value."""
    found: dict[str, list[Op]] = {}
    for node in graph.body:
        if name := wrapped(node).attrs.get(attribute):
            if node.name != ISLAND:
                message = f"it is marked {attribute}, which Switch, Merge and their kin cannot be"
                raise error("bad-graph", message, node.location, hint="use If and While")
            found.setdefault(str(name), []).append(node)
    return found


def require_order(graph: Op, attribute: str) -> None:
    """Restores the graph's order, once each marked set has become one node."""
    try:
        restore_order(graph)
    except Error as failure:
        message = f"a path leaves the nodes with one value of {attribute}, and comes back to them"
        raise error("bad-graph", message, failure.diagnostics[0]._location) from None


class Boundary:
    def __init__(self, nodes: Sequence[Op]) -> None:
        """`nodes` are islands of one graph, in order."""
        assert nodes[0].block is not None
        self.nodes, self.block, self._members = nodes, nodes[0].block, set(nodes)
        taken = dict.fromkeys(x for node in nodes for x in inputs_of(node))
        outer = [x for x in taken if x.op not in self._members]
        self.inputs, self.controls = data(outer), [x for x in outer if x.type is CONTROL]
        leaving = [x for node in nodes for x in node.results if any(map(self.is_outside, x.users))]
        self.outputs, self.awaited = data(leaving), [x for x in leaving if x.type is CONTROL]

    def is_outside(self, user: Op) -> bool:
        return user not in self._members and user.parent not in self._members

    def replace_by(self, node: Op) -> None:
        """Adds a node that gives `outputs`, and detaches the set, less its outer control edges."""
        self.block.insert(node, self.nodes[0])
        for old, new in zip(self.outputs, node.results, strict=False):
            old.replace_uses(new, self.is_outside)
        for control in self.awaited:
            control.replace_uses(node.results[-1], self.is_outside)
        for member in self.nodes:
            member.set_operands(x for x in controls_of(member) if x.op in self._members)
        for member in self.nodes:
            member.detach()

    def as_function(self, name: str, arguments: Sequence[Value]) -> Op:
        """After `replace_by`. `arguments` are the new node's operands, and references are read."""
        body, nodes = Block(dereferenced(x.tensor_type.erased) for x in arguments), Block()
        for member in self.nodes:
            nodes.insert(member)
        substitute(nodes, dict(zip(arguments, body.arguments, strict=True)))
        effects = [node.results[-1] for node in self.nodes if not wrapped(node).info.pure]
        return graph_function(name, body, nodes, [*self.outputs, *effects])
