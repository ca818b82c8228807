"""Chooses the calls that a slow runtime can afford, by counting their work."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from contextlib import suppress

from tflower.analysis.arithmetic import is_layer, products
from tflower.ir.core import Op, Unknown, Value
from tflower.runtimes.runtime import Runtime
from tflower.verify.inputs.script import Call, Effort
from tflower.verify.twins import Twins

_PRODUCTS: dict[Effort, float] = {"default": 1e9, "thorough": 1e11}
_MOST_IN_FIRST_CALLS = 2e10
_SLOWNESS = {"tfl.batch_matmul": 8}
"""The plain kernel is a simple loop."""


def is_too_slow(runtime: Runtime, effort: Effort) -> bool:
    """Whether even one call of each signature would take longer than all the rest."""
    if not runtime.is_slow or runtime.profile or runtime.is_device or effort == "thorough":
        return False
    return sum(map(_products, runtime.functions.values())) > _MOST_IN_FIRST_CALLS


class Rations:
    """Which of a script's calls one runtime makes. They stay in their order."""

    def __init__(self, runtime: Runtime, effort: Effort, twins: Twins) -> None:
        self._runtime, self._effort, self._twins = runtime, effort, twins
        self._work = functools.cache(
            lambda key: _products(runtime.functions.get(key, runtime.module))
        )

    def certain(self, calls: Sequence[Call], has_state: bool) -> list[Call]:
        """Those that it will make, whichever calls come after these."""
        calls = self._of_use(calls, has_state)
        if not self._runtime.is_slow:
            return calls
        return [calls[index] for index in _needed(calls, has_state)]

    def affordable(self, calls: Sequence[Call], has_state: bool) -> list[Call]:
        """A signature's first is always among them, and then come the cheapest."""
        calls = self._of_use(calls, has_state)
        if not self._runtime.is_slow:
            return calls
        costs = [self._work(x.signature) * _growth(x, self._runtime) for x in calls]
        kept = set(_needed(calls, has_state))
        left = _PRODUCTS[self._effort] - sum(costs[index] for index in kept)
        rest = [index for index in range(len(calls)) if index not in kept]
        for index in rest if has_state else sorted(rest, key=costs.__getitem__):
            if (left := left - costs[index]) >= 0:
                kept.add(index)
        return [call for index, call in enumerate(calls) if index in kept]

    def _of_use(self, calls: Sequence[Call], has_state: bool) -> list[Call]:
        """A twin in the file is called once, to show that its name leads to its ops."""
        runtime, called, found = self._runtime, set[str](), []
        for call in calls:
            key = call.signature
            if runtime.is_device and (call.is_harsh or not runtime.runs(key)):
                if has_state and not self._twins.originals:
                    break  # The call might have changed the state for those after it.
            elif key not in self._twins.in_file or not (key in called or self._is_second_opinion):
                found.append(call)
                called.add(key)
        return found

    @property
    def _is_second_opinion(self) -> bool:
        return self._runtime.is_slow and not self._runtime.is_device


def _needed(calls: Sequence[Call], has_state: bool) -> Sequence[int]:
    """Each signature's first, and those that may change the state before it."""
    firsts = {call.signature: index for index, call in reversed(list(enumerate(calls)))}
    return range(max(firsts.values(), default=-1) + 1) if has_state else sorted(firsts.values())


def _known_sizes(x: Value) -> list[int]:
    return [size if isinstance(size, int) else 1 for size in x.shape]


def _products(function: Op) -> int:
    """With every unknown size taken as 1."""
    total = 0
    for op in filter(is_layer, function.walk()):
        with suppress(Unknown, LookupError):
            total += products(op, _known_sizes) * _SLOWNESS.get(op.name, 1)
    return total


def _growth(call: Call, runtime: Runtime) -> float:
    """How many times larger the feed is than that."""
    function = runtime.functions.get(call.signature)
    inputs = function.body.arguments if function else ()
    least = sum(math.prod(_known_sizes(x)) for x in inputs if x.has_rank)
    return max(1, sum(x.size for x in call.feed.values()) / least) if least else 1
