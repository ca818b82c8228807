"""Runs a graph that has TensorFlow 1's control flow, by passing tokens as TensorFlow does.

This shares nothing with the pass that turns such graphs into If and While, and so can check it.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tflower.dialects import tf_executor as executor
from tflower.dialects.tf_executor import CONTROL, data, inputs_of
from tflower.ir.core import Op, Value, captured_values
from tflower.ops.control.control_flow import MOST_ITERATIONS
from tflower.ops.core.registry import Scope, nested_kernel
from tflower.ops.core.semantics import has_effect

_DEAD = object()
"""What flows along the branch that a Switch did not take."""
_ABSENT = object()


@dataclass(eq=False)
class _Frame:
    """One run of a loop."""

    parent: _Iteration | None
    iterations: list[_Iteration] = field(default_factory=list)
    invariants: list[tuple[Value, Any]] = field(default_factory=list)


@dataclass(eq=False)
class _Iteration:
    frame: _Frame
    path: tuple[int, ...]
    """Its number, after those of the iterations that it is nested in."""
    arrived: dict[Op, list[Any]] = field(default_factory=dict)
    merged: set[Op] = field(default_factory=set)
    loops: dict[str, _Frame] = field(default_factory=dict)


class _Graph:
    """What does not change from run to run."""

    def __init__(self, graph: Op, scope: Scope) -> None:
        self.scope, self.fetch, self.captured = scope, graph.body.terminator, captured_values(graph)
        needed = executor.needed_nodes(
            graph, (op for op in graph.body if op.regions and has_effect(op))
        )
        self.order = {op: index for index, op in enumerate(graph.body) if op in needed}
        self.inputs = {op: self._inputs(op) for op in self.order}
        self.consumers: dict[Value, list[tuple[Op, int]]] = {}
        for op, inputs in self.inputs.items():
            for index, value in enumerate(inputs):
                self.consumers.setdefault(value, []).append((op, index))
        islands = (op for op in self.order if op.name == executor.ISLAND)
        self.runners = {op: scope.runner(op.body, captured_values(op)) for op in islands}

    @staticmethod
    def _inputs(op: Op) -> list[Value]:
        return op.operands[1:] if op.name == executor.SINK else inputs_of(op)


class _Run:
    def __init__(self, graph: _Graph) -> None:
        self.graph, self.root = graph, _Iteration(_Frame(None), ())
        self._ready: list[tuple[tuple[int, ...], int, int, Op, _Iteration, list[Any]]] = []
        self._serial = itertools.count()

    def results(self, captured: Sequence[Any]) -> list[Any]:
        for value, token in zip(self.graph.captured, captured, strict=True):
            self._send(value, token, self.root)
        for op, inputs in self.graph.inputs.items():
            if not inputs and op.name != executor.SOURCE:
                self._schedule(op, self.root, [])
        fetched = None
        while self._ready:
            *_, op, iteration, tokens = heapq.heappop(self._ready)
            if op is self.graph.fetch:
                fetched = tokens[: len(data(op.operands))]
            else:
                self._fire(op, iteration, tokens)
        if fetched is None or any(token is _DEAD for token in fetched):
            raise ValueError("an output lies on a branch that was not taken, or inside a loop")
        return fetched

    def _schedule(self, op: Op, iteration: _Iteration, tokens: list[Any]) -> None:
        entry = (iteration.path, self.graph.order[op], next(self._serial), op, iteration, tokens)
        heapq.heappush(self._ready, entry)

    def _send(self, value: Value, token: Any, iteration: _Iteration) -> None:
        for op, index in self.graph.consumers.get(value, ()):
            if op in iteration.merged:
                continue
            tokens = iteration.arrived.setdefault(op, [_ABSENT] * len(self.graph.inputs[op]))
            tokens[index] = token
            if (
                _can_merge(op, tokens)
                if op.name == executor.MERGE
                else all(t is not _ABSENT for t in tokens)
            ):
                iteration.merged.update([op] if op.name == executor.MERGE else [])
                self._schedule(op, iteration, iteration.arrived.pop(op))

    def _fire(self, op: Op, iteration: _Iteration, tokens: list[Any]) -> None:
        if op.name == executor.MERGE:
            live = [
                i
                for i in range(len(data(op.operands)))
                if tokens[i] is not _ABSENT and tokens[i] is not _DEAD
            ]
            outputs = [tokens[live[0]], np.array(live[0], np.int32)] if live else None
        elif op.name != executor.TRIGGER and any(token is _DEAD for token in tokens):
            outputs = None
        else:
            outputs = self._compute(op, tokens, iteration is self.root)
        if op.name == executor.SINK:
            if outputs is not None:
                source = op.operands[0].op
                assert source is not None
                following = self._iteration(iteration.frame, iteration.path[-1] + 1)
                self._send(source.results[0], outputs[0], following)
                self._send(source.results[-1], None, following)
            return
        if op.name == executor.EXIT:
            iteration = iteration.frame.parent or iteration
        if (
            outputs is not None
            and iteration is self.root
            and op.name in (executor.EXIT, executor.MERGE)
        ):
            outputs = list(self.graph.scope.observe(op, outputs))
        sent = [_DEAD] * len(op.results) if outputs is None else [*outputs, None]
        for value, token in zip(op.results, sent, strict=True):
            if op.name == executor.ENTER:
                self._enter(op, value, token, iteration)
            elif token is not _ABSENT:
                self._send(value, token, iteration)

    def _compute(self, op: Op, tokens: list[Any], observed: bool) -> list[Any]:
        if op.name == executor.ISLAND:
            return self.graph.runners[op](tokens[: len(tokens) - len(op.operands)], observed)
        if op.name == executor.LOOP_COND:
            self.graph.scope.decide(op, tokens[0])
        if op.name not in (executor.SWITCH, executor.SWITCH_N):
            return [] if op.name == executor.TRIGGER else tokens[:1]
        count, chosen = len(op.results) - 1, int(tokens[1].item())
        chosen = chosen if 0 <= chosen < count else count - 1
        # A loop's exit hears nothing until the loop ends.
        is_in_loop = op.operands[1].producer(executor.LOOP_COND)
        is_looping = chosen == 1 and is_in_loop
        if not is_in_loop:
            self.graph.scope.decide(op, tokens[1])
        return [
            tokens[0] if i == chosen else _ABSENT if is_looping else _DEAD for i in range(count)
        ]

    def _enter(self, op: Op, value: Value, token: Any, outer: _Iteration) -> None:
        frame = outer.loops.setdefault(op.attrs["frame_name"], _Frame(outer))
        first = self._iteration(frame, 0)
        if op.attrs.get("is_constant"):
            frame.invariants.append((value, token))
        for iteration in frame.iterations if op.attrs.get("is_constant") else [first]:
            self._send(value, token, iteration)

    def _iteration(self, frame: _Frame, number: int) -> _Iteration:
        if number == len(frame.iterations):
            if number >= MOST_ITERATIONS or frame.parent is None:
                raise ValueError(f"a loop did not end in {MOST_ITERATIONS:,} iterations")
            frame.iterations.append(new := _Iteration(frame, (*frame.parent.path, number)))
            for value, token in frame.invariants:
                self._send(value, token, new)
        return frame.iterations[number]


def _can_merge(merge: Op, tokens: Sequence[Any]) -> bool:
    """With one live input, or when none can come; a loop's back edge does not count for that."""
    pairs = list(zip(merge.operands, tokens, strict=True))
    if any(value.type is CONTROL and token is _ABSENT for value, token in pairs):
        return False
    inputs = [(value, token) for value, token in pairs if value.type is not CONTROL]
    if any(token is not _ABSENT and token is not _DEAD for _, token in inputs):
        return True
    return all(token is _DEAD or value.producer(executor.SOURCE) for value, token in inputs)


@nested_kernel(executor.GRAPH)
def pass_tokens(graph: Op, scope: Scope) -> Callable[..., list[Any]]:
    prepared = _Graph(graph, scope)
    return lambda *captured: _Run(prepared).results(captured)
