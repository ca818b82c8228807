"""The same inputs for two models, each under its own names and in its own types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tflower.analysis.input_ranges import Usage
from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.formats.files import UNNAMED
from tflower.formats.inputs import as_feed, as_feeds, shape_text
from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.diagnostics import error, listed
from tflower.ir.types import Array, TensorType
from tflower.runtimes.runtime import Failure
from tflower.tools.compare.matching import Match, matched
from tflower.tools.compare.sides import Side
from tflower.verify.calls import SIZES_TRIED, is_telling
from tflower.verify.feeds import ANY_USE, FLOAT_RANGES, TOO_LARGE, candidate_shapes, generate

Feed = dict[str, Array]
_REAL_INPUTS = "give real inputs with --feed"
_NO_NUMBERS = "it gives only NaN or nothing"


def are_real(*values: Value) -> bool:
    """If not, a quantized tensor meets plain integers, and its stored values are what count."""
    return all(quantization_of(x) or x.dtype.is_float for x in values)


class Feeder:
    """A common feed has A's names, and floats for what is quantized."""

    def __init__(self, a: Side, b: Side) -> None:
        self._a, self._b = a, b
        self.matches = matched(*({k: x.tensor_type for k, x in s.inputs.items()} for s in (a, b)))
        for label, side, taken in (("A", a, 0), ("B", b, 1)):
            if extra := [x for x in side.inputs if all(x != m[taken] for m in self.matches)]:
                hint = "fix it with --constant NAME=VALUE"
                raise error("bad-input", f"only {label} has the input {listed(extra)}", hint=hint)
        self._ends = {m.a: (a.inputs[m.a], b.inputs[m.b]) for m in self.matches}
        self._common = {m.a: Value(self._common_type(m), None, 0) for m in self.matches}

    def _common_type(self, match: Match) -> TensorType:
        x, y = self._ends[match.a]
        first, second = x.tensor_type, y.tensor_type
        if not first.admits(second.shape):
            message = (
                f"A's input '{match.a}' has shape {shape_text(first.erased.shape)}, "
                f"and B's '{match.b}' has {shape_text(second.erased.shape)}"
            )
            raise error("bad-input", message, hint="no input suits both")
        is_stored = are_real(x, y) and quantization_of(x)
        shape = first.refined(first.with_shape(second.shape)).shape
        return TensorType(shape, types.f32 if is_stored else x.dtype)

    def for_a(self, feed: Feed) -> Feed:
        return {m.a: _fitted(m.a, feed[m.a], self._a.inputs[m.a]) for m in self.matches}

    def for_b(self, feed: Feed) -> Feed:
        return {m.b: _fitted(m.b, feed[m.a], self._b.inputs[m.b]) for m in self.matches}

    def takes(self, given: Mapping[str, Any]) -> bool:
        return self._renamed(given).keys() == self._common.keys()

    def given(self, given: Mapping[str, Any]) -> Feed:
        """Integers for a quantized input are its stored values."""
        feed = self._renamed(given)
        for name, ends in self._ends.items():
            stored = next(filter(quantization_of, ends), None) if are_real(*ends) else None
            if stored and getattr(feed.get(name), "dtype", None) == stored.dtype.numpy:
                feed[name] = as_real(feed[name], stored)
        return as_feeds(feed, self._common)

    def _renamed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        fixed = {*self._a.model.constants, *self._b.model.constants} - set(self._common)
        feed = {name: array for name, array in given.items() if name not in fixed}
        if list(feed) == [UNNAMED] and len(self._common) == 1:
            return dict.fromkeys(self._common, feed[UNNAMED])
        if feed.keys() != self._common.keys() and feed.keys() == self._b.inputs.keys():
            return {m.a: feed[m.b] for m in self.matches}
        return feed

    def generated(self) -> list[Feed]:
        """Of two sizes if the shapes allow, on which A runs and gives numbers."""
        for name in (name for name, x in self._common.items() if not x.has_rank):
            message = f"neither model states the shape of input '{name}'"
            raise error("unknown-shape", message, hint=f"say --input {name}=SHAPE, or use --feed")
        usages, random, found = self._a.usages(), np.random.default_rng(0), []
        candidates = list(candidate_shapes(self._common))
        obstacle = "" if candidates else TOO_LARGE
        for shapes in candidates:
            for floats in FLOAT_RANGES:
                feed = {
                    name: self._array(name, shape, usages.get(name, ANY_USE), floats, random)
                    for name, shape in shapes.items()
                }
                try:
                    [results] = self._a.run([self.for_a(feed)], are_generated=True)
                except Failure as failure:
                    obstacle = obstacle or str(failure)
                    continue
                if all(map(is_telling, results.values())):
                    found.append(feed)
                    break
            if len(found) == SIZES_TRIED or "custom op" in obstacle:
                break
        if not found:
            message = f"A does not run on generated inputs: {obstacle or _NO_NUMBERS}"
            raise error("run-failed", message, hint=_REAL_INPUTS)
        return found

    def _array(
        self,
        name: str,
        shape: Sequence[int],
        usage: Usage,
        floats: tuple[float, float],
        random: np.random.Generator,
    ) -> Array:
        """If either side is quantized, both get values that it can hold exactly."""
        ends = self._ends[name]
        if (stored := next(filter(quantization_of, ends), None)) is None or not are_real(*ends):
            return generate(self._common[name].dtype, tuple(shape), usage, floats, random)
        limits = np.iinfo(stored.dtype.numpy)
        return as_real(random.integers(limits.min, limits.max, shape, endpoint=True), stored)


def _fitted(name: str, array: Array, x: Value) -> Array:
    return as_feed(name, as_stored(np.asarray(array), x), x.tensor_type)
