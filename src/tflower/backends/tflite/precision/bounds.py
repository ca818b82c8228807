"""What holds of each tensor's elements, whatever the model's inputs are."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tflower.backends.tflite.precision.kinds import CHOOSERS, MOVERS, ROUNDERS
from tflower.backends.tflite.precision.retyping import dtype_of
from tflower.ir import types
from tflower.ir.constants import SMALL
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array, ScalarType
from tflower.ops.core.names import tf_ops
from tflower.ops.math.reduction import reduced_axes

DOUBLES = (types.f64, types.complex128)
_LARGEST = float(np.finfo(np.float64).max)
_LONGEST = 2**31 - 1
_SIZES = tf_ops("ArgMax ArgMin Rank Shape Size Where")


@dataclass(frozen=True)
class Bounds:
    """The limits are those of the finite elements."""

    low: float = -_LARGEST
    high: float = _LARGEST
    grain: float = 0
    """No element but zero is nearer to zero."""
    is_finite: bool = False
    is_whole: bool = False
    is_single: bool = False
    """Float32 holds every element exactly."""

    @property
    def most(self) -> float:
        return max(-self.low, self.high)

    @property
    def is_integer(self) -> bool:
        """Float64's arithmetic is that of the integers, as far as these go."""
        return self.is_whole and self.is_finite and self.most < 2**53

    @property
    def is_never_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def is_in_range(self) -> bool:
        """Rounding to float32 loses only the last digits."""
        return self.is_single or (self.grain > 2**-126 and self.most < 2**127)


class Bounder:
    """Bounds every value of a function, in one sweep. A loop's variables may hold anything."""

    def __init__(self, function: Op) -> None:
        self._known: dict[Value, Bounds] = {}
        for op in function.walk():
            if op.results and not op.info.constant:
                try:
                    found = self._of_result(op)
                except Unknown:
                    continue
                for x in op.results if found else ():
                    if found and dtype_of(x) is dtype_of(op.results[0]):
                        self._known[x] = _as_type(found, x.dtype)

    def __call__(self, x: Value) -> Bounds:
        if x not in self._known:
            constant = x.constant
            is_read = constant and (constant.size <= SMALL or x.dtype in DOUBLES)
            is_number = is_read and x.dtype.numpy.kind in "biufc"
            self._known[x] = _of_array(x.array()) if is_number else _of_type(dtype_of(x))
        return self._known[x]

    def _of_result(self, op: Op) -> Bounds | None:
        dtype = op.results[0].dtype
        if op.name in _SIZES:
            return Bounds(0, _LONGEST, 1, True, True)
        if op.name == "tf.Cast":
            return self(op.operands[0])
        if op.name in ("tf.Complex", "tf.Real", "tf.Imag", "tf.Conj"):
            return Bounds(is_single=all(self(x).is_single for x in op.operands))
        if not (dtype in DOUBLES or dtype.is_integer):
            return None
        operands = [self(x) for x in op.operands if dtype_of(x) is dtype]
        if op.name in ("tf.Max", "tf.Min") and not all(
            isinstance(size, int) and size for size in op.operands[0].shape
        ):
            # The extreme of no elements is the end of the type.
            return None if dtype.is_integer else replace(operands[0], is_finite=False)
        if op.name in MOVERS or op.name in CHOOSERS:
            return _chosen(op.name, operands)
        if dtype.is_complex or (dtype.is_integer and op.name not in _INTEGER_ARITHMETIC):
            return None
        if op.name in ("tf.Sum", "tf.Cumsum", "tf.Mean"):
            return _summed(operands[0], term_count(op), is_mean=op.name == "tf.Mean")
        return _RULES[op.name](*operands) if op.name in _RULES else None


def term_count(op: Op) -> int:
    """The most that a reduction adds up for one result."""
    x, axes = op.operands
    if not x.has_rank or axes.constant is None:
        return _LONGEST
    sizes = [x.shape[axis] for axis in reduced_axes(axes.array(), x.rank)]
    return min(math.prod(n if isinstance(n, int) else _LONGEST for n in sizes), _LONGEST)


def _of_type(dtype: ScalarType | None) -> Bounds:
    if dtype is types.i1:
        return Bounds(0, 1, 1, True, True, True)
    if dtype in (types.f16, types.bf16, types.f32, types.complex64):
        return Bounds(-(2.0**128), 2.0**128, 2**-149, is_single=True)
    if dtype is not None and dtype.is_integer and dtype.numpy.kind in "iu":
        limits = np.iinfo(dtype.numpy)
        return Bounds(limits.min, limits.max, 1, True, True, limits.max <= 2**24)
    return Bounds()


def _of_array(array: Array) -> Bounds:
    with np.errstate(all="ignore"):
        single = array.astype(np.complex64 if array.dtype.kind == "c" else np.float32)
    is_single = np.array_equal(single, array, equal_nan=True)
    if array.dtype.kind == "c" or not (finite := array[np.isfinite(array)].astype(float)).size:
        return Bounds(is_single=is_single)
    return Bounds(
        float(finite.min()),
        float(finite.max()),
        float(np.abs(finite[finite != 0]).min(initial=_LARGEST)),
        finite.size == array.size,
        bool(np.all(finite == np.floor(finite))),
        is_single,
    )


def _as_type(found: Bounds, dtype: ScalarType) -> Bounds:
    """What does not fit the type wraps or rounds, and then only the type says anything."""
    widest = _of_type(dtype)
    if dtype in DOUBLES:
        if not found.most < 2.0**1000:
            low = 0 if found.low >= 0 else -_LARGEST
            return replace(found, low=low, high=_LARGEST, is_finite=False)
    elif widest.is_whole:
        if not (found.is_finite and widest.low <= found.low and found.high <= widest.high):
            return widest
        found = found if found.is_whole else _rounded(found)
    elif not (found.is_single and dtype is types.f32):
        return widest
    return replace(found, is_single=found.is_single or (found.is_whole and found.most <= 2**24))


def _chosen(name: str, operands: Sequence[Bounds]) -> Bounds | None:
    if not operands:
        return None
    lows, highs = [x.low for x in operands], [x.high for x in operands]
    is_finite = all(x.is_finite for x in operands)
    low, high = min(0, *lows), max(0, *highs)
    if name in ("tf.Maximum", "tf.Relu") and is_finite:
        low = max(lows) if name == "tf.Maximum" else 0
    elif name == "tf.Reshape":
        low, high = min(lows), max(highs)
    return Bounds(
        low,
        high,
        min(x.grain for x in operands),
        is_finite,
        all(x.is_whole for x in operands),
        all(x.is_single for x in operands),
    )


def _negated(x: Bounds) -> Bounds:
    return replace(x, low=-x.high, high=-x.low)


def _added(a: Bounds, b: Bounds) -> Bounds:
    is_whole, may_cancel = a.is_whole and b.is_whole, min(a.low, b.low) < 0
    grain = 1 if is_whole else min(a.grain, b.grain) * (2**-53 if may_cancel else 1)
    return Bounds(a.low + b.low, a.high + b.high, grain, a.is_finite and b.is_finite, is_whole)


def _summed(x: Bounds, count: int, is_mean: bool = False) -> Bounds:
    total = _added(x, x)
    low, high = min(x.low, 0), max(x.high, 0)
    if is_mean:
        return Bounds(low, high, total.grain / max(count, 1))
    return replace(total, low=low * count, high=high * count)


def _multiplied(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    is_finite, is_whole = a.is_finite and b.is_finite, a.is_whole and b.is_whole
    return Bounds(min(corners), max(corners), a.grain * b.grain, is_finite, is_whole)


def _inverted(x: Bounds) -> Bounds:
    most = min(1 / x.grain, _LARGEST) if x.grain else _LARGEST
    is_finite = x.is_finite and x.is_never_zero
    return Bounds(0 if x.low >= 0 else -most, most, 1 / max(x.most, 2**-1000), is_finite)


def _divided(a: Bounds, b: Bounds) -> Bounds:
    """A little wider, as the product with a reciprocal rounds twice."""
    found = _multiplied(a, _inverted(b))
    return replace(found, low=found.low * (1 + 2**-50), high=found.high * (1 + 2**-50))


def _rounded(x: Bounds) -> Bounds:
    return Bounds(float(np.floor(x.low)), float(np.ceil(x.high)), 1, x.is_finite, True, x.is_single)


def _remainder(a: Bounds, b: Bounds) -> Bounds:
    is_finite = a.is_finite and b.is_finite and b.is_never_zero
    if not b.is_finite:
        return Bounds()
    low = 0 if b.low >= 0 else -b.most
    return replace(_added(a, _negated(b)), low=low, high=b.most, is_finite=is_finite)


def _root(x: Bounds) -> Bounds:
    return Bounds(0, math.sqrt(x.most), math.sqrt(x.grain), x.is_finite and x.low >= 0)


def _exponential(x: Bounds) -> Bounds:
    if x.most > 700:
        return Bounds(0)
    return Bounds(0, math.exp(x.high), math.exp(x.low), x.is_finite)


def _counted(start: Bounds, limit: Bounds, delta: Bounds) -> Bounds:
    low, high = min(start.low, limit.low), max(start.high, limit.high)
    return replace(_added(start, delta), low=low, high=high, is_finite=limit.is_finite)


_INTEGER_ARITHMETIC = tf_ops("Abs AddV2 FloorDiv FloorMod Mul Neg Range Square Sub Sum")
_RULES: dict[str, Callable[..., Bounds]] = {
    **dict.fromkeys(ROUNDERS, _rounded),
    "tf.Abs": lambda x: replace(x, low=0, high=x.most),
    "tf.AddV2": _added,
    "tf.Cos": lambda x: Bounds(-1, 1, 2**-70),
    "tf.DivNoNan": _divided,
    "tf.Exp": _exponential,
    "tf.FloorDiv": lambda a, b: _rounded(_divided(a, b)),
    "tf.FloorMod": _remainder,
    "tf.Log": lambda x: Bounds(-745, 710, 2**-54),
    "tf.Log1p": lambda x: Bounds(-37, 710, min(x.grain, 1) / 2),
    "tf.Mul": _multiplied,
    "tf.Neg": _negated,
    "tf.OnesLike": lambda x: Bounds(1, 1, 1, True, True),
    "tf.Range": _counted,
    "tf.RealDiv": _divided,
    "tf.Reciprocal": _inverted,
    "tf.Rsqrt": lambda x: _inverted(_root(x)),
    "tf.Sign": lambda x: Bounds(-1, 1, 1, x.is_finite, True),
    "tf.Sin": lambda x: Bounds(-1, 1, min(x.grain / 2, 2**-70)),
    "tf.Sqrt": _root,
    "tf.Square": lambda x: replace(_multiplied(x, x), low=0),
    "tf.Sub": lambda a, b: _added(a, _negated(b)),
    "tf.Tanh": lambda x: Bounds(-1, 1, min(x.grain, 1) / 2),
}
