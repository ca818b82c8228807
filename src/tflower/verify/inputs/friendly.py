"""The first calls of a signature: usual values, in whatever sizes the source takes."""

from __future__ import annotations

from contextlib import suppress

from tflower.ir.diagnostics import Error
from tflower.runtimes.runtime import Failure, Feed
from tflower.verify.distance import is_telling
from tflower.verify.inputs.coupled import Unfit, guessed_role
from tflower.verify.inputs.fitting import fitted_sizes
from tflower.verify.inputs.runs import Runs
from tflower.verify.inputs.script import REAL_INPUTS
from tflower.verify.inputs.sizes import TOO_LARGE, Shapes
from tflower.verify.inputs.values import FLOAT_RANGES, USUAL
from tflower.verify.reference import CannotRun

_SIZES_TRIED = 2
_MOST_OVERRUNS, _MOST_BLIND_REJECTIONS = 2, 24
_MOST_GUESSES = 150


class Friendly:
    """Prefers feeds on which every output is informative, and else takes one that runs."""

    def __init__(self, runs: Runs) -> None:
        self._runs, self._rejection, self._blind_rejections = runs, "", 0
        self._fallback: Feed | None = None

    def add_calls(self) -> None:
        runs, found, floats = self._runs, 0, FLOAT_RANGES[0]
        for shapes in runs.sizes.usual():
            shapes = runs.corrected(shapes)
            for runs.floats in FLOAT_RANGES:
                if self._try(shapes):
                    found, floats = found + 1, runs.floats
                    break
            if found == _SIZES_TRIED or self._is_hopeless():
                break
        runs.floats = floats
        if not any(map(runs.sizes.are_telling, (shapes for shapes, _ in runs.costs))):
            found += self._fit()
        if found or self._guess():
            return
        if self._fallback is None:
            raise CannotRun(f"{self._rejection or TOO_LARGE}; {REAL_INPUTS}")
        runs.keep(runs.run(self._fallback), USUAL)

    def _is_hopeless(self) -> bool:
        is_long = self._runs.budget.overruns >= _MOST_OVERRUNS
        return is_long or self._blind_rejections >= _MOST_BLIND_REJECTIONS

    def _fit(self) -> bool:
        runs = self._runs
        runs.left = runs.allowance
        for shapes in fitted_sizes(runs) if runs.sizes.places and runs.source.session else ():
            if runs.left <= 0 or self._is_hopeless():
                break
            if self._try(shapes):
                runs.costs.reverse()  # Other sizes are made from the first.
                return True
        return False

    def _guess(self) -> bool:
        """Integers may have to agree in a way that the reading of the graph did not find."""
        runs, read = self._runs, dict(self._runs.usages)
        names = [name for name, x in runs.inputs.items() if x.dtype.is_integer]
        sizes = list(runs.sizes.usual())
        sizes = [*sizes[:2], *sizes[-6:-3]]
        runs.left = runs.allowance
        for number in range(_MOST_GUESSES * runs.times if names and sizes else 0):
            if runs.left <= 0 or self._is_hopeless():
                break
            for name in names:
                is_kept = read[name].role and runs.random.random() < 0.8
                role = read[name].role if is_kept else guessed_role(name, runs.inputs, runs.random)
                runs.usages[name] = read[name]._replace(role=role)
            if self._try(runs.corrected(sizes[number % len(sizes)])):
                return True
        runs.usages = read
        return False

    def _try(self, shapes: Shapes) -> bool:
        runs, before = self._runs, self._runs.source.snapshot()
        with suppress(Unfit):
            try:
                call = runs.run(runs.draw(shapes))
            except Failure as failure:
                self._rejection = self._rejection or f"the source itself fails: {failure}"
                self._blind_rejections += 1
                return False
            except Error as failure:
                if (first := failure.diagnostics[0]).code != "run-failed":
                    raise
                who = f"node '{first.node}'" if first.node else "the model"
                why = f"{who} rejects generated inputs ({first.message})"
                self._rejection = self._rejection or why
                return False
            if all(map(is_telling, call.expected.values())):
                runs.keep(call, USUAL)
                return True
            runs.source.restore(before)
            self._fallback = self._fallback or call.feed
        return False
