"""The second model, under the first one's names and in its types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.formats.files import UNNAMED
from tflower.formats.inputs import as_feed, as_feeds, shape_text
from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.diagnostics import error, listed
from tflower.ir.types import Array, ScalarType, TensorType
from tflower.runtimes.runtime import Calls, Feed, Results, Runtime
from tflower.tools.compare.matching import Match, alike, matched
from tflower.tools.compare.sides import Side
from tflower.verify.engine import Candidate
from tflower.verify.inputs.script import Call
from tflower.verify.noise import Noise


def _are_real(*values: Value) -> bool:
    """If not, a quantized tensor meets plain integers, and its stored values are what count."""
    return all(quantization_of(x) or x.dtype.is_float for x in values)


class Aligned(Candidate):
    def __init__(self, a: Side, b: Side, runtime: Runtime | None = None) -> None:
        """`runtime` is another than B's usual one."""
        self._other = b.reference.on(runtime) if runtime else b.reference
        super().__init__(self._other.runtime, a.reference)
        self._a, self._b = a, b
        self.inputs = matched(*({k: x.tensor_type for k, x in s.inputs.items()} for s in (a, b)))
        self.outputs: list[Match] = []
        """By the shapes that they have in the first call."""
        for label, side, taken in (("A", a, 0), ("B", b, 1)):
            if extra := [x for x in side.inputs if all(x != m[taken] for m in self.inputs)]:
                hint = "fix it with --constant NAME=VALUE"
                raise error("bad-input", f"only {label} has the input {listed(extra)}", hint=hint)
        self._ends = {m.a: (a.inputs[m.a], b.inputs[m.b]) for m in self.inputs}
        self.common = {m.a: Value(self._common_type(m), None, 0) for m in self.inputs}
        """What both take. If either is quantized, so is this."""

    def _common_type(self, match: Match) -> TensorType:
        x, y = self._ends[match.a]
        first, second = x.tensor_type, y.tensor_type
        if not first.admits(second.shape):
            message = (
                f"A's input '{match.a}' has shape {shape_text(first.erased.shape)}, "
                f"and B's '{match.b}' has {shape_text(second.erased.shape)}"
            )
            raise error("bad-input", message, hint="no input suits both")
        narrower = second if x.dtype.is_float and quantization_of(y) else first
        return narrower.with_shape(first.refined(first.with_shape(second.shape)).shape)

    def for_b(self, feed: Feed) -> Feed:
        found = {}
        for name, other, _ in self.inputs:
            x, y = self._ends[name]
            array = as_real(feed[name], x) if _are_real(x, y) else feed[name]
            found[other] = as_feed(other, as_stored(np.asarray(array), y), y.tensor_type)
        return found

    def run(self, calls: Calls, seconds: float) -> Results:
        return self._other.run([(self._b.key, self.for_b(x)) for _, x in calls], seconds)

    def noise(self, calls: Sequence[Call]) -> Noise | None:
        if not (session := self._other.session):
            return None
        return Noise(
            session, [x._replace(signature=self._b.key, feed=self.for_b(x.feed)) for x in calls]
        )

    def pairs(self, key: str, found: Feed, expected: Feed) -> dict[str, tuple[Array, Array]]:
        shapes = ({name: _type_of(x) for name, x in side.items()} for side in (expected, found))
        self.outputs, pairs = self.outputs or matched(*shapes), {}
        for name, other, _ in self.outputs:
            x, y, pair = (
                self._a.outputs[name],
                self._b.outputs[other],
                (found[other], expected[name]),
            )
            real = (as_real(pair[0], y), as_real(pair[1], x)) if _are_real(x, y) else pair
            pairs[name] = alike(*real)
        return pairs

    def takes(self, given: Mapping[str, Any]) -> bool:
        return self._renamed(given).keys() == self.common.keys()

    def given(self, given: Mapping[str, Any]) -> Feed:
        """As A takes it. Integers for a quantized input are its stored values."""
        feed, inputs = self._renamed(given), dict(self.common)
        for name, ends in self._ends.items():
            if stored := next(filter(quantization_of, ends), None) if _are_real(*ends) else None:
                real = types.f32 if quantization_of(ends[0]) else ends[0].dtype
                inputs[name] = Value(TensorType(inputs[name].tensor_type.shape, real), None, 0)
                if getattr(feed.get(name), "dtype", None) == stored.dtype.numpy:
                    feed[name] = as_real(feed[name], stored)
        return {k: as_stored(x, self._ends[k][0]) for k, x in as_feeds(feed, inputs).items()}

    def _renamed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        fixed = {*self._a.model.constants, *self._b.model.constants} - set(self.common)
        feed = {name: array for name, array in given.items() if name not in fixed}
        if list(feed) == [UNNAMED] and len(self.common) == 1:
            return dict.fromkeys(self.common, feed[UNNAMED])
        if feed.keys() != self.common.keys() and feed.keys() == self._b.inputs.keys():
            return {m.a: feed[m.b] for m in self.inputs}
        return feed


def _type_of(array: Array) -> TensorType:
    dtype = array.dtype if array.dtype.kind != "S" else array.astype(object).dtype
    return TensorType(array.shape, ScalarType.of(dtype))
