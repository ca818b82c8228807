"""Finds few layers that, with more precision, meet `--max-error` or save a model from noise.

Each trial builds and runs a whole model, so their number must hardly grow with the model's size.
"""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from tflower.backends.tflite.fuse.layers import LAYERS
from tflower.ir.core import Op
from tflower.quantize.float_ops import narrowable
from tflower.quantize.groups import only_moves
from tflower.quantize.measuring import Gauge, largest_error, worst_ruin
from tflower.quantize.plan import Precision
from tflower.quantize.quantizer import Build, Quantizer
from tflower.quantize.ranking import worst_first
from tflower.quantize.settings import CheckedSettings, Progress

Changes: TypeAlias = dict[Op, Precision]

DOUBTFUL = 0.8
"""11 dB. Such an output may well be noise on other inputs than those measured."""
_SAFE, GOOD = 0.5, 0.1
"""13 dB is worth any layer's precision, and 20 dB that of the layers which are cheap to keep."""
_SLACK = 1.25
"""The last decibel that some kind of layer can give takes most of those layers."""
_FEW_CALLS = 8
_GROUPS_FOR_A_BOUND, _GROUPS_FOR_A_RESCUE = 64, 8
"""So many layers are tried one by one, and more than that in so many groups."""


def layers_in(quantizer: Quantizer, build: Build) -> list[Op]:
    """Those that the build rounds. A table's rows may be rounded for the layer that reads them."""
    return [op for op in quantizer.layers if op in build.precisions or only_moves(op)]


class _Trials:
    """The badness of the model with each set of changes, measured once."""

    def __init__(self, badness: Callable[[Changes], float], progress: Progress) -> None:
        self._badness, self._progress = badness, progress
        self._known: dict[frozenset[tuple[Op, Precision]], float] = {}

    def __call__(self, changes: Changes) -> float:
        if (key := frozenset(changes.items())) not in self._known:
            self._progress("choosing layers", len(self._known), None)
            self._known[key] = self._badness(changes)
        return self._known[key]

    def fewest(self, ranked: Sequence[Op], changes: Callable[[int], Changes], goal: float) -> int:
        """How many of the first layers meet the goal, given that all of them do."""
        return bisect.bisect_left(range(len(ranked)), True, key=lambda n: self(changes(n)) <= goal)

    def lowered(
        self, kept: Changes, layers: Sequence[Op], to: Precision | None, goal: float, groups: int
    ) -> Changes:
        """Gives each group of these layers a lesser precision, or no change, if the goal holds."""
        size = max(math.ceil(len(layers) / groups), 1)
        for group in (layers[start : start + size] for start in range(0, len(layers), size)):
            trial = {op: precision for op, precision in kept.items() if to or op not in group}
            trial |= dict.fromkeys(group, to) if to else {}
            if self(trial) <= goal:
                kept = trial
        return kept


def within_bound(gauge: Gauge, build: Build, settings: CheckedSettings) -> Changes:
    """The worst layers that suffice, less each of them that then proves needless.

    If nothing meets the bound, the answer gives every layer the finest precision.
    """
    quantizer, (*between, finest) = gauge.quantizer, settings.finer_precisions
    trials = _Trials(
        lambda changes: largest_error(gauge.measure(quantizer.build(changes)).outputs),
        settings.progress,
    )
    layers, bound = layers_in(quantizer, build), settings.bound
    if trials(kept := dict.fromkeys(layers, finest)) > bound:
        return kept
    if len(layers) <= _GROUPS_FOR_A_BOUND:
        ranked = _worst_alone_first(gauge.on_fewer(_FEW_CALLS), kept, settings.progress)
    else:
        ranked = worst_first(gauge, build, layers)
    count = trials.fewest(ranked, lambda n: dict.fromkeys(ranked[:n], finest), bound)
    kept = dict.fromkeys(ranked[:count], finest)
    for precision in (None, *between):
        candidates = [layer for layer in reversed(kept) if kept[layer] == finest]
        kept = trials.lowered(kept, candidates, precision, bound, _GROUPS_FOR_A_BOUND)
    return kept


def _worst_alone_first(gauge: Gauge, finest: Mapping[Op, Precision], say: Progress) -> list[Op]:
    """By the noise in the outputs when only that layer is coarse. It takes a trial for each."""
    noise, quantizer = {}, gauge.quantizer
    for done, layer in enumerate(finest):
        say("ranking layers", done, len(finest))
        distances = gauge.measure(quantizer.build({**finest, layer: quantizer.precision})).outputs
        noise[layer] = sum(distance.noise_share for distance in distances.values())
    return sorted(noise, key=noise.__getitem__, reverse=True)


class _Stage(NamedTuple):
    layers: Sequence[Op]
    """The worst first."""
    precision: Precision


def rescue(
    gauge: Gauge, build: Build, settings: CheckedSettings, fits: Callable[[Op], bool]
) -> Changes:
    """Chosen on a few calls, and then tried on all. If nothing helps, there are no changes.

    Layers with weights come last, since they decide a file's size and speed. `fits` tells whether a
    module suits the profile.
    """
    quantizer, (for_light, for_heavy) = gauge.quantizer, settings.rescues
    if not for_heavy:
        return {}
    ranked = worst_first(gauge, build, layers_in(quantizer, build))
    light = {op: None for op in ranked if op.name not in LAYERS and not narrowable(op, 8)}
    heavy = [op for op in ranked if op not in light]
    stages = [_Stage(list(light), for_light), *(_Stage(heavy, each) for each in for_heavy)]
    stages = [
        stage
        for stage in stages
        if stage.layers
        and stage.precision != quantizer.precision
        and fits(quantizer.build(dict.fromkeys(*stage)).module)
    ]

    def trials_on(gauge: Gauge) -> _Trials:
        return _Trials(
            lambda changes: worst_ruin(gauge.measure(quantizer.build(changes)).judged),
            settings.progress,
        )

    on_all = trials_on(gauge)
    if (few := gauge.on_fewer(_FEW_CALLS)) is not gauge:
        changes = _least_of(stages, trials_on(few))
        if changes and on_all(changes) <= _SAFE:
            return changes
    return _least_of(stages, on_all)


def _least_of(stages: Sequence[_Stage], trials: _Trials) -> Changes:
    """Takes whole stages until that is enough, and then as little of each as will do."""
    counts = dict.fromkeys(range(len(stages)), 0)

    def changes(index: int = -1, count: int = 0) -> Changes:
        """With another count of layers for one stage."""
        taken = counts | {index: count}
        return {op: s.precision for i, s in enumerate(stages) for op in s.layers[: taken[i]]}

    for index, stage in enumerate(stages):
        counts[index] = len(stage.layers)
        if trials(changes()) <= _SAFE:
            break
    if (best := trials(changes())) > 1:
        return {}
    goal = min(max(_SLACK * best, GOOD), _SAFE if best <= _SAFE else 1)
    for index in [index for index in reversed(counts) if counts[index]]:
        choice = functools.partial(changes, index)
        is_needed = trials(choice(0)) > goal
        counts[index] = trials.fewest(stages[index].layers, choice, goal) if is_needed else 0
    kept = changes()
    return trials.lowered(kept, list(reversed(kept)), None, goal, _GROUPS_FOR_A_RESCUE)
