"""Tells rounding from faults, by running the source again as another runtime might round it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

from tflower.dialects.tf_saved_model import bound_inputs
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.types import Array
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.runtime import Feed
from tflower.verify.distance import WEAKEST_MASK, is_exact_kind
from tflower.verify.inputs.script import Call

FEWEST_RUNS, _MOST_RUNS = 12, 36
_NUDGE = 2.0**-18
"""32 steps of float32, which is about what a long sum or an approximated function loses."""
_GENTLE = 1 / 32
_BIASED_PAIR = 5
"""In these two runs all errors go one way, as those of a sigmoid that never quite reaches 1."""
_HALF_NUDGES = {"float16": 2.0**-9, "bfloat16": 2.0**-6}
"""By name, since bfloat16's library is slow to import."""
_MARGIN = 4
"""A few runs show only roughly how far an element can move."""
_MANY, _SCRAMBLED_SHARE = 100, 0.1
_LARGEST_NUDGED_WEIGHT = 4096
_FLOAT32 = np.finfo(np.float32)

_EXACT = re.compile(
    "Abs|Add|AddV2|Cast|Ceil|ClipByValue|Complex|Conj|Floor.*|Imag|Maximum|Minimum|Mod|Neg"
    "|NextAfter|Real|Relu6?(Grad)?|Rint|Round|SelectV2|Sign|Sub|Truncate.*"
)
"""The element-wise ops that every runtime rounds alike."""
_PRODUCTS = re.compile("Mul.*|Div.*|RealDiv|Square.*|Pow")
_LAYERS = re.compile("Conv(?!ert)|MatMul|Einsum|LSTM|GRU|FFT|Mfcc|Spectrogram|XlaCallModule|Dot")
_FORMULAS = re.compile(
    "Sum|Mean|Prod|Cum|AvgPool|Norm|Resize(?!Nearest)|Softmax|LRN|L2Loss|BiasAddGrad|Cross$"
    "|Matrix(Inv|Solve|Det|Tri)|Cholesky|Qr|Svd|Eig|Adjust|HSV|Projective|ScaleAnd|LinSpace"
    "|Scatter.*(Nd|Add|Sub)$|Quant|Detection|CTC|Suppression|Lu$|Solve|SquareRoot|Poisson|Binomial"
    "|Apply"
)
_WITH_ABSOLUTE_ERROR = re.compile("LogSoftmax|CrossEntropy|Logsumexp|Erfc|Igammac|Betainc")
_WITHOUT_CANCELLATION = re.compile("Softmax|Prod|prod|Quant|Detection|Suppression")
_SHARE_OF_LARGEST = 1 / 8
_BREAK_TIES = re.compile("Matrix(Inv|Det)|Solve|Cholesky|Lu$|BeamSearch")
_ROTATIONS = re.compile("Qr|Svd|Eig|SquareRoot|SolveLs")
"""These mix all of a matrix's entries, so even a zero is rounded, as the largest entry is. That
frees just the vectors that are arbitrary: those of repeated values, and of a lost rank."""
_POLES = re.compile("Div|Log|Rsqrt|Reciprocal|Inv|Pow|Atanh|gamma|Ndtri|Erfinv")
_ORDERING = re.compile("Max|Min|Relu|Clip|TopK|Sign$|Bucket|Bound|Nth|Quant|Suppression")
"""Runtimes differ on where NaN sorts."""
_TESTS = ("tf.IsFinite", "tf.IsInf", "tf.IsNan")


@cache
def _kind(name: str) -> Literal["exact", "product", "layer", "formula"]:
    plain = name.partition(".")[2]
    if _LAYERS.search(plain):
        return "layer"
    if name in ELEMENT_WISE and not _EXACT.fullmatch(plain):
        return "product" if _PRODUCTS.fullmatch(plain) else "formula"
    return "formula" if _FORMULAS.search(plain) else "exact"


class Noise:
    """The source's runs are made only when they are asked for, and are kept for the last call."""

    def __init__(self, source: Session, calls: Sequence[Call]) -> None:
        self._source, self._calls = source, calls
        self._has_state = any(map(bound_inputs, source.functions.values()))
        self._sessions: dict[int | None, tuple[Session, int]] = {}
        self._index, self._results = -1, list[Feed]()

    @cached_property
    def _tests_extremes(self) -> bool:
        return any(op.name in _TESTS for op in self._source.module.walk())

    def results(self, index: int) -> Iterator[Feed]:
        """Of one call, in one run after another. A run that fails gives no outputs."""
        if index != self._index:
            self._index, self._results = index, []
        for run in range(_MOST_RUNS):
            if run == len(self._results):
                self._results.append(self._run(run, index))
            yield self._results[run]

    def plain(self, index: int) -> Feed:
        """Of one call, with nothing nudged."""
        return self._run(None, index)

    def _run(self, run: int | None, index: int) -> Feed:
        """The errors of earlier calls add up in the model's state."""
        session, done = self._sessions.get(run, (self._source, index + 1))
        if done > index:
            session, done = self._source.fork({}), 0
        self._sessions[run], found = (session, index + 1), {}
        for call in self._calls[done if self._has_state else index : index + 1]:
            if call.signature not in session.functions:
                session.state = {}
                continue
            nudger = None if run is None else _Nudger(run, not call.is_given, self._tests_extremes)
            try:
                found = session.run(call.signature, call.feed, guard=nudger)
            except Error:
                found = {}
        return found


def explained(found: Array, expected: Array, plain: Array, nudged: Sequence[Array]) -> Array:
    """Which elements differ by no more than nudging moves them from the `plain` run's."""
    if is_exact_kind(expected):
        runs = np.stack([plain, *nudged])
        if expected.dtype.kind in "iu" and _is_scrambled(found, expected, plain, nudged[-1]):
            return np.ones(expected.shape, bool)
        kinds = np.sort(runs, axis=0)
        # An element that takes one value after another, as among many near-ties, could take any.
        # That cannot excuse a lone one, which is the whole output.
        roams = ((kinds[1:] != kinds[:-1]).sum(axis=0) > 1) & (expected.size > 1)
        return np.asarray(roams | ((runs == found).any(axis=0) & (runs == expected).any(axis=0)))
    wide = np.result_type(expected.dtype, np.float64)
    runs, plain = np.stack(nudged).astype(wide), plain.astype(wide)
    with np.errstate(all="ignore"):
        is_same = (runs == plain) | (np.isnan(runs) & np.isnan(plain))
        spread = np.where(is_same, 0, np.abs(runs - plain)).max(axis=0)
        gap = np.abs(found.astype(wide) - expected.astype(wide))
        return np.asarray(~np.isfinite(spread) | (gap <= _MARGIN * spread))


def _is_scrambled(found: Array, expected: Array, plain: Array, nudged: Array) -> bool:
    """Whether nudging changes a good part of many integers, and on average about as far."""
    if (nudged != plain).sum() < max(_MANY, _SCRAMBLED_SHARE * plain.size):
        return False
    gap, spread = (
        np.abs(a.astype(float) - b).mean() for a, b in ((found, expected), (nudged, plain))
    )
    return bool(gap <= _MARGIN * spread)


class _Nudger:
    """A guard that moves what each inexact op takes and gives.

    How far a number moves depends on that number, so ties stay ties. Only a layer may break them,
    since its kernel need not add in the same order at every place. Runs come in opposite pairs.
    """

    def __init__(self, run: int, is_generated: bool, tests_extremes: bool) -> None:
        self._random, self._sign = np.random.default_rng(run // 2), 1 - 2 * (run % 2)
        # Where a result is at an extreme, as a unit vector's can be, any large nudge lowers it.
        self._strength = _GENTLE if run // 2 % 3 == 2 else 1
        self._flushes = self._sign > 0
        """Only some runtimes take what is too small to tell for zero."""
        self._factor = np.uint32(self._random.integers(1 << 30, 1 << 31) * 2 + 1)
        self._is_biased = run // 2 == _BIASED_PAIR
        self._is_generated, self._tests_extremes = is_generated, tests_extremes

    def __call__(self, op: Op, operands: Any) -> Callable[[Any], None] | None:
        if op.regions:
            return None
        kind, before = _kind(op.name), list(filter(_is_inexact, operands))
        for index, (value, x) in enumerate(zip(op.operands, operands, strict=False)):
            if not _is_inexact(x):
                continue
            if self._is_generated and _ORDERING.search(op.name):
                x = operands[index] = self._replaced(x, np.isnan(x))
            if kind in ("layer", "formula") and (
                value.constant is None or x.size <= _LARGEST_NUDGED_WEIGHT
            ):
                operands[index] = self._operand(op, x)

        def change(results: Any) -> None:
            for index, y in enumerate(results if isinstance(results, list) else ()):
                if _is_inexact(y):
                    results[index] = self._result(op, y, before)
                elif op.name == "tf.Cast" and before and y.dtype.kind in "iu":
                    results[index] = self._cast(y, before[0])

        return change

    def _operand(self, op: Op, x: Array) -> Array:
        if not ((mixes := _ROTATIONS.search(op.name)) or _BREAK_TIES.search(op.name)):
            return self._moved(x, self._hashed(x))
        steps = self._sign * self._random.uniform(-1, 1, x.shape).astype(np.float32)
        if not mixes or x.ndim < 2:
            return self._moved(x, steps)
        largest = np.abs(x).max((-2, -1), keepdims=True, initial=0, where=np.isfinite(x))
        return np.asarray(x + largest * steps * (_NUDGE * self._strength), x.dtype)

    def _result(self, op: Op, y: Array, operands: Sequence[Array]) -> Array:
        kind, is_half = _kind(op.name), y.dtype.name in _HALF_NUDGES
        # Runtimes without half precision do not round to it at all.
        if kind != "exact" or (is_half and (op.name in ELEMENT_WISE or "BiasAdd" in op.name)):
            steps = self._hashed(y, *(x for x in operands if x.shape == y.shape))
            if kind == "layer":
                steps = self._sign * self._random.uniform(-1, 1, y.shape).astype(np.float32)
            elif kind == "product" and not is_half:
                steps = np.where(_bits(y) & 0xFF, steps, 0)  # A short product was not rounded.
            elif operands and y.size:
                steps = steps * max(1, (operands[0].size / y.size) ** 0.5 / 32)  # A long sum.
            if op.name == "tf.Sigmoid":  # The interpreter's vanishes sooner than LiteRT's.
                y = np.where(y == 0, np.exp(operands[0]), y)
            y = self._moved(y, steps, _floor(op, y))
        if self._is_generated and not self._tests_extremes and not np.isfinite(y).all():
            # Nothing is promised of NaN, of an overflow, or of infinity in a layer.
            overflows = not _POLES.search(op.name) and all(np.isfinite(x).all() for x in operands)
            is_lost = kind == "layer" or (overflows and bool(operands))
            y = self._replaced(y, ~np.isfinite(y) if is_lost else np.isnan(y))
        return y

    def _cast(self, y: Array, x: Array) -> Array:
        """A float that the integer type cannot hold may become anything."""
        limits = np.iinfo(y.dtype)
        fits = (x.real > limits.min - 1.0) & (x.real < limits.max + 1.0)
        anything = self._random.integers(limits.min, limits.max, dtype=y.dtype)
        return np.where(fits, y, anything) if self._is_generated else y

    def _replaced(self, x: Array, where: Array) -> Array:
        if not where.any():
            return x
        anything = self._sign * self._random.choice([-1e30, -1, 1, 1e30], x.shape)
        return np.where(where, anything.astype(x.dtype), x)

    def _hashed(self, *arrays: Array) -> Array:
        """From -1 to 1."""
        if self._is_biased:
            return np.full(arrays[0].shape, self._sign, np.float32)
        mixed = np.zeros(arrays[0].shape, np.uint32)
        # Numbers that differ only beyond float32's digits are no tie.
        rests = [x - x.astype(np.float32) for x in arrays if x.dtype == np.float64]
        for x in (*arrays, *rests):
            mixed = (mixed + _bits(x)) * self._factor
            mixed = (mixed ^ (mixed >> 15)) * self._factor
        return np.asarray(mixed).view(np.int32).astype(np.float32) * (self._sign * 2.0**-31)

    def _moved(self, x: Array, steps: Array, floor: float = 0) -> Array:
        wide = x.astype(np.result_type(x.dtype, np.float32), copy=False)
        nudge = _HALF_NUDGES.get(x.dtype.name, _NUDGE * self._strength)
        moved = wide + wide * (steps * nudge)
        if floor:
            moved += steps * (floor * nudge * (1 + 1j if x.dtype.kind == "c" else 1))
        if self._flushes and (not floor or self._strength == _GENTLE):
            moved = np.where(np.abs(wide) < max(floor * nudge, _FLOAT32.tiny), 0, moved)
        return np.where(np.isfinite(wide), moved, wide).astype(x.dtype, copy=False)


def _floor(op: Op, y: Array) -> float:
    """The magnitude that even a result of zero is rounded at, as what is left of a sum is."""
    if _WITH_ABSOLUTE_ERROR.search(op.name):
        return 1
    if op.name in ELEMENT_WISE or _WITHOUT_CANCELLATION.search(op.name) or y.dtype.itemsize < 4:
        return 0
    is_ordinary = np.isfinite(y) & (y.real > WEAKEST_MASK)
    return _SHARE_OF_LARGEST * float(np.abs(y).max(initial=0, where=is_ordinary))


def _is_inexact(x: Any) -> bool:
    return isinstance(x, np.ndarray) and not is_exact_kind(x)


def _bits(x: Array) -> Array:
    """Adding zero makes -0 and 0 one number."""
    return np.asarray((np.abs(x) if x.dtype.kind == "c" else x).astype(np.float32) + 0).view(
        np.uint32
    )
