"""Splits each XLA computation in two: what the device runs, and what its host runs meanwhile.

The nodes that share a `_xla_outside_compilation` become one XlaHostCompute on the device, and on
the host they stand between a _XlaRecvAtHost and a _XlaSendFromHost. Where they are inside an If,
a While or a call, the host gets one too, and the device sends it the condition.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tflower.analysis.call_graph import CallGraph
from tflower.analysis.callees import defined_callees, function_attrs, retarget
from tflower.dialects.tf_executor import (
    add_controls,
    controls_of,
    has_dataflow_control,
    inputs_of,
    wrapped,
)
from tflower.ir import types
from tflower.ir.attributes import Attributes, ShapeAttr, SymbolRef, symbols_in
from tflower.ir.core import Block, Op, Value, erased_types
from tflower.ir.diagnostics import error
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import DEEPEST_CALL
from tflower.ir.types import TensorType, Type
from tflower.ops.xla.launches import HOST_FUNCTION, LAUNCHES
from tflower.passes.outline import Outliner
from tflower.tfcompat.autocluster.editing import graph_function, insert_before, new_node, results_of
from tflower.tfcompat.autocluster.graph import graph_in
from tflower.tfcompat.autocluster.launch.boundary import Boundary, marked_nodes, require_order
from tflower.tfcompat.autocluster.launch.callees import copy_callees
from tflower.tfcompat.autocluster.launch.lifted_arguments import (
    OUTSIDE,
    lift_arguments,
    pass_lifted_in,
)
from tflower.tfcompat.autocluster.nodes import defined_function, node_name
from tflower.tfcompat.passes.symbol_dce import remove_dead_symbols

_KEY = TensorType(None, types.string)


@named_pass("tf-extract-outside-compilation-from-launches")
def extract_outside_compilation(module: Op) -> None:
    """Moves the nodes marked `_xla_outside_compilation` out of each XlaLaunch's function."""
    splitter = _Splitter(module)
    for launch in (op for op in module.walk() if op.name in LAUNCHES):
        [name, *_] = symbols_in(launch.attrs["function"])
        function = defined_function(name, splitter.outliner.symbols)
        if function in splitter.with_host_work and function is not None:
            device = splitter.outliner.copy(function, f"{name}_oc")
            splitter.lift(device, 0)
            host = splitter.split(device).finish()
            launch.attrs["function"] = SymbolRef(device.attrs["sym_name"])
            launch.attrs[HOST_FUNCTION] = SymbolRef(host.attrs["sym_name"])
    remove_dead_symbols(module)


class _Host:
    """A host function in the making. It takes the computation's key, and runs steps in order."""

    def __init__(self, name: str, outliner: Outliner) -> None:
        self._name, self._outliner = name, outliner
        self._body, self.nodes = Block([_KEY]), Block()
        [self.key] = self._body.arguments
        self.last: list[Value] = []

    def step(
        self,
        op_type: str,
        name: str,
        operands: Sequence[Value],
        gives: Sequence[Type],
        attrs: Attributes,
    ) -> list[Value]:
        node = self.nodes.insert(new_node(op_type, name, operands, gives, attrs, self.last))
        self.last = node.results[-1:]
        return node.results[:-1]

    def receive(self, channel: str, gives: Sequence[Type]) -> list[Value]:
        attrs = {"key": channel, "device_ordinal": 0}
        return self.step("_XlaRecvAtHost", f"{channel}_recv", [self.key], gives, attrs)

    def send(self, channel: str, values: Sequence[Value]) -> None:
        attrs = {"key": channel, "device_ordinal": 0}
        self.step("_XlaSendFromHost", f"{channel}_send", [*values, self.key], (), attrs)

    def finish(self, *results: Value) -> Op:
        function = graph_function(self._name, self._body, self.nodes, [*results, *self.last])
        pass_lifted_in(graph_in(self._outliner.add(function)), self._outliner)
        return function


class _Splitter:
    def __init__(self, module: Op) -> None:
        self.outliner, calls = Outliner(module), CallGraph(module)
        self.with_host_work: set[Op] = set()
        for function in calls.bottom_up():
            is_marked = any(OUTSIDE in op.attrs for op in function.walk())
            if is_marked or not self.with_host_work.isdisjoint(calls.callees(function)):
                self.with_host_work.add(function)
        self._numbers = itertools.count()
        self._lifted_names = (f"lifted_arg_{number}" for number in self._numbers)

    def _inner_functions(self, op: Op) -> list[Op]:
        """Those of a device op, if any of them has work for the host."""
        functions = [] if OUTSIDE in op.attrs else defined_callees(op, self.outliner.symbols) or []
        return [] if self.with_host_work.isdisjoint(functions) else functions

    def lift(self, function: Op, depth: int) -> None:
        """Also gives each op on the way to a host node its own copies of its functions."""
        if depth > DEEPEST_CALL:
            message = "a function with outside compilation calls itself, or calls nest too deep"
            raise error("recursive-call", message, function.location)
        for node in graph_in(function).body:
            if self._inner_functions(op := wrapped(node)):
                copies = copy_callees(op, self.outliner, "oc")
                self.with_host_work.update(copies)
                for copy in copies:
                    self.lift(copy, depth + 1)
                lift_arguments(node, copies, self._lifted_names)

    def split(self, function: Op) -> _Host:
        name, graph = function.attrs["sym_name"], graph_in(function)
        if has_dataflow_control(graph):
            message = f"'{name}' has outside compilation beside Switch and Merge"
            raise error("unsupported-control-flow", message, function.location)
        clusters = {}
        for cluster, nodes in marked_nodes(graph, OUTSIDE).items():
            boundary = Boundary(nodes)
            channel = f"host_compute_channel_{name}_{cluster}"
            clusters[_host_compute(boundary, channel)] = boundary
        require_order(graph, OUTSIDE)
        host, last = _Host(f"{name}_host", self.outliner), list[Value]()
        for node in graph.body:
            functions = self._inner_functions(wrapped(node))
            if node in clusters or functions:
                # Both sides must meet in the same order.
                add_controls(node, last)
                last = node.results[-1:]
            if node in clusters:
                _move_to_host(host, wrapped(node), clusters[node])
            elif functions:
                self._mirror(host, node, functions)
        add_controls(graph.body.terminator, last)
        return host

    def _mirror(self, host: _Host, node: Op, functions: Sequence[Op]) -> None:
        op, parts = wrapped(node), [self.split(function) for function in functions]
        name = f"oc_{node_name(op)}_{next(self._numbers)}"
        channel, operands, gives = f"{name}_pred", [host.key], list[Type]()
        attrs: Attributes = {} if op.info.callee else {"is_stateless": False}
        op.attrs |= attrs
        if op.name == "tf.While":
            [holds], fetch = results_of(functions[0]), graph_in(functions[0]).body.terminator
            _send_before(fetch, holds, channel)
            received = parts[0].receive(channel, erased_types([holds]))
            mirrors = [parts[0].finish(*received), parts[1].finish(parts[1].key)]
            attrs["parallel_iterations"], gives = 1, [_KEY]
        else:
            if not op.info.callee:
                _send_before(node, op.operands[0], channel)
                operands = [*host.receive(channel, erased_types(op.operands[:1])), host.key]
            mirrors = [part.finish() for part in parts]
        names = [mirror.attrs["sym_name"] for mirror in mirrors]
        if op.info.callee:
            host.step("LegacyCall", name, operands, gives, {"f": SymbolRef(names[0])})
        else:
            attrs |= op.pick(*function_attrs(op))
            host.step(op.name.removeprefix("tf."), name, operands, gives, attrs)
            retarget(wrapped(host.nodes.terminator), names)


def _send_before(node: Op, value: Value, channel: str) -> None:
    attrs, after = {"key": channel}, controls_of(node)
    send = new_node("XlaSendToHost", f"{channel}_send", [value], (), attrs, after)
    add_controls(node, insert_before(node, send).results)


def _is_constant(value: Value) -> bool:
    op = wrapped(value.op) if value.op else None
    return op is not None and op.name == "tf.Const" and OUTSIDE not in op.attrs


def _host_compute(boundary: Boundary, channel: str) -> Op:
    """The host gets copies of the constants, and is sent the other inputs."""
    if any(x.dtype is types.resource for x in (*boundary.inputs, *boundary.outputs)):
        message = "a resource cannot pass between the device and the host"
        raise error("bad-graph", message, boundary.nodes[0].location, hint="read it first")
    sent = [x for x in boundary.inputs if not _is_constant(x)]
    attrs = {
        "key": channel,
        "ancestors": (),
        "shapes": tuple(ShapeAttr(x.tensor_type.erased.shape) for x in boundary.outputs),
    }
    gives = erased_types(boundary.outputs)
    node = new_node("XlaHostCompute", channel, sent, gives, attrs, boundary.controls)
    boundary.replace_by(node)
    return node


def _move_to_host(host: _Host, compute: Op, boundary: Boundary) -> None:
    channel = compute.attrs["key"]
    received = host.receive(channel, erased_types(compute.operands))
    arrived = dict(zip(compute.operands, received, strict=True))
    for x in boundary.inputs:
        if x.op and _is_constant(x):
            copy = host.nodes.insert(x.op.clone({}))
            copy.set_operands(())
            arrived[x] = copy.results[0]
    for node in boundary.nodes:
        if all(x in arrived for x in inputs_of(node)):
            add_controls(node, host.last)
        op = wrapped(host.nodes.insert(node))
        op.set_operands(arrived.get(x, x) for x in op.operands)
    host.last = [node.results[-1] for node in boundary.nodes]
    host.send(channel, boundary.outputs)
