"""When a constant scale or shift may change places with the arithmetic around it.

Every rule that folds one into a layer asks here, and raises Unknown if it may not.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from tflower.ir.constants import SMALL
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.core.builder import TfBuilder

_HUGE = 2.0**22
"""Adding this much leaves no fraction of a float32: it is there to round or to mask."""
_LARGE = 2.0**10
"""Adding this much and taking it away again rounds to a fixed point, by more than a tolerance."""
_LARGE_FOR_HALVES = 2.0**7
_SCALES = ("tf.Mul", "tf.RealDiv")
_REARRANGEMENTS = {
    *RESHAPES, "tf.Transpose", "tfl.expand_dims", "tfl.reshape", "tfl.squeeze", "tfl.transpose",
}  # fmt: skip
_SHIFTS = ("tf.AddV2", "tf.Sub", "tfl.add", "tfl.sub")
_FEW_WEIGHTS = 1 << 16


def _constant_of(op: Op, kind: Collection[str]) -> Value | None:
    constants = (x for x in op.operands if x.constant is not None and x.dtype.is_float)
    return next(constants, None) if op.name in kind else None


def _next_constants(op: Op, kind: Collection[str]) -> Iterator[Value]:
    """Those of the steps that follow it, perhaps after its result is rearranged."""
    pending = list(op.result.users)
    while pending:
        if (user := pending.pop()).name in _REARRANGEMENTS:
            pending += user.result.users
        elif constant := _constant_of(user, kind):
            yield constant


def _reaches(constant: Value, magnitude: float) -> bool:
    return not (np.abs(constant.array()) < magnitude).all()


def _is_extreme(scale: Array, magnitude: float = _HUGE) -> Array:
    sizes = np.abs(scale).astype(np.float64)
    extreme: Array = ~(sizes < magnitude) | ((sizes > 0) & (sizes < 1 / magnitude))
    return extreme


def rounds(shift: Op) -> bool:
    """Whether the op adds a constant for the sake of the digits that the sum loses."""
    if (addend := _constant_of(shift, _SHIFTS)) is None:
        return False
    is_undone = any(_reaches(x, _LARGE) for x in _next_constants(shift, _SHIFTS))
    return _reaches(addend, _LARGE if is_undone else _HUGE)


def must_stay_apart(op: Op) -> bool:
    """Whether a shift precedes a shift, or a scale a scale, and one constant cannot serve both."""
    kind = _SHIFTS if op.name in _SHIFTS else _SCALES
    if not (first := _constant_of(op, kind)) or not (following := [*_next_constants(op, kind)]):
        return False
    limit = _LARGE_FOR_HALVES if first.dtype.numpy.itemsize < 4 else None
    if kind is _SHIFTS:
        return any(_reaches(x, limit or _LARGE) for x in (first, *following))
    return any(_is_extreme(x.array(), limit or _HUGE).any() for x in (first, *following))


def require_movable(shift: Op) -> None:
    if rounds(shift):
        raise Unknown("the addend is too large for the order of operations to change")


def scaled_weights(tf: TfBuilder, weights: Value, scale: Array) -> Value:
    """`scale` has a number for each channel, on the axes where it broadcasts against the weights.

    Runtimes flush denormal numbers to zero, so a layer's largest weights must stay well inside the
    normal range. So must those of each channel whose scale is extreme. Any other channel that is
    left so small was dead already, as some are in most trained networks.
    """
    if weights.constant is None or (len(weights.uses) > 1 and weights.constant.size > SMALL):
        raise Unknown("the weights are computed, or a scaled copy would store them twice")
    sizes = np.abs(scale).astype(np.float64)
    if not (sizes < _HUGE).all():
        raise Unknown("the factor is so large that it might overflow the weights")
    is_extreme = _is_extreme(scale)
    is_ordinary = 1 / _LARGE < sizes.max(initial=0) < _LARGE and not is_extreme.any()
    if weights.constant.size <= _FEW_WEIGHTS or not is_ordinary:
        shape = (1,) * (weights.rank - scale.ndim) + scale.shape
        others = tuple(axis for axis, size in enumerate(shape) if size == 1)
        peaks = np.abs(weights.array()).max(others, keepdims=True, initial=0).reshape(scale.shape)
        with np.errstate(all="ignore"):
            products = peaks * sizes
        judged, limits = (
            np.append(products[is_extreme], products.max(initial=0)),
            np.finfo(scale.dtype),
        )
        if (judged > limits.max).any() or ((judged > 0) & (judged < limits.tiny * _HUGE)).any():
            raise Unknown("the scaled weights would leave the normal range of floats")
    return tf.Mul(weights, scale)


def scaled_bias(bias: Array, scale: Array) -> Array:
    """A bias that is tiny anyway may vanish, but no scale may make it so."""
    with np.errstate(all="ignore"):
        scaled: Array = bias * scale
    vanishes = (np.abs(scaled) < np.finfo(scale.dtype).tiny) & _is_extreme(scale)
    if (vanishes & (scaled != 0)).any() or np.isinf(scaled).any():
        raise Unknown("the scaled bias would leave the normal range of floats")
    return scaled
