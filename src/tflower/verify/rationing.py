"""Chooses the calls that a slow runtime can afford, by counting their work."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from contextlib import suppress

from tflower.analysis.arithmetic import is_layer, products
from tflower.ir.core import Op, Unknown, Value
from tflower.runtimes.runtime import Runtime
from tflower.verify.inputs.script import Call, Effort

_PRODUCTS: dict[Effort, float] = {"default": 1e9, "thorough": 1e11}
_MOST_IN_FIRST_CALLS = 2e10
_SLOWNESS = {"tfl.batch_matmul": 8}
"""The plain kernel is a simple loop."""


def is_too_slow(runtime: Runtime, effort: Effort) -> bool:
    """Whether even one call of each signature would take longer than all the rest."""
    if not runtime.is_slow or runtime.profile or runtime.is_device or effort == "thorough":
        return False
    return sum(map(_products, runtime.functions.values())) > _MOST_IN_FIRST_CALLS


def affordable(
    runtime: Runtime, calls: Sequence[Call], effort: Effort, has_state: bool
) -> list[Call]:
    """In their order. A signature's first is always among them, and then come the cheapest."""
    if runtime.is_device:
        # A call that is left out might have changed the state for those after it.
        keep = itertools.takewhile if has_state else filter
        calls = list(keep(lambda x: runtime.runs(x.signature) and not x.is_harsh, calls))
    if not runtime.is_slow:
        return list(calls)
    work = functools.cache(lambda key: _products(runtime.functions.get(key, runtime.module)))
    firsts = {call.signature: index for index, call in reversed(list(enumerate(calls)))}
    costs = [work(x.signature) * _growth(x, runtime) for x in calls]
    needed = range(max(firsts.values(), default=-1) + 1) if has_state else firsts.values()
    kept, left = set(needed), _PRODUCTS[effort] - sum(costs[index] for index in needed)
    rest = [index for index in range(len(calls)) if index not in kept]
    for index in rest if has_state else sorted(rest, key=costs.__getitem__):
        if (left := left - costs[index]) >= 0:
            kept.add(index)
    return [call for index, call in enumerate(calls) if index in kept]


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
