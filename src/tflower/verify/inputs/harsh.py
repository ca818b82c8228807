"""The calls with unusual sizes and values, the most telling first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from tflower.analysis.input_ranges import Usage
from tflower.verify.inputs.coupled import Unfit
from tflower.verify.inputs.runs import Runs
from tflower.verify.inputs.sizes import Shapes, elements
from tflower.verify.inputs.values import KINDS, MIXED, THRESHOLDS, USUAL

_MOST_SIZES, _COMBINATIONS = 16, 10
_FEW_ELEMENTS, _AMPLE_ELEMENTS = 16, 2000


def add_harsh_calls(runs: Runs) -> None:
    """Sizes and values take turns, so that a short budget gets some of each."""
    for _ in itertools.zip_longest(_try_values(runs), _try_sizes(runs)):
        if runs.left < min(cost for _, cost in runs.costs):
            return


def _try_sizes(runs: Runs) -> Iterator[None]:
    if not runs.sizes.places:
        return
    tried = [shapes for shapes, _ in runs.costs]
    for ways in runs.sizes.harsh(tried[0], runs.reading.control.lengths, runs.may_be_zero):
        if len(runs.costs) >= _MOST_SIZES * runs.times:
            return
        for shapes in ways:
            if any(shapes == known for known, _ in runs.costs):
                break
            if shapes not in tried and runs.affords(shapes):
                tried.append(shapes)
                if _offer(runs, runs.corrected(shapes), {}):
                    break
        yield


def _try_values(runs: Runs) -> Iterator[None]:
    for kinds in _kinds(runs):
        share = runs.allowance / (2 * len(KINDS) * runs.times)
        cheap = [x for x, cost in runs.costs if cost <= share and _is_full(x)]
        # With a choice, enough elements for rare values to meet.
        cheap = cheap or [min(runs.costs, key=lambda x: (not _is_full(x[0]), x[1]))[0]]
        shapes = max(cheap, key=lambda x: min(elements(x), _AMPLE_ELEMENTS))
        if runs.affords(shapes) and not _offer(runs, shapes, kinds) and runs.affords(shapes):
            _offer(runs, shapes, kinds, is_unsigned=True)
        yield


def _is_full(shapes: Shapes) -> bool:
    return all(0 not in shape for shape in shapes.values())


def _kinds(runs: Runs) -> Iterator[Mapping[str, str]]:
    """Each kind in all inputs at once, then in one at a time, since a model may check the rest."""
    names, usages = list(runs.inputs), runs.usages.values()
    has_marks = any(usage.marks or usage.rough_marks for usage in usages)
    kinds = [kind for kind in KINDS if has_marks or kind != THRESHOLDS]
    for _ in range(runs.times):
        for kind in kinds:
            if kind != MIXED or runs.costs[0][1] * len(kinds) > runs.allowance or len(names) == 1:
                yield dict.fromkeys(names, kind)
        if len(names) > 1:
            for name, kind in itertools.product(names[:3], ("masks", "zeros", "negative", "large")):
                yield {name: kind}
        # A few elements cannot hold all the values of a kind at once.
        is_short = any(np.prod(shape) < _FEW_ELEMENTS for shape in runs.costs[-1][0].values())
        choices = [*kinds, USUAL, USUAL, *[kinds[1], THRESHOLDS][: 1 + has_marks] * 4]
        for _ in range(_COMBINATIONS if is_short or len(names) > 1 else 0):
            yield {name: choices[runs.random.integers(len(choices))] for name in names}


def _offer(runs: Runs, shapes: Shapes, kinds: Mapping[str, str], is_unsigned: bool = False) -> bool:
    """`is_unsigned` is for a model that takes roots or logarithms, or counts."""
    with suppress(Unfit):
        feed = runs.draw(shapes, kinds)
        if is_unsigned:
            signed = [k for k, x in feed.items() if x.dtype.kind in "if" and (x <= 0).any()]
            if not (signed := [name for name in signed if name in kinds]):
                return False
            feed = {k: np.asarray(abs(x) + (x == 0)) if k in signed else x for k, x in feed.items()}
        fed = () if is_unsigned else [kinds[k] for k in kinds if _follows_kind(runs.usages[k])]
        return runs.is_repeat(feed) or runs.offer(feed, *fed)
    return False


def _follows_kind(usage: Usage) -> bool:
    return not (usage.role or usage.encoded)
