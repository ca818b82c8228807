"""Stops a harsh call whose result is undefined, or lies beyond what runtimes promise.

A difference on such a call would say nothing about the conversion.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tflower.analysis.input_ranges import CLIPS, COMPARISONS, SEARCHES
from tflower.analysis.input_roles import KEEP_VALUES
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.dims import Dim, Shape, product
from tflower.ir.types import Array
from tflower.ops.core.inference import result_shapes
from tflower.ops.core.registry import ELEMENT_WISE, NESTED_KERNELS
from tflower.ops.core.semantics import kernel
from tflower.ops.core.windows import is_channels_first


def _named(names: str) -> set[str]:
    return {f"tf.{name}" for name in names.split()}


TESTS = _named("IsFinite IsInf IsNan")
_MAY_WRAP = _named("""Abs Add AddN AddV2 BatchMatMulV2 BatchMatMulV3 Cumprod Cumsum MatMul Mean Mul
    Neg Pow Prod SegmentProd SegmentSum Square SquaredDifference Sub Sum UnsortedSegmentProd
    UnsortedSegmentSum""")
_POLES = _named("Atanh Div Inv Log Log1p Max Min Pow RealDiv Reciprocal Rsqrt Xdivy Xlog1py Xlogy")
_STRICT = _named("""ConcatV2 Conv2D DepthwiseConv2dNative ExpandDims Fill GatherV2 MatMul Max Mean
    Pack Pad Prod Range Reshape Split StridedSlice Sum Transpose""")
"""Common ops whose evaluations reject every clash of shapes, so that no rule need be asked."""
_RANGES = dict.fromkeys(
    _named("""FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantizeV2
    QuantizeAndDequantizeV3 QuantizeAndDequantizeV4"""), 1,
) | dict.fromkeys(
    _named("FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient"), 2
)  # fmt: skip
"""The position of the operand that starts a range. The next ends it."""
_MAY_GROUP = _named("Conv2D Conv3D")
_PERIODIC = _named("Cos Sin Tan")
_CARRY = {*KEEP_VALUES, *TESTS} | _named("""IdentityN LogSoftmax Mean Rank Select Shape ShapeN Size
    Softmax StopGradient Sum ZerosLike""")
_ORDER = {*COMPARISONS, *CLIPS} | _named("Max Min Relu Sign")
"""They take an infinity, but differ between runtimes on NaN."""
_NEED_ELEMENTS = re.compile("Conv|Pool|FFT|Resize|Depth|Dilation|Patches|Combined|LRN")
"""The ops that need pixels, channels, a signal or a class."""
_MOST_AXES_OF_EMPTY = 5
_LARGEST_RUNNING_SUM = 1e3
_LARGEST_ANGLE, _LARGEST_FLOAT, _SMALLEST_FLOAT = 1e5, 1e37, 1e-36


class Vetting:
    """Its methods raise ValueError, as a guard does."""

    def __init__(self, keeps_infinity: bool, has_tests: bool, makes_up_sizes: bool) -> None:
        self._keeps_infinity, self._has_tests = keeps_infinity, has_tests
        self._makes_up_sizes = makes_up_sizes
        self._wrapping: set[Op] = set()
        """The ops that overflow on usual values too, as those of a hash are meant to."""
        self._grouped: set[Op] = set()
        """The convolutions that have groups at the usual sizes too."""
        self._fitting: set[tuple[Any, ...]] = set()
        """Each op with the shapes of operands that its shape rule has taken."""
        self._reshaped: dict[Op, set[tuple[Shape, Shape]]] = {}
        """The shapes that each reshape has taken and given, when there were elements."""
        self.making_up: dict[Op, None] = {}
        """The reshapes that have stopped a call, for making up a size."""
        self.start(is_harsh=False)

    def start(self, is_harsh: bool) -> None:
        self._is_harsh, self._has_extremes = is_harsh, False

    def check(self, op: Op, operands: Sequence[Any], results: Sequence[Any]) -> None:
        if not results or not isinstance(result := results[0], np.ndarray):
            if self._has_extremes and not all(map(_is_finite, operands)):
                raise ValueError("an infinity or NaN would be kept")
            return
        if result.dtype.kind in "iu" and op not in self._wrapping and _wraps(op, operands, result):
            if self._is_harsh:
                raise ValueError("an integer overflows")
            self._wrapping.add(op)
        if self._makes_up_sizes:
            self._check_sizes(op, operands, result)
        self._check_domain(op, operands)
        if op.name == "tf.Reshape":
            self._check_reshape(op, operands, result)
        if op.name in _MAY_GROUP and op not in self._grouped and _has_groups(op, operands):
            if self._is_harsh:
                raise ValueError("a made-up number of channels gives a convolution groups")
            self._grouped.add(op)
        if self._is_harsh and not (op.regions or op.name in NESTED_KERNELS):
            arrays = [x for x in operands if isinstance(x, np.ndarray)]
            if not result.size or not all(x.size for x in arrays):
                _check_empty(op, [*arrays, result])
            self._check_floats(op, arrays, result)

    def check_outputs(self, outputs: Sequence[Array]) -> None:
        if not self._keeps_infinity and not all(map(_is_finite, outputs)):
            raise ValueError("an output is not finite")

    def _check_domain(self, op: Op, operands: Sequence[Any]) -> None:
        """What these ops require of their operands, but do not check."""
        if op.name == "tf.Mfcc" and (operands[0] < 0).any():
            raise ValueError("a spectrogram has no negative values")
        if op.name in _RANGES and op.attrs.get("range_given", True):
            low, high = operands[_RANGES[op.name] :][:2]
            if (low >= high if self._is_harsh else low > high).any():
                raise ValueError("the range does not end after it starts")
        elif op.name in SEARCHES and op.operands[0].constant is None:
            if (operands[0][..., 1:] < operands[0][..., :-1]).any():
                raise ValueError("what is searched is not sorted")
        elif "RandomGamma" in op.name and (operands[-1] <= 0).any():
            raise ValueError("a distribution's shape is not positive")
        elif "StatelessRandomGamma" in op.name:
            sizes = operands[-1].shape
            if sizes and tuple(operands[0][-len(sizes) :]) != sizes:
                raise ValueError("the sizes fit only because nothing is drawn")

    def _check_reshape(self, op: Op, operands: Sequence[Array], result: Array) -> None:
        """Beside a zero, TensorFlow finds a -1 as if the empty axes of the two sides cancelled.

        The file may keep the size that it has with elements, which differs unless they do.
        """
        seen, shapes = self._reshaped.setdefault(op, set()), (operands[0].shape, result.shape)
        if result.size:
            seen.add(shapes)
        elif self._is_harsh and guesses_size(op, operands):
            counts = (map(_count_where_empty, full, shapes) for full in seen)
            if not seen or any(before != after for before, after in counts):
                self.making_up[op] = None
                raise ValueError("TensorFlow makes up the size that -1 stands for")

    def _check_sizes(self, op: Op, operands: Sequence[Any], result: Array) -> None:
        """An evaluation may broadcast, or ignore, what TensorFlow would reject."""
        if not result.size and _is_window_too_large(op, operands):
            raise ValueError("the input is smaller than the window")
        may_clash = len(operands) > 1 or op.name == "tf.Einsum"
        if may_clash and op.name not in ELEMENT_WISE and op.name not in _STRICT:
            key = op, *(getattr(x, "shape", None) for x in operands)
            if key not in self._fitting:
                result_shapes(op, operands, strict=True)
                self._fitting.add(key)

    def _check_floats(self, op: Op, operands: Sequence[Array], result: Array) -> None:
        name, floats = op.name, [x for x in operands if _is_float(x)]
        if not floats:
            if name == "tf.Cast" and not _is_finite(result):
                raise ValueError("a float overflows")
            return
        if name in _PERIODIC and floats[0].itemsize < 8 and _largest(floats[0]) > _LARGEST_ANGLE:
            raise ValueError("an angle has no digits left")
        if name == "tf.LRN":
            term = attribute(op, "alpha") * _largest(floats[0]) ** 2
            if term > _LARGEST_RUNNING_SUM * attribute(op, "bias"):
                raise ValueError("LiteRT's running sum would lose the bias")
        if name in _POLES or name in COMPARISONS:
            for x in floats:
                if ((x != 0) & (np.abs(x) < _SMALLEST_FLOAT)).any():
                    raise ValueError("a number is so small that it may count as zero")
        if self._has_extremes and name not in _CARRY and not all(map(_is_finite, floats)):
            is_lost = name in _ORDER and any(np.isnan(x).any() for x in floats)
            if is_lost or not (name in _ORDER or name in ELEMENT_WISE):
                raise ValueError("runtimes differ on this infinity or NaN")
        if not _is_float(result) or _largest(result) < _LARGEST_FLOAT:
            return
        self._has_extremes = True
        if any(not _largest(x) < _LARGEST_FLOAT for x in floats):
            return
        # It is this op that left the ordinary range.
        if name not in _POLES and (np.abs(result) >= _LARGEST_FLOAT).any():
            raise ValueError("a float overflows")
        is_kept = self._keeps_infinity and floats[-1].size != 1
        if result.dtype.kind == "c" or not (self._has_tests or is_kept):
            raise ValueError("the model is not meant for this pole")


def guesses_size(op: Op, operands: Sequence[Any]) -> bool:
    """Whether it is a reshape that any size in the place of its -1 would satisfy."""
    return op.name == "tf.Reshape" and {0, -1} <= set(operands[1].flat)


def _count_where_empty(full: Shape, empty: Shape) -> Dim:
    return product(size for size, other in zip(full, empty, strict=False) if other == 0)


def _is_window_too_large(op: Op, operands: Sequence[Array]) -> bool:
    """For an op whose result is empty. A dilated convolution ends in BatchToSpaceND."""
    if op.name == "tf.BatchToSpaceND":
        return bool(operands[0].size)
    return op.attrs.get("padding") in ("VALID", "EXPLICIT") and all(x.size for x in operands)


def _has_groups(op: Op, operands: Sequence[Array]) -> bool:
    channels: int = operands[0].shape[1 if is_channels_first(op) else -1]
    return channels != int(operands[1].shape[-2])


def _is_float(x: Any) -> bool:
    return isinstance(x, np.ndarray) and (x.dtype.kind in "fc" or x.dtype.name == "bfloat16")


def _is_finite(x: Any) -> bool:
    return not _is_float(x) or bool(np.isfinite(x).all())


def _largest(x: Array) -> float:
    """NaN if there is one."""
    x = np.abs(x) if x.dtype.kind == "c" else x
    return float(np.maximum(x.max(initial=0), -x.min(initial=0)))


def _wraps(op: Op, operands: Sequence[Any], result: Array) -> bool:
    """Whether an integer result is other than the mathematical one."""
    limits = np.iinfo(result.dtype)
    if op.name in ("tf.LeftShift", "tf.RightShift"):
        return bool(((operands[1] < 0) | (operands[1] >= limits.bits)).any())
    if op.name == "tf.Cast" and operands[0].dtype.kind not in "bc":
        exact = np.trunc(operands[0].astype(np.float64))
    elif op.name == "tf.EuclideanNorm":
        exact = _in_float64(op, operands) ** 2
    elif op.name in _MAY_WRAP:
        exact = _in_float64(op, operands)
    else:
        return False
    return not ((exact >= limits.min) & (exact < limits.max + 1.0)).all()


def _in_float64(op: Op, operands: Sequence[Any]) -> Array:
    count = len(operands) if op.name in ELEMENT_WISE or "MatMul" in op.name else 1
    wide = [x.astype(np.float64) if i < count else x for i, x in enumerate(operands)]
    # An integer mean is a sum first.
    twin = Op(
        "tf.Sum" if op.name == "tf.Mean" else op.name, (), [types.TensorType(None, types.f64)]
    )
    twin.attrs = op.attrs
    run = kernel(twin)
    assert run is not None
    return np.asarray(run(*wide)[0])


def _batch_sizes(a: Array, b: Array) -> Iterator[tuple[int, int]]:
    return zip(reversed(a.shape[:-2]), reversed(b.shape[:-2]), strict=False)


def _axes_of_signal(op: Op) -> int:
    return {"FFT": 1, "T2D": 2, "T3D": 3}.get(op.name[-3:], 0)


def _check_empty(op: Op, arrays: Sequence[Array]) -> None:
    if op.name == "tf.RaggedTensorFromVariant" and not arrays[0].size:
        raise ValueError("TensorFlow forgets the inner sizes of no rows")
    needs_elements = _NEED_ELEMENTS.search(op.name)
    for x in arrays:
        is_hollow = 0 in x.shape[1:] or (not x.size and x.ndim == _axes_of_signal(op))
        if (needs_elements and is_hollow) or (not x.size and x.ndim > _MOST_AXES_OF_EMPTY):
            raise ValueError("runtimes do not take this empty tensor")
    if op.name == "tf.Reshape":
        less, more = sorted(math.prod(filter(None, x.shape)) for x in (arrays[0], arrays[-1]))
        if more % less:
            raise ValueError("the sizes fit only because the tensor is empty")
    if "BatchMatMul" in op.name and {(0, 1), (1, 0)} & set(_batch_sizes(*arrays[:2])):
        raise ValueError("runtimes do not broadcast one matrix to none")
    is_of_nothing = op.name in ("tf.Max", "tf.Min") and arrays[-1].size and not arrays[0].size
    if is_of_nothing and op.operands[1].constant is None:
        raise ValueError("runtimes differ on the extreme of nothing")
