"""How far one tensor is from another."""

from __future__ import annotations

import math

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


def count_differing(found: Array, expected: Array, tolerance: float) -> int:
    """Between shapes that differ, as a search gives them, it is the elements gained or lost."""
    if found.shape != expected.shape:
        return abs(found.size - expected.size)
    if is_exact_kind(expected):
        return int(np.count_nonzero(found != expected))
    margin = tolerance * float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return int(np.count_nonzero(~np.isclose(found, expected, 0, margin, equal_nan=True)))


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
