"""Which way each branch, loop and threshold goes in a run, and how far it is from the other way."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tflower.analysis.input_ranges import CLIPS, COMPARISONS
from tflower.dialects.tf_executor import LOOP_COND, SWITCH, SWITCH_N
from tflower.interpreter.program import Watcher
from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.ops.control.control_flow import branch_index, functions_of

NO_STEP, SEVERAL_STEPS = 0, 1
BELOW, ABOVE = 0, 1
_KEEP_TRUTH = ("tf.Cast", "tf.Identity", "tf.LogicalNot", "tf.Reshape", "tf.Squeeze")
_LOGIC = ("tf.All", "tf.Any", "tf.LogicalAnd", "tf.LogicalOr")
_EQUALITIES = ("tf.Equal", "tf.NotEqual")
_LARGEST_FOLLOWED = 1 << 16
_SEVERAL = 2
_STEPS_ON_GIVEN_INPUTS = 1_000_000


class Goal(NamedTuple):
    op: Op
    way: int
    """A branch's number, or one of the constants above. A clip has two for each of its bounds."""


def is_loop(op: Op) -> bool:
    return "While" in op.name or op.name == LOOP_COND


def is_threshold(op: Op) -> bool:
    return op.name in COMPARISONS or op.name in CLIPS


class GivenRun(Watcher):
    """On the user's inputs, only a loop that never ends is in doubt."""

    def __init__(self, module: Op, distances: Distances) -> None:
        self.steps_left = _STEPS_ON_GIVEN_INPUTS + 10 * len(module.walk())
        self._distances = distances

    def __call__(self, op: Op, operands: Sequence[Any]) -> None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise ValueError("the model runs for too long")

    def decided(self, op: Op, selector: Array) -> None:
        self._distances.decide(op, selector)


class Distances:
    """A distance is in the units of the values that are compared; 0 means reached."""

    def __init__(self) -> None:
        self.found: dict[Goal, float] = {}
        self.visits: dict[Op, int] = {}
        self._steps: dict[Op, int] = {}
        self._flips: dict[int, tuple[Array, Array]] = {}
        """By its id, a boolean array, and how far each of its elements is from flipping."""
        self._latest: dict[Op, int] = {}

    def see(self, op: Op, operands: Sequence[Any], results: Sequence[Any]) -> None:
        if op.name in COMPARISONS:
            self._compare(op, operands[0], operands[1], results[0])
        elif op.name in CLIPS:
            self._clip(op, operands)
        elif op.name in _KEEP_TRUTH and id(operands[0]) in self._flips:
            if results[0] is not operands[0]:
                self._keep(op, results[0], self._flip(operands[0]).reshape(results[0].shape))
        elif op.name in _LOGIC and results[0].size <= _LARGEST_FOLLOWED:
            self._combine(op, operands, results[0])

    def decide(self, op: Op, selector: Array) -> None:
        flip = float(self._flip(selector).min()) if selector.size == 1 else 1.0
        if is_loop(op):
            goes_on, steps = bool(selector.all()), self._steps.pop(op, 0)
            if not steps:
                self._note(op, {NO_STEP: flip * goes_on})
            if goes_on:
                self._steps[op] = steps + 1
            else:
                self._note(op, {SEVERAL_STEPS: 0 if steps >= _SEVERAL else flip + 1 - steps})
        elif "Case" in op.name or op.name == SWITCH_N:
            is_switch = op.name == SWITCH_N
            count = len(op.results) - 1 if is_switch else len(op.regions or functions_of(op))
            index = int(selector.item())
            taken = index if 0 <= index < count else count - 1
            self._note(op, {way: abs(index - way) * (way != taken) for way in range(count)})
        else:
            taken = int(not selector.item()) if op.name == SWITCH else branch_index(op, selector, 2)
            self._note(op, {taken: 0, 1 - taken: flip})

    def _note(self, op: Op, distances: dict[int, float]) -> None:
        self.visits[op] = self.visits.get(op, 0) + 1
        for way, distance in distances.items():
            goal, distance = Goal(op, way), math.inf if math.isnan(distance) else distance
            self.found[goal] = min(distance, self.found.get(goal, math.inf))

    def _flip(self, truth: Array) -> Array:
        return self._flips[id(truth)][1] if id(truth) in self._flips else np.ones(truth.shape)

    def _keep(self, op: Op, truth: Array, flip: Array) -> None:
        """Only an op's latest result is held, so that a long loop takes no memory."""
        self._flips.pop(self._latest.get(op, 0), None)
        self._flips[id(truth)], self._latest[op] = (truth, np.asarray(flip)), id(truth)

    def _compare(self, op: Op, a: Array, b: Array, truth: Array) -> None:
        if not truth.size:
            return
        flip = np.ones(())
        is_real = a.dtype.kind not in "ObSc" and (a.shape == b.shape or truth.ndim)
        if truth.size <= _LARGEST_FOLLOWED and is_real:
            flip = np.abs(a.astype(np.float64) - b.astype(np.float64))
            is_equality = op.name in _EQUALITIES
            flip = flip + ((flip == 0) if is_equality else 1 if a.dtype.kind in "iu" else 1e-6)
            self._keep(op, truth, flip)
        nearest = float(flip.min())
        self._note(op, {BELOW: nearest * bool(truth.all()), ABOVE: nearest * (not truth.any())})

    def _clip(self, op: Op, operands: Sequence[Array]) -> None:
        x, *bounds = sorted(operands, key=lambda x: -x.size) if len(operands) == 2 else operands
        if not x.size or any(bound.size != 1 for bound in bounds):
            return
        least, most, distances = float(x.min()), float(x.max()), {}
        for number, bound in enumerate([float(bound.item()) for bound in bounds] or [6.0]):
            step = 1 if x.dtype.kind in "iu" else abs(bound) * 1e-6 + 1e-30
            distances[2 * number + BELOW] = max(0, least - bound + step)
            distances[2 * number + ABOVE] = max(0, bound - most + step)
        self._note(op, distances)

    def _combine(self, op: Op, operands: Sequence[Array], truth: Array) -> None:
        """One term can flip a true `and`, but every false one must flip for it to become true."""
        if op.name.startswith("tf.Logical"):
            terms = np.stack(np.broadcast_arrays(*operands))
            flips = np.stack(np.broadcast_arrays(*map(self._flip, operands)))
        elif truth.size == 1 and 0 < operands[0].size <= _LARGEST_FOLLOWED:
            terms, flips = operands[0].ravel(), self._flip(operands[0]).ravel()
        else:
            return
        neutral = op.name in ("tf.All", "tf.LogicalAnd")
        flip = np.where(truth == neutral, flips.min(0), np.where(terms == neutral, 0, flips).sum(0))
        self._keep(op, truth, flip)
