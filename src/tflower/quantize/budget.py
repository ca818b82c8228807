"""Meets `--max-size`: gives 4 bits to the weights whose rounding costs the least for each byte."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from tflower.backends.tflite import writer
from tflower.ir.core import Op
from tflower.quantize.float_ops import narrowable
from tflower.quantize.measuring import Gauge
from tflower.quantize.quantizer import Build
from tflower.quantize.search import Changes
from tflower.quantize.settings import Progress

_CALLS, _MOST_TRIALS = 4, 48


class _Choice(NamedTuple):
    layers: list[Op]
    saving: int
    noise: float


def size_of(module: Op) -> int:
    with tempfile.TemporaryFile() as file:
        writer.write(module, file)
        return file.seek(0, 2)


def within_size(gauge: Gauge, build: Build, most: int, progress: Progress) -> Changes:
    """If nothing is small enough, the answer gives 4 bits to all."""
    quantizer, size = gauge.quantizer, size_of(build.module)
    if size <= most:
        return {}

    def narrowed(groups: Iterable[list[Op]]) -> Changes:
        return {op: quantizer.precision._replace(weights=4) for group in groups for op in group}

    def size_with(groups: Iterable[list[Op]]) -> int:
        return size_of(quantizer.build(narrowed(groups)).module)

    groups, few = _groups(build), gauge.on_fewer(_CALLS)
    if size_with(groups) > most:
        return narrowed(groups)
    least, choices = _noise(few, build), []
    for done, group in enumerate(groups):
        progress("ranking layers", done, len(groups))
        trial = quantizer.build(narrowed([group]))
        if (saving := size - size_of(trial.module)) > 0:
            choices.append(_Choice(group, saving, max(_noise(few, trial) - least, 0)))
    # Savings do not quite add up: the file has some things once for all layers.
    needed = size - most
    while needed <= sum(choice.saving for choice in choices):
        chosen = _cheapest(choices, needed)
        if (excess := size_with(choice.layers for choice in chosen) - most) <= 0:
            return narrowed(choice.layers for choice in chosen)
        needed = sum(choice.saving for choice in chosen) + excess
    return narrowed(groups)


def _groups(build: Build) -> list[list[Op]]:
    """Ops that share weights stay together, and in a deep model so do neighbours."""
    sharing: dict[Hashable, list[Op]] = {}
    for op in build.precisions:
        for constant in (op.operands[index].constant for index in narrowable(op, 4)[:1]):
            sharing.setdefault(constant and constant.key, []).append(op)
    units, count = list(sharing.values()), max(math.ceil(len(sharing) / _MOST_TRIALS), 1)
    return [[op for u in units[i : i + count] for op in u] for i in range(0, len(units), count)]


def _noise(gauge: Gauge, build: Build) -> float:
    return sum(min(found.noise_share, 1e6) for found in gauge.measure(build).judged.values())


def _cheapest(choices: list[_Choice], needed: int) -> list[_Choice]:
    """Takes the best bargains until they are enough, and gives back those that are then spare."""
    taken, saved = [], 0
    for choice in sorted(choices, key=lambda choice: choice.noise / choice.saving):
        if saved < needed:
            taken.append(choice)
            saved += choice.saving
    for choice in sorted(taken, key=lambda choice: -choice.noise):
        if saved - choice.saving >= needed:
            taken.remove(choice)
            saved -= choice.saving
    return taken
