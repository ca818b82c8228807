"""Recognizes GELU, hard-swish and clamps, however their arithmetic is arranged."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tflower.backends.tflite.builder import FORMULAS, PREPARATIONS, TflBuilder
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome
from tflower.ir.types import Array

_DEEPEST = 6
_TOLERANCE = 1e-4
"""Models spell constants such as sqrt(2 / pi) to various lengths."""
_TANH_GELU = math.sqrt(2 / math.pi)
# For each gate g: f(x) = x * (g(p(x)) + shift) / 2, with the coefficients of p, lowest first.
_GELUS = {
    "tf.Erf": (1, [0, math.sqrt(0.5)]),
    "tf.Erfc": (0, [0, -math.sqrt(0.5)]),
    "tf.Tanh": (1, [0, _TANH_GELU, 0, 0.044715 * _TANH_GELU]),
}
_RANGES: dict[str, tuple[float, float]] = {
    "tf.Relu": (0, math.inf),
    "tf.Relu6": (0, 6),
    "tfl.relu_n1_to_1": (-1, 1),
}


def _number(value: Value) -> float | None:
    number = value.filled_with()
    return number if isinstance(number, float) and math.isfinite(number) else None


def _close(a: ArrayLike, b: ArrayLike) -> bool:
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=_TOLERANCE, atol=0)


def _affine_forms(value: Value) -> Iterator[tuple[Value, float, float]]:
    """Each (x, scale, shift) for which value = x * scale + shift, the value itself first."""
    scale, shift = 1.0, 0.0
    for _ in range(_DEEPEST):
        yield value, scale, shift
        op = value.producer("tf.Mul", "tf.RealDiv", "tf.AddV2", "tf.Sub", "tf.Neg")
        number = None if op is None else -1.0 if op.name == "tf.Neg" else _number(op.operands[1])
        if op is None or not number:
            return
        if op.name in ("tf.AddV2", "tf.Sub"):
            shift += scale * (number if op.name == "tf.AddV2" else -number)
        else:
            scale *= 1 / number if op.name == "tf.RealDiv" else number
        value = op.operands[0]


def _polynomial(value: Value, x: Value, depth: int = _DEEPEST) -> Array:
    """Its coefficients as a polynomial in x, lowest first. Raises Unknown if it is none."""
    if value is x or (number := _number(value)) is not None:
        return np.array([0.0, 1.0] if value is x else [number])
    op = value.producer(
        "tf.Mul", "tf.RealDiv", "tf.AddV2", "tf.Sub", "tf.Neg", "tf.Square", "tf.Pow"
    )
    if op is None or not depth:
        raise Unknown("")
    a, b = (_polynomial(operand, x, depth - 1) for operand in (op.operands[0], op.operands[-1]))
    match op.name:
        case "tf.Mul" | "tf.Square":
            return np.convolve(a, b)
        case "tf.AddV2" | "tf.Sub":
            return np.polyadd(a[::-1], b[::-1] * (1 if op.name == "tf.AddV2" else -1))[::-1]
        case "tf.Neg":
            return -a
        case "tf.RealDiv" if len(b) == 1 and b[0]:
            return a / float(b[0])
        case "tf.Pow" if b.tolist() == [3]:
            return np.convolve(np.convolve(a, a), a)
    raise Unknown("")


def _clamp(value: Value) -> tuple[Value, float, float]:
    """(x, low, high) for which value = min(max(x, low), high)."""
    low, high = -math.inf, math.inf
    while op := value.producer("tf.Maximum", "tf.Minimum", *_RANGES):
        if op.name in _RANGES:
            inner = _RANGES[op.name]
        elif (bound := _number(op.operands[1])) is not None:
            inner = (bound, math.inf) if op.name == "tf.Maximum" else (-math.inf, bound)
        else:
            break
        if inner[0] >= high or inner[1] <= low or op.operands[0].shape != value.shape:
            break
        value, low, high = op.operands[0], max(low, inner[0]), min(high, inner[1])
    return value, low, high


def _is_polynomial(value: Value, x: Value, coefficients: Sequence[float]) -> bool:
    try:
        return _close(_polynomial(value, x), coefficients)
    except Unknown:
        return False


def _scaled(tf: TflBuilder, x: Value, factor: float) -> Value:
    return x if _close(factor, 1) else tf.Mul(x, factor)


@PREPARATIONS.on("tf.Mul", commutative=True, priority=FORMULAS)
def gated_activation(tf: TflBuilder, op: Op, linear: Value, gated: Value) -> Outcome:
    """x times a gate of x, each side scaled by any constants."""
    if linear.constant is not None or gated.constant is not None:
        return NO_MATCH
    *_, (gate, scale, shift) = _affine_forms(gated)
    clamped, low, high = _clamp(gate)
    erf_like = gate.producer(*_GELUS)
    if erf_like is None and math.isinf(high - low):
        return NO_MATCH
    for x, factor, offset in _affine_forms(linear):
        if offset or x.shape != op.result.shape:
            break
        if erf_like:
            needed_shift, coefficients = _GELUS[erf_like.name]
            if _close(shift / scale, needed_shift) and _is_polynomial(
                erf_like.operands[0], x, coefficients
            ):
                gelu = tf.tfl("gelu", x, like=x, approximate=erf_like.name == "tf.Tanh")
                return _scaled(tf, gelu, 2 * factor * scale)
        # The gate must rise from 0 at x = -3 to its top at x = 3.
        elif _close(-shift / scale, low) and _is_polynomial(
            clamped, x, [(high + low) / 2, (high - low) / 6]
        ):
            return _scaled(tf, tf.tfl("hard_swish", x, like=x), factor * scale * (high - low))
    return NearMiss("the gate is not that of GELU or hard-swish, for the other factor")


@PREPARATIONS.on("tf.Mul", "tf.RealDiv", priority=FORMULAS)
def finish_scaling(tf: TflBuilder, op: Op) -> Outcome:
    """A formula's last factor may come after the product that `gated_activation` matched."""
    if op.operands[0].producer("tf.Mul") is None:
        return NO_MATCH
    *_, (x, scale, shift) = _affine_forms(op.result)
    is_whole = x.producer("tfl.gelu", "tfl.hard_swish") and x.shape == op.result.shape
    return x if is_whole and not shift and _close(scale, 1) else NO_MATCH


@PREPARATIONS.on("tf.Maximum", "tf.Minimum", priority=FORMULAS)
def named_clamp(tf: TflBuilder, op: Op) -> Outcome:
    x, low, high = _clamp(op.result)
    if (low, high) == (-1, 1):
        return tf.tfl("relu_n1_to_1", x, like=x)
    if (low, high) == (0, 6):
        return tf.Relu6(x)
    return tf.Relu(x) if (low, high) == (0, math.inf) else NO_MATCH
