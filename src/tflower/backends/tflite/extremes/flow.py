"""Where in a module infinity and NaN can arise, and where they would show.

They arise from constants, from poles such as a division by zero, and from the inputs of a model
that tests for them. They show in those tests, and in outputs. On the way to an output they are not
followed through a layer, whose results would then be of no use in TensorFlow either.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tflower.backends.tflite.extremes import kinds
from tflower.backends.tflite.extremes.kinds import is_float, name_of
from tflower.backends.tflite.extremes.ranges import (
    INFINITE,
    NOT_FINITE,
    NOTHING,
    ORDINARY,
    Flags,
    May,
    Range,
    joined,
    range_of_constant,
    range_of_result,
    ranges_of_branches,
)
from tflower.dialects.tf import IF, WHILE
from tflower.ir.constants import SMALL
from tflower.ir.core import Block, Op, Value, reachable
from tflower.ir.symbols import entry_functions
from tflower.ops.control.control_flow import yielded

_MOST_GUARDED_LAYERS = 4
"""A test behind more layers than this is there for the model's own arithmetic, not its inputs."""
_NEARLY_INFINITE = 1e30


class Extremes:
    """With `tests_only`, nothing shows but what the model tests for."""

    def __init__(self, module: Op, *, tests_only: bool = False) -> None:
        self.tests_only = tests_only
        self._bodies = [function.body for function in entry_functions(module)]
        ops = [op for body in self._bodies for op in body.walk()]
        self._sources = _sources_of_merged_values(ops)
        tests = [op for op in ops if _is_test(op)]
        near = self._upstream((x for op in tests for x in op.operands), _floats_unless_layer)
        guarded = (x for op in tests if not _is_threshold(op) for x in op.operands)
        self._tested = near | self._upstream(guarded, lambda op: filter(is_float, op.operands))
        self._ranges = self._input_ranges(ops, near)
        self._merged: dict[Value, Range] = {}
        while self._sweep():
            pass

        outputs = (
            [] if tests_only else [x for body in self._bodies for x in body.terminator.operands]
        )
        self.showing_nan = self._tested | self._upstream(outputs, self._unguarded)
        """The values that must be NaN wherever TensorFlow's are."""
        cancelled = [x for op in ops if self._may_cancel(op) for x in op.operands]
        self.showing_infinity = self._tested | self._upstream(outputs + cancelled, self._carried)
        """Those for which the largest finite number cannot stand in."""

    def range(self, x: Value) -> Range:
        if (known := self._ranges.get(x)) is None:
            if x.constant is None:
                return ORDINARY
            known = self._ranges[x] = range_of_constant(x.constant)
        return known

    def _upstream(
        self, values: Iterable[Value], operands_of: Callable[[Op], Iterable[Value]]
    ) -> set[Value]:
        def sources(x: Value) -> Iterable[Value]:
            return self._sources.get(x) or (operands_of(x.op) if x.op else ())

        return set(reachable(values, sources))

    def _input_ranges(self, ops: list[Op], near: set[Value]) -> dict[Value, Range]:
        layers = sum(x.op is not None and name_of(x.op) in kinds.LAYERS for x in self._tested)
        suspects = near if layers > _MOST_GUARDED_LAYERS else self._tested
        has_layers = any(name_of(op) in kinds.LAYERS for op in ops)
        data = May.ZERO if self.tests_only else May.ZERO | May.RAW | May.FED

        def flags(x: Value) -> Flags:
            if x in suspects:
                return data | NOT_FINITE
            # A network's setting, such as a temperature, is a number that makes sense.
            return NOTHING if has_layers and x.tensor_type.shape == () else data

        inputs = (x for body in self._bodies for x in body.arguments if is_float(x))
        return {x: Range(may=flags(x)) for x in inputs}

    def _sweep(self) -> bool:
        """Returns whether a loop or a variable brings back something new."""
        for body in self._bodies:
            self._visit(body)
        return any(self._merge(x) != old for x, old in list(self._merged.items()))

    def _visit(self, block: Block) -> None:
        for op in block:
            for region in op.regions:
                for inner in region.blocks:
                    self._ranges.update((x, self._merge(x)) for x in inner.arguments)
                    self._visit(inner)
            if op.results and not op.info.constant:
                if op.regions or op.results[0] in self._sources:
                    self._ranges.update((x, self._merge(x)) for x in op.results)
                else:
                    found = range_of_result(op, self.range, op.results[0] in self._tested)
                    for x in op.results:
                        self._ranges[x] = found

    def _merge(self, x: Value) -> Range:
        """A bound that moves goes at once to zero or to infinity, so that the sweeps end."""
        visited = (s for s in self._sources.get(x, ()) if s in self._ranges or s.constant)
        new = joined(map(self.range, visited))
        if (old := self._merged.get(x)) is not None:
            low = old.low if new.low >= old.low else 0 if new.low >= 0 else -math.inf
            high = old.high if new.high <= old.high else 0 if new.high <= 0 else math.inf
            new = Range(low, high, old.may | new.may)
        self._merged[x] = new
        return new

    def _may_cancel(self, op: Op) -> bool:
        name = name_of(op)
        if name in ("softmax", "log_softmax"):
            return not self.tests_only and not self._has_open_slots(op.operands[0])
        if name in kinds.COMPARISONS:
            return not self.tests_only and all(self.range(x).may & INFINITE for x in op.operands)
        is_seen = name in kinds.CANCELLING and op.result in self.showing_nan
        return is_seen and bool(self.range(op.result).may & May.NAN)

    def _has_open_slots(self, scores: Value) -> bool:
        """Whether the only infinities are a fixed mask's, which leaves something in every row."""
        add = scores.producer("tfl.add")
        if add is None or (mask := add.operands[1].constant) is None or not mask.shape:
            return False
        if self.range(add.operands[0]).may & INFINITE:
            return False
        return bool(np.isfinite(mask.array().max(-1, initial=-np.inf)).all())

    def _carried(self, op: Op) -> Sequence[Value]:
        """The operands whose infinities must be exact, if the result's are to be."""
        name = name_of(op)
        if name == "exp" or not self.range(op.results[0]).may & INFINITE:
            return ()
        return op.operands[:1] if name == "div" else self._unguarded(op)

    def _unguarded(self, op: Op) -> Sequence[Value]:
        """The operands whose infinity or NaN the op would hand on."""
        if op.name != "tfl.select_v2":
            return () if name_of(op) in kinds.LAYERS else op.operands
        condition, *branches = op.operands
        taken = ranges_of_branches(op, self.range, op.result in self._tested)
        return [condition] + [
            x
            for x, part in zip(branches, taken, strict=True)
            if part.may & NOT_FINITE or not self.range(x).may & NOT_FINITE
        ]


def _floats_unless_layer(op: Op) -> Iterable[Value]:
    return () if name_of(op) in kinds.LAYERS else filter(is_float, op.operands)


def _is_threshold(test: Op) -> bool:
    """`scores > -inf` looks for a mask or for padding, and not for arithmetic gone wrong."""
    is_order = name_of(test).startswith(("less", "greater"))
    return is_order and not any(x.producer("tfl.abs") for x in test.operands)


def _is_test(op: Op) -> bool:
    """By now, `is_nan` and its kin are comparisons too. `x - x` and `x * 0` do the same job."""
    name = name_of(op)
    if (name not in kinds.COMPARISONS and name not in ("sub", "mul")) or not is_float(
        op.operands[0]
    ):
        return False
    a, b = op.operands
    if name in ("sub", "mul"):
        is_zero = a is b if name == "sub" else b.filled_with() == 0
        return is_zero and any(name_of(user) in kinds.COMPARISONS for user in op.result.users)
    return a is b or _is_extreme(a) or _is_extreme(b)


def _is_extreme(x: Value) -> bool:
    if fill := x.producer("tfl.fill", "tfl.broadcast_to"):
        x = fill.operands[fill.name == "tfl.fill"]
    if (constant := x.constant) is None:
        return False
    values = constant.array() if constant.size <= SMALL else constant.single_value()
    return values is not None and bool((np.abs(values) >= _NEARLY_INFINITE).any())


def _sources_of_merged_values(ops: Iterable[Op]) -> dict[Value, list[Value]]:
    """For what loops carry, what branches give and what variables hold: all that it may be."""
    sources: dict[Value, list[Value]] = {}
    assigned: defaultdict[str, list[Value]] = defaultdict(list)
    for op in ops:
        if op.name in (WHILE, "tfl.while"):
            places = [op.results, *(region.blocks[0].arguments for region in op.regions)]
            for index, pair in enumerate(zip(op.operands, yielded(op)[1], strict=True)):
                sources.update((values[index], list(pair)) for values in places)
        elif op.name in (IF, "tfl.if"):
            for block in (region.blocks[0] for region in op.regions):
                sources.update((x, [op.operands[1 + x.index]]) for x in block.arguments)
            sources.update(zip(op.results, map(list, zip(*yielded(op), strict=True)), strict=True))
        elif op.name in ("tfl.read_variable", "tfl.assign_variable"):
            handle = op.operands[0].producer("tfl.var_handle")
            values = assigned[handle.attrs["shared_name"] if handle else ""]
            values += op.operands[1:]
            sources.update((x, values) for x in op.results)
    return sources
