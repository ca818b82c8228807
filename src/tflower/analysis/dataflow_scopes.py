"""Which loops and branches each node of a TensorFlow 1 graph lies in."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from tflower.dialects import tf_executor as executor
from tflower.dialects.tf_executor import data, inputs_of
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, error


class Loop(NamedTuple):
    frame: str


class Branch(NamedTuple):
    selector: Value
    port: int | None
    """Which output of the Switch. None for a Merge, which belongs to all of them."""


Path: TypeAlias = tuple[Loop | Branch, ...]
"""Outermost first."""


def unstructured(op: Op, why: str) -> Error:
    message = f"this TensorFlow 1 control flow is not a plain conditional or loop: {why}"
    hint = "build it with tf.cond and tf.while_loop"
    return error("unsupported-control-flow", message, op.location, hint=hint, op=op.name)


def through_islands(value: Value) -> Value:
    """Past any nodes that only pass the value on."""
    while (island := value.producer(executor.ISLAND)) and (op := island.body.first):
        if op.name != "tf.Identity" or op.next is not island.body.last or value.index:
            break
        value = op.operands[0]
    return value


def is_loop_merge(op: Op) -> bool:
    return op.name == executor.MERGE and any(x.producer(executor.SOURCE) for x in op.operands)


def is_loop_switch(op: Op) -> bool:
    return op.name == executor.SWITCH and bool(
        through_islands(op.operands[1]).producer(executor.LOOP_COND)
    )


class Scopes:
    def __init__(self, graph: Op) -> None:
        self.of_op: dict[Op, Path] = {}
        self.branch_counts: dict[Value, int] = {}
        self._of_value: dict[Value, Path] = {}
        self._around_frames: dict[str, Path] = {}
        # A frame lies as deep as the deepest of its Enters, which may come late.
        while True:
            before = dict(self._around_frames)
            self._clash: Error | None = None
            for op in graph.body:
                if op.name != executor.SOURCE:
                    self._place(op)
            if before == self._around_frames:
                break
        if self._clash:
            raise self._clash
        if self.of_op[graph.body.terminator]:
            inside = next(x.op for x in graph.body.terminator.operands if x.op and self.of_value(x))
            raise unstructured(inside, "an output lies inside one")

    def of_value(self, value: Value) -> Path:
        return self._of_value.get(value, ())

    def _deepest(self, op: Op, paths: Iterable[Path]) -> Path:
        paths = list(paths)
        deepest = max(paths, key=len, default=())
        if any(path != deepest[: len(path)] for path in paths):
            self._clash = self._clash or unstructured(op, "its inputs come from different branches")
        return deepest

    def _place(self, op: Op) -> None:
        if op.name == executor.MERGE and not is_loop_merge(op):
            self._place_merge(op)
            return
        inputs = data(op.operands) if op.name == executor.FETCH else inputs_of(op)
        path = outputs = self._deepest(op, map(self.of_value, inputs))
        if op.name == executor.ENTER:
            frame = op.attrs["frame_name"]
            if Loop(frame) in path:
                raise unstructured(op, "a loop lies inside itself")
            path = max(path, self._around_frames.get(frame, ()), key=len)
            self._around_frames[frame] = path
            path = outputs = (*path, Loop(frame))
        elif op.name == executor.EXIT:
            if not path or not isinstance(path[-1], Loop):
                self._clash = self._clash or unstructured(op, "it exits no loop")
            outputs = path[:-1]
        elif op.name == executor.TRIGGER:
            path = outputs = tuple(scope for scope in path if isinstance(scope, Loop))
        self.of_op[op] = path
        self._of_value.update(dict.fromkeys(op.results, outputs))
        if op.name in (executor.SWITCH, executor.SWITCH_N) and not is_loop_switch(op):
            selector = through_islands(op.operands[1])
            self.branch_counts[selector] = len(op.results) - 1
            self._of_value.update({x: (*path, Branch(selector, x.index)) for x in op.results[:-1]})

    def _place_merge(self, op: Op) -> None:
        first, *others = paths = [self.of_value(value) for value in data(op.operands)]
        path = outputs = first
        if any(other != first for other in others):
            ends = [
                p[-1] for p in paths if p and p[:-1] == first[:-1] and isinstance(p[-1], Branch)
            ]
            if len(set(ends)) == len(paths) and len({end[0] for end in ends}) == 1:
                assert isinstance(first[-1], Branch)
                path, outputs = (*first[:-1], Branch(first[-1].selector, None)), first[:-1]
            else:
                self._clash = self._clash or unstructured(
                    op, "it does not merge the branches of one Switch"
                )
        self.of_op[op] = path
        self._of_value.update(dict.fromkeys(op.results, outputs))
