"""Lets a clustered Slice begin anywhere without a new compilation: only its size stays constant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.dialects.tf_executor import controls_of, source_of, wrap_in_island
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.types import TensorType
from tflower.tfcompat.autocluster.constant_inputs import CONSTANT_INPUTS
from tflower.tfcompat.autocluster.graph import ExecutorGraph, Node, entry_graphs, restore_order
from tflower.tfcompat.autocluster.nodes import CLUSTER, rename
from tflower.tfcompat.autocluster.placement import host_of

_INDICES = TensorType(None, types.i64)
NEW_SLICE = "/static_shaped_slice/static_shaped_slice"
"""What a rewritten Slice gains in its name."""


@named_pass("tf-increase-dynamism")
def increase_dynamism(module: Op) -> None:
    """Rewrites each clustered Slice that has a constant size and a variable beginning."""
    for op in entry_graphs(module):
        graph = ExecutorGraph(op)
        if slices := [node for node in graph.nodes if _is_sliding(node)]:
            for node in slices:
                _rewrite(graph, node)
            restore_order(op)


def _is_sliding(node: Node) -> bool:
    if node.type != "Slice" or node.cluster is None:
        return False
    begin, size = (source_of(value).constant for value in node.op.operands[1:])
    if begin is not None or size is None:
        return False
    return len(size.shape) == 1 and bool((size.array() >= -1).all())


class _Host:
    """Adds the arithmetic on indices, on the host and in the Slice's cluster."""

    def __init__(self, graph: ExecutorGraph, node: Node) -> None:
        self._graph, self._scope = graph, f"{node.name}/static_shaped_slice"
        self._attrs = {CLUSTER: node.cluster, "device": host_of(node.device)}
        size = node.op.operands[2].op
        # Inside a loop, it is these edges that put a constant in the loop's frame.
        self._controls = controls_of(size) if size else []
        self._vectors: dict[int, Value] = {}

    def add(self, op_type: str, name: str, *operands: Value, **attrs: Any) -> Value:
        type = attrs["value"].type if op_type == "Const" else _INDICES
        op = Op(f"tf.{op_type}", operands, [type], self._attrs | attrs)
        island = wrap_in_island(op, () if operands else self._controls)
        return self._graph.add(rename(island, f"{self._scope}/{name}")).results[0]

    def wide(self, name: str, indices: Value) -> Value:
        if indices.dtype is types.i64:
            return indices
        return self.add("Cast", f"{name}_s64", indices, Truncate=False)

    def vector(self, number: int) -> Value:
        if number not in self._vectors:
            value = Constant.of([number], types.i64)
            self._vectors[number] = self.add("Const", f"const_{number}", value=value)
        return self._vectors[number]

    def element(self, name: str, indices: Value, axis: int) -> Value:
        return self.add("Slice", f"{name}_{axis}", indices, self.vector(axis), self.vector(1))


def _rewrite(graph: ExecutorGraph, node: Node) -> None:
    host, (x, begin, size) = _Host(graph, node), node.op.operands
    sizes = source_of(size).ints()
    # TensorFlow casts the size even where it then computes another, and counts that node.
    begin, size = host.wide("begin", begin), host.wide("size", size)
    if -1 in sizes:
        size = _computed_size(host, x, begin, sizes)
    node.op.set_operands([x, begin, size])
    node.op.attrs[CONSTANT_INPUTS] = ("size",)
    graph.add(rename(node.outer.detach(), node.name + NEW_SLICE))


def _computed_size(host: _Host, x: Value, begin: Value, sizes: Sequence[int]) -> Value:
    shape, parts = host.add("Shape", "input_shape", x), []
    for axis, size in enumerate(sizes):
        if size >= 0:
            parts.append(host.vector(size))
        else:
            start = host.element("begin", begin, axis)
            end = host.element("input_shape", shape, axis)
            parts.append(host.add("Sub", f"slice_size_{axis}", end, start))
    if len(parts) == 1:
        return parts[0]
    first_axis = host.add("Const", "concat_axis", value=Constant.of(np.int32(0)))
    return host.add("ConcatV2", "slice_size", *parts, first_axis)
