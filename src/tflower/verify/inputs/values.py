"""The values of generated inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from tflower.analysis.decisions import Decisions, decisions_in
from tflower.analysis.input_ranges import Usage, usages_in
from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects.tf_saved_model import named_inputs, signature_key
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array

Shape: TypeAlias = tuple[int, ...]
FLOAT_RANGES = [(-1.0, 1.0), (0.05, 0.95), (1.5, 4.0)]
"""Tried in turn, for a model that takes roots or logarithms of its inputs, or asserts a range."""
USUAL, MIXED, THRESHOLDS = "usual", "mixed rows", "thresholds"
_UNIX_SECONDS = 1_700_000_000
_MOST_ENCODED = 16
_ODD_STRINGS = [b"", b" ", b"a", b"Two  Words ", b"a,b c.d", b"12", b"-3.5", b"x" * 40]


class Reading(NamedTuple):
    """What the simplified graph of one signature says about its inputs. It holds no IR."""

    usages: Mapping[str, Usage] = {}
    control: Decisions = Decisions([], [], [], writes_state=False)


Usages: TypeAlias = Mapping[str, Reading]
"""By signature."""


def input_usages(module: Op) -> Usages:
    """`module` must be simplified: shapes are known, and no call hides a consumer."""
    functions = entry_functions(module)
    return {signature_key(f): Reading(_usages(f), decisions_in(f)) for f in functions}


def _usages(function: Op) -> dict[str, Usage]:
    usages = usages_in(function)
    for name, x in named_inputs(function).items():
        if x.dtype is types.string:
            from tflower.verify.inputs.encoded import maker_for

            usages[name] = usages[name]._replace(encoded=maker_for(x, usages[name].marks))
    return usages


def usual(
    x: Value, shape: Shape, usage: Usage, floats: tuple[float, float], random: Generator
) -> Array:
    dtype, attempt = x.dtype, FLOAT_RANGES.index(floats)
    values: Array
    if quantization_of(x):
        limits = np.iinfo(dtype.numpy)
        values = random.integers(limits.min, limits.max, shape)
    elif usage.encoded:
        count = min(math.prod(shape), _MOST_ENCODED)
        made = np.array([usage.encoded(random, attempt) for _ in range(count)], object)
        return np.resize(made, shape)
    elif dtype is types.string:
        # Words, then numbers, then nothing, which is also a valid serialized proto.
        words = [[b"word%d" % n, b"%d" % n, b""][attempt] for n in range(4)]
        return _strings([*words, *(() if attempt else usage.marks)], shape, random)
    elif dtype is types.ui8:
        values = random.integers(0, 256, shape)
    elif dtype is types.i1 or (dtype.is_integer and usage.is_cast_to_float):
        # Mostly ones, as in a real mask.
        values = random.random(shape) < (1 if attempt else 0.75)
    elif dtype.is_integer:
        ends = (1, 1 + math.ceil(floats[1])) if attempt else (0, 10)
        values = random.integers(*ends, shape)
    else:
        values = random.uniform(*floats, shape)
        values = values + 1j * random.uniform(*floats, shape) if dtype.is_complex else values
    return np.asarray(values).astype(dtype.numpy)


def harsh(kind: str, x: Value, shape: Shape, usage: Usage, random: Generator) -> Array:
    dtype, draw = x.dtype, _Draw(x.dtype, shape, usage, random)
    if usage.encoded and kind != "zeros":
        return usual(x, shape, usage, FLOAT_RANGES[0], random)
    if dtype is types.string:
        return _strings([b""] if kind == "zeros" else [*_ODD_STRINGS, *usage.marks], shape, random)
    if dtype is types.i1:
        return np.asarray(
            draw.masks() if kind not in _LEVELS else np.full(shape, _LEVELS[kind]), bool
        )
    values = KINDS[kind](draw)
    return fit(values + 1j * KINDS[kind](draw) if dtype.is_complex else values, dtype.numpy)


def fit(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """The nearest values of a type, or their magnitudes if it has no sign."""
    values = np.asarray(values)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype.name)
        values = np.abs(values) if dtype.kind == "u" else values
        values = np.clip(np.rint(values), max(limits.min + 1, -(2**62)), min(limits.max, 2**62))
    elif dtype == np.float16:
        values = np.clip(values, -6e4, 6e4)
    return np.asarray(values).astype(dtype)


def _strings(words: list[bytes], shape: Shape, random: Generator) -> Array:
    chosen = random.integers(0, len(words), math.prod(shape))
    return np.array(words, object)[chosen].reshape(shape)


class _Draw(NamedTuple):
    """Each kind gives float64, which is then fitted to the type."""

    dtype: types.ScalarType
    shape: Shape
    usage: Usage
    random: Generator

    def _among(self, numbers: list[float]) -> Array:
        return np.asarray(self.random.choice(np.array(numbers, float), self.shape))

    def _uniform(self, low: float, high: float) -> Array:
        return np.asarray(self.random.uniform(low, high, self.shape))

    def pixels(self) -> Array:
        return np.floor(self._uniform(0, 256))

    def logits(self) -> Array:
        return np.asarray(self.random.normal(0, 30, self.shape))

    def ties(self) -> Array:
        """Few values, so that even the largest is repeated."""
        if self.dtype.is_integer:
            return self._among([-3, -2, -1, 0, 0, 1, 2, 3, 3])
        return self._among([-2.5, -1, -0.5, 0, 0, 0, 0.5, 1, 1.5, 2.5, 2.5])

    def negative(self) -> Array:
        return -self._uniform(1, 20) if self.dtype.is_integer else -self._uniform(0.05, 2)

    def zeros(self) -> Array:
        return np.zeros(self.shape)

    def equal(self) -> Array:
        return np.full(self.shape, self.random.choice([1.0, 2.0, 3.0]))

    def tiny(self) -> Array:
        return self._uniform(-1, 1) * (1 if self.dtype.is_integer else 1e-3)

    def large(self) -> Array:
        """Beyond the digits of float32, where the type has more."""
        if self.dtype is types.f64:
            return _UNIX_SECONDS + self._uniform(0, 500)
        if self.dtype in (types.i64, types.ui64):
            return 1000 * _UNIX_SECONDS + self._uniform(0, 500_000)
        if self.dtype.is_integer:
            return np.asarray(np.copysign(self._uniform(2**24, 2**25), self._uniform(-1, 2)))
        return self._uniform(500, 5000)

    def wide(self) -> Array:
        digits = self._uniform(0 if self.dtype.is_integer else -2, 4.5)
        return np.asarray(np.copysign(10**digits, self._uniform(-1, 1)))

    def masks(self) -> Array:
        """Each row is on up to some length: the first for none of it, the last for all."""
        *rows, length = self.shape or (1,)
        lengths = self.random.integers(0, length + 1, math.prod(rows))
        if len(lengths) > 1:
            lengths[[0, -1]] = 0, length
        return (np.arange(length) < lengths[:, None]).reshape(self.shape).astype(float)

    def thresholds(self) -> Array:
        marks = [x for mark in (*self.usage.marks, *self.usage.rough_marks) for x in (mark, -mark)]
        steps = [1 if self.dtype.is_integer else abs(mark) / 64 or 1e-3 for mark in marks]
        near = [
            mark + step * side for mark, step in zip(marks, steps, strict=True) for side in (-1, 1)
        ]
        choices = [*self.usage.marks * 3, *near, *near[::4], *near[1::4], *(2 * x for x in marks)]
        return self._among(choices) if choices else self.ties()

    def mixed(self) -> Array:
        """A kind for each place on the first long axis, which is often independent of the rest."""
        axis = next((axis for axis, size in enumerate(self.shape) if size > 1), None)
        if axis is None:
            return self.logits()
        kinds = [_Draw.pixels, _Draw.ties, _Draw.logits, _Draw.zeros, _Draw.negative]
        kinds += [_Draw.thresholds, _Draw.equal]
        values = np.empty(self.shape)
        for first, kind in enumerate(kinds):
            part = np.moveaxis(values, axis, 0)[first :: len(kinds)]
            part[...] = kind(self._replace(shape=part.shape))
        return values


KINDS: dict[str, Callable[[_Draw], Array]] = {
    MIXED: _Draw.mixed,
    "halves and ties": _Draw.ties,
    "large": _Draw.large,
    THRESHOLDS: _Draw.thresholds,
    "0 to 255": _Draw.pixels,
    "negative": _Draw.negative,
    "masks": _Draw.masks,
    "large logits": _Draw.logits,
    "zeros": _Draw.zeros,
    "wide range": _Draw.wide,
    "all equal": _Draw.equal,
    "tiny": _Draw.tiny,
}
"""In the order in which a short budget is spent on them."""
_LEVELS = {"zeros": False, "negative": False, "all equal": True, "large": True}
