"""How far one tensor is from another."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.types import Array, QuantizedType, TensorType

TOLERANCE = 1e-3
_HALF_TOLERANCES = {types.f16: 1e-2, types.bf16: 5e-2}
_QUANTIZED_TOLERANCE = 5e-2
_LOOSEST = 0.25
_QUANTIZING = ("tf.FakeQuant", "tf.Quantize")
_ONLY_STORE = ("tf.Identity", "tf.ReadVariableOp")
_LEAST_FLOOR = 20
"""Times the tolerance: the share of elements that are too small to be their own scale."""
_MOST_SAMPLED = 1 << 14
WEAKEST_MASK = -9e3
_MOST_FLIPS = 0.02
_BACKGROUND_FLOOR, _BACKGROUND_SPREAD = 0.5, 50
_SMALLEST_SCALE = 1e-30
"""Runtimes flush denormal numbers to zero."""


def require_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise error("bad-usage", f"the tolerance must be a number of at least 0, not {tolerance}")


def default_tolerance(source: Op) -> float:
    """Looser where the source itself rounds coarsely, since the two sides round differently."""
    tolerance = TOLERANCE
    for op in source.walk():
        if op.name.startswith(_QUANTIZING):
            two_steps = 2 / (2 ** op.attrs.get("num_bits", 8) - 1)
            tolerance = max(tolerance, _QUANTIZED_TOLERANCE, min(two_steps, _LOOSEST))
        elif op.name.startswith("tf.") and op.operands and op.name not in _ONLY_STORE:
            dtypes = (result.dtype for result in op.results)
            tolerance = max([tolerance, *(_HALF_TOLERANCES.get(dtype, 0) for dtype in dtypes)])
        elif op.name.startswith("tfl."):
            tolerance = max([tolerance, *map(_tolerance_in_file, (*op.operands, *op.results))])
    return tolerance


def quantizes(source: Op) -> bool:
    return any(op.name.startswith(_QUANTIZING) for op in source.walk())


def _tolerance_in_file(value: Value) -> float:
    element = value.type.element if isinstance(value.type, TensorType) else None
    if isinstance(element, QuantizedType):
        return _QUANTIZED_TOLERANCE
    return _HALF_TOLERANCES[types.f16] if element is types.f16 else 0


def is_exact_kind(array: Array) -> bool:
    return array.dtype.kind in "biuOSU"


def relative_error(found: Array, expected: Array) -> float:
    """The largest difference over the largest expected magnitude.

    Shapes, types, integers, strings, and the places of NaN and infinity must be equal: if they are
    not, the error is infinite.
    """
    if found.shape != expected.shape:
        return math.inf
    if expected.dtype.hasobject:
        return 0.0 if found.tolist() == expected.tolist() else math.inf
    if found.dtype != expected.dtype:
        return math.inf
    if is_exact_kind(expected):
        return 0.0 if np.array_equal(found, expected) else math.inf
    wide = np.result_type(expected.dtype, np.float32)
    found, expected = found.astype(wide, copy=False), expected.astype(wide, copy=False)
    if not (finite := np.isfinite(expected)).all():
        if not np.array_equal(found[~finite], expected[~finite], equal_nan=True):
            return math.inf
        found, expected = found[finite], expected[finite]
    with np.errstate(all="ignore"):
        difference = float(np.abs(found - expected).max(initial=0))
    return (
        math.inf
        if math.isnan(difference)
        else difference / float(np.abs(expected).max(initial=0) + _SMALLEST_SCALE)
    )


class Yardstick(NamedTuple):
    """Holds each element against its own magnitude, or a floor if that is greater.

    An element near zero may be what is left of large terms, so the floor is a low quantile of the
    tensor's magnitudes. Coarse arithmetic has coarse steps, so it rises with the tolerance.
    """

    tolerance: float
    quantile: float | None
    """None holds everything against the largest element, even if that is a mask's."""

    @staticmethod
    def of(tolerance: float, sources_own: float = TOLERANCE) -> Yardstick:
        return Yardstick(tolerance, min(1, _LEAST_FLOOR * max(tolerance, sources_own)))

    @property
    def broad(self) -> Yardstick:
        return self._replace(quantile=None)

    def accepts(self, found: Array, expected: Array, spares_nan: bool = False) -> bool:
        off = self.misfits(found, expected, spares_nan)
        return off is not None and not off.any()

    def misfits(self, found: Array, expected: Array, spares_nan: bool = False) -> Array | None:
        """Which elements are too far off. None if the shapes or the types differ."""
        is_same_type = found.dtype == expected.dtype or expected.dtype.hasobject
        if found.shape != expected.shape or not is_same_type:
            return None
        if is_exact_kind(expected):
            return np.asarray(found.astype(expected.dtype, copy=False) != expected)
        found = excepting_nan(found, expected) if spares_nan else found
        return np.asarray(self._errors(found, expected) > self.tolerance)

    def is_background(self, found: Array, expected: Array, off: Array) -> bool:
        """Whether the elements `off` have only the error that rounding left in the others too.

        In a deep model a few elements land near zero. Nudging would show the same, at great cost.
        """
        if expected.dtype.kind != "f" or off.mean() > _MOST_FLIPS:
            return False
        with np.errstate(all="ignore"):
            gaps = np.abs(found - expected)
        others = gaps[~off & np.isfinite(gaps)]
        usual = float(np.median(others)) if others.size else 0
        floor = self._replace(quantile=_BACKGROUND_FLOOR)._floor(expected)
        return bool(gaps[off].max() <= min(_BACKGROUND_SPREAD * usual, self.tolerance * floor))

    def describe(self, found: Array, expected: Array, off: Array | None) -> tuple[float, str]:
        """The error of the worst of the elements `off`, and the difference in words."""
        if off is None or not off.any() or is_exact_kind(expected):
            return relative_error(found, expected), describe_difference(found, expected)
        errors = np.where(off, self._errors(found, expected), 0)
        worst = np.unravel_index(errors.argmax(), errors.shape)
        place = f" at {list(map(int, worst))}" if errors.size > 1 else ""
        values = f"{found[worst].item():.6g}{place}, not {expected[worst].item():.6g}"
        if math.isinf(error := float(errors[worst])):
            return error, f"has NaN or infinity in other places: it has {values}"
        return error, f"is off by {error:.2g}: it has {values}"

    def _errors(self, found: Array, expected: Array) -> Array:
        wide = np.result_type(expected.dtype, np.float32)
        found, expected = found.astype(wide, copy=False), expected.astype(wide, copy=False)
        with np.errstate(all="ignore"):
            scale = np.maximum(np.abs(expected), self._floor(expected) + _SMALLEST_SCALE)
            errors = np.asarray(np.abs(found - expected) / scale)
        if (undefined := np.isnan(errors)).any():
            is_same = (found == expected) | (np.isnan(found) & np.isnan(expected))
            errors = np.where(undefined, np.where(is_same, 0, math.inf), errors)
        return errors

    def _floor(self, expected: Array) -> float:
        if self.quantile is not None and self.quantile < 1 and expected.size > _MOST_SAMPLED:
            places = np.random.default_rng(0).integers(0, expected.size, _MOST_SAMPLED)
            expected = expected.flat[places]
        values = expected[np.isfinite(expected) & (expected != 0)]
        if self.quantile is None:
            return float(np.abs(values).max(initial=0))
        # A masked logit is no measure of the others.
        if (unmasked := values[values.real > WEAKEST_MASK]).size:
            values = unmasked
        magnitudes = np.sort(np.abs(values))
        return float(magnitudes[int(self.quantile * (values.size - 1))]) if values.size else 0


def excepting_nan(found: Array, expected: Array) -> Array:
    """NaN wherever that is expected: on a made-up input, nothing is promised of those elements."""
    if found.shape != expected.shape or found.dtype != expected.dtype or is_exact_kind(expected):
        return found
    return np.where(np.isnan(expected), expected, found)


def are_few(count: int, among: int) -> bool:
    """Few enough to be near-ties. They are never all, unless there is only one."""
    return count <= max(among * _MOST_FLIPS, min(2, among / 2), 1)


def computes_on_integers(module: Op) -> bool:
    ops = (op for op in module.walk() if op.operands and op.name.startswith("tfl."))
    return any(_tolerance_in_file(x) == _QUANTIZED_TOLERANCE for op in ops for x in op.results)


def describe_difference(found: Array, expected: Array) -> str:
    if found.shape != expected.shape:
        return f"has shape {list(found.shape)}, not {list(expected.shape)}"
    if found.dtype != expected.dtype and not expected.dtype.hasobject:
        return f"is {found.dtype}, not {expected.dtype}"
    if is_exact_kind(expected):
        return f"differs in {np.count_nonzero(found != expected)} of {expected.size} elements"
    gap = relative_error(found, expected)
    return "has NaN or infinity in other places" if math.isinf(gap) else f"is off by {gap:.2g}"


def is_informative(result: Array) -> bool:
    """Agreement on nothing, or on NaN, shows nothing."""
    if not result.size or is_exact_kind(result):
        return bool(result.size)
    return bool(np.isfinite(result).any())


def is_telling(result: Array) -> bool:
    """Runtimes differ on what NaN does to a maximum or a ReLU, so generated inputs avoid it."""
    return is_informative(result) and (is_exact_kind(result) or not np.isnan(result).any())
