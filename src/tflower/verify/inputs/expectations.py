"""Chooses how to scale pixels, and objects to values that a model evidently does not expect."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tflower.formats.samples.preparation import Scaling
from tflower.frontends.selection import Selection
from tflower.ir.diagnostics import Error
from tflower.runtimes.runtime import Feed
from tflower.verify.inputs.first_layers import FirstLayers, Measures, Rescaling

PIXELS, UNIT, SIGNED = Scaling(), Scaling([0], [255]), Scaling([127.5], [127.5])
USUAL = "--input-std 1 keeps 0..255, --input-std 255 gives 0..1, and both at 127.5 give -1..1"
_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_CENTRED = Scaling([127.5], [1])
"""It stands for Caffe's scalings, and is never chosen, since their channel orders differ."""
_FOR_ANY = [PIXELS, UNIT, SIGNED, _CENTRED, Scaling([127.5], [255])]
_FOR_COLOR = [Scaling(_IMAGENET_MEAN, (58.395, 57.12, 57.375))]
_GOOD_FIT, _CLEAR_LEAD = 0.5, 0.35
"""Differences in `Fit.misfit`, where 0.7 is a factor of two."""
_FAR_SPREAD, _FAR_SHIFT, _FAR_FOLDED, _MOST_CLIPPED = 8, 4, 30, 0.3
_SMALL, _LARGE = 4, 16
"""Normalized pixels are below the one, and some raw ones are above the other."""


class Choice(NamedTuple):
    scaling: Scaling
    why: str


class Expectations:
    """Of one input. A model whose first ops cannot be run has none."""

    def __init__(self, model: Selection, key: str, name: str) -> None:
        self._model, self._key, self._name = model, key, name

    @functools.cached_property
    def _layers(self) -> FirstLayers | None:
        with suppress(Error):
            return FirstLayers(self._model, self._key, self._name)
        return None

    def _measure(self, feeds: Sequence[Feed]) -> Measures:
        with suppress(Error), np.errstate(all="ignore"):
            return self._layers.measure(feeds) if self._layers else Measures()
        return Measures()

    def _undone(self, feed: Feed) -> Choice | None:
        """The scaling of pixels that suits the model's own."""
        found: Rescaling | None = None
        with suppress(Error), np.errstate(all="ignore"):
            found = self._layers.rescaling(feed) if self._layers else None
        if found is None:
            return None
        centre, width = found
        why = f"the model itself computes (x - {centre + 0:.4g}) / {width:.4g}"
        if (30 <= width <= 300 and -1 < centre < 200) or (0.9 < width <= 300 and 60 < centre < 200):
            return Choice(PIXELS, why)
        if (0.1 < width <= 1 and 0.1 < centre < 0.8) or (abs(width * 255 - 1) < 0.01 > abs(centre)):
            return Choice(UNIT, why)
        if abs(centre + 1) < 0.01 and (abs(width - 2) < 0.01 or abs(width * 127.5 - 1) < 0.01):
            return Choice(SIGNED, why)
        return None

    def choose(self, scaled: Callable[[Scaling], Sequence[Feed]], channels: int) -> Choice | None:
        """`scaled` gives a few of the images as feeds."""
        if choice := self._undone(scaled(PIXELS)[0]):
            return choice
        ranked = []
        for scaling in _FOR_ANY + _FOR_COLOR * (channels == 3):
            if (fit := self._measure(scaled(scaling)).fit) is None:
                return None
            ranked.append((fit.misfit, scaling))
        (least, best), (second, _), *_ = sorted(ranked, key=lambda item: item[0])
        if least < _GOOD_FIT and second - least > _CLEAR_LEAD and best != _CENTRED:
            return Choice(best, "no other usual scaling fits the first batch norm's statistics")
        return None

    def objection(self, feeds: Sequence[Feed], is_image: bool) -> tuple[str, Scaling | None] | None:
        """What is wrong with the values and, if that is known, how pixels should be scaled."""
        largest = max(float(abs(feed[self._name]).max()) for feed in feeds)
        if is_image and (choice := self._undone(feeds[0])):
            is_wrong = largest < _SMALL if choice.scaling == PIXELS else largest > _LARGE
            return (choice.why, choice.scaling) if is_wrong else None
        fit, folded, clipped = self._measure(feeds)
        if fit and not 1 / _FAR_SPREAD < fit.spread < _FAR_SPREAD:
            return f"at the first batch norm they vary {fit.spread:.3g} times as in training", None
        if fit and fit.shift > _FAR_SHIFT:
            return f"at the first batch norm they are {fit.shift:.3g} deviations off its mean", None
        if is_image and folded and not 1 / _FAR_FOLDED < folded < _FAR_FOLDED:
            return f"after the first batch norm their deviation is {folded:.3g}, not near 1", None
        if clipped and clipped > _MOST_CLIPPED:
            return f"the first ReLU6 clips {clipped:.0%} of what they give", None
        return None
