"""When a constant scale or shift may change places with the arithmetic around it.

Every rule that folds one into a layer asks here, and raises Unknown if it may not.
"""

from __future__ import annotations

import numpy as np

from tflower.ir.constants import SMALL
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array
from tflower.ops.builder import TfBuilder

_HUGE = 2.0**22
"""Adding this much leaves no fraction of a float32: it is there to round or to mask."""
_LARGE = 2.0**10
"""Adding this much and taking it away again rounds to a fixed point, by more than a tolerance."""
_SHIFTS = ("tf.AddV2", "tf.Sub", "tfl.add", "tfl.sub")
_FEW_WEIGHTS = 1 << 16


def _addend(op: Op) -> Value | None:
    constants = (x for x in op.operands if x.constant is not None and x.dtype.is_float)
    return next(constants, None) if op.name in _SHIFTS else None


def _reaches(addend: Value, magnitude: float) -> bool:
    return not (np.abs(addend.array()) < magnitude).all()


def _next_addends(shift: Op) -> list[Value]:
    return [addend for user in shift.result.users if (addend := _addend(user))]


def rounds(shift: Op) -> bool:
    """Whether the op adds a constant for the sake of the digits that the sum loses."""
    if (addend := _addend(shift)) is None:
        return False
    is_undone = any(_reaches(following, _LARGE) for following in _next_addends(shift))
    return _reaches(addend, _LARGE if is_undone else _HUGE)


def precedes_unlike_shift(shift: Op) -> bool:
    """Whether the next op adds a constant too, and one is too large for the two to be summed."""
    if (addend := _addend(shift)) is None or not (following := _next_addends(shift)):
        return False
    large = min(_LARGE, 2.0 ** (4 * addend.dtype.numpy.itemsize - 1))  # Halves round sooner.
    return any(_reaches(x, large) for x in (addend, *following))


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
    is_extreme = (sizes > 0) & (sizes < 1 / _HUGE)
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
    vanishes = (np.abs(scaled) < np.finfo(scale.dtype).tiny) & (np.abs(scale) < 1 / _HUGE)
    if (vanishes & (scaled != 0)).any() or np.isinf(scaled).any():
        raise Unknown("the scaled bias would leave the normal range of floats")
    return scaled
