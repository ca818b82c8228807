"""Which ops on resources cannot share a cluster.

A cluster reads all its variables first and writes them last. So where a path leads from one op to
another, the first must only read, or the second only write. Any two resources may be the same one.
"""

from __future__ import annotations

from tflower.dialects.kernel_facts import facts
from tflower.ir import types
from tflower.ir.attributes import FuncAttr, SymbolRef
from tflower.tfcompat.autocluster.graph import ExecutorGraph, Node
from tflower.tfcompat.autocluster.nodes import touches
from tflower.tfcompat.autocluster.placement import CPU, GPU, device_type


def _calls(node: Node) -> bool:
    return any(isinstance(value, SymbolRef | FuncAttr) for value in node.op.attrs.values())


def _access(node: Node) -> str:
    if device_type(node.device) not in (CPU, GPU):
        return ""
    return facts(node.type).access or ("ReadWrite" if _calls(node) else "")


class ResourceOrder:
    """Sets of writers are bit sets."""

    def __init__(self, graph: ExecutorGraph) -> None:
        self.writers: list[Node] = []
        self.as_writer: dict[Node, int] = {}
        self.reads_after: dict[Node, int] = {}
        """The writers that lead to a node that reads."""
        upstream: dict[Node, int] = {}
        for node in graph.nodes:
            earlier = 0
            for edge in node.inputs:
                if not edge.is_back_edge and (bits := upstream[edge.source]):
                    earlier = earlier | bits if earlier and earlier is not bits else bits
            access = _access(node)
            if access and (_calls(node) or touches(node.op, types.resource)):
                if "Read" in access:
                    self.reads_after[node] = earlier
                if "Write" in access:
                    self.as_writer[node] = 1 << len(self.writers)
                    self.writers.append(node)
                    earlier |= self.as_writer[node]
            upstream[node] = earlier
