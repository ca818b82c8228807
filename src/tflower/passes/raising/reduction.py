"""Means, softmax, average pooling, and the pieces of a normalization."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim, product
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.shapes import replaced
from tflower.ops.stablehlo.patterns import RAISINGS, match
from tflower.ops.stablehlo.sizes import arranged, dim_of

_REDUCTIONS = ("tf.Sum", "tf.Mean", "tf.Max", "tf.Min", "tf.Prod", "tf.All", "tf.Any")
_WIDENINGS = ({types.bf16, types.f32}, {types.f16, types.f32})
_POOLS = ("tf.AvgPool", "tf.AvgPool3D")


@RAISINGS.on("tf.Maximum", "tf.Minimum")
def drop_infinite_bound(tf: TfBuilder, op: Op) -> Outcome:
    x, bound = op.operands
    is_idle = bound.filled_with() == (-np.inf if op.name == "tf.Maximum" else np.inf)
    return x if is_idle and x.shape == op.result.shape else Skip("")


@RAISINGS.on(*RESHAPES)
def keep_reduced_axes(tf: TfBuilder, op: Op) -> Outcome:
    """Before: reshape(sum(%x, 1), [n, 1])
    After:  sum(%x, 1) {keep_dims}
    """
    source = _elements(op.result)
    reduction = source.producer(*_REDUCTIONS)
    if reduction is None or any(user.name not in RESHAPES for user in source.users):
        return Skip("")
    x, axes = reduction.operands
    kept = tuple(1 if axis in axes.ints() else size for axis, size in enumerate(x.shape))
    return tf.rebuild(reduction, x, axes, keep_dims=True) if kept == op.result.shape else Skip("")


def _count_in(divisor: Value) -> Dim | float | None:
    """A number, or an unknown size as a float."""
    if (cast := divisor.producer("tf.Cast")) and cast.operands[0].partial is not None:
        return None if divisor.rank else dim_of(cast.operands[0])
    number: float | None = divisor.filled_with()
    return number


@RAISINGS.on("tf.RealDiv")
def mean(tf: TfBuilder, op: Op) -> Outcome:
    total, divisor = op.operands
    summing = total.sole_producer("tf.Sum")
    if summing is None or total.shape != op.result.shape or not total.dtype.is_float:
        return Skip("")
    x, axes = summing.operands
    if _count_in(divisor) != product(x.shape[axis] for axis in axes.ints()):
        return Skip("")
    return tf.Mean(x, axes, **summing.pick("keep_dims"))


@RAISINGS.on("tf.RealDiv")
def average_pool(tf: TfBuilder, op: Op) -> Outcome:
    """A sum over windows is imported as their average times their size, and is often divided."""
    found = match(op.result, ("RealDiv", ("Mul", "x", "count"), "divisor"))
    if not found or found["x"].shape != op.result.shape:
        return Skip("")
    pooled = found["x"]
    while layout := pooled.producer("tf.Transpose", *RESHAPES):
        pooled = layout.operands[0]
    if not pooled.producer(*_POOLS):
        return Skip("")
    with np.errstate(all="ignore"):
        ratio = found["count"].array() / found["divisor"].array()
    return found["x"] if (ratio == 1).all() else tf.Mul(found["x"], ratio)


@RAISINGS.on("tf.Square")
def squared_difference(tf: TfBuilder, op: Op) -> Outcome:
    difference = op.operands[0].sole_producer("tf.Sub")
    is_real = op.result.dtype.is_float
    return tf.SquaredDifference(*difference.operands) if difference and is_real else Skip("")


def _uncast(x: Value) -> Value:
    """JAX sums halves in float32, and rounds the total."""
    source = cast.operands[0] if (cast := x.producer("tf.Cast")) else x
    return source if {x.dtype, source.dtype} in _WIDENINGS else x


def _elements(x: Value) -> Value:
    """What it is a reshape of."""
    while reshape := x.producer(*RESHAPES):
        x = reshape.operands[0]
    return x


def _axis_reduced(value: Value, name: str, x: Value) -> int | None:
    """The one axis on which x is reduced to this value, if that broadcasts back along it.

    Under `vmap`, the reduction may see x with other axes of size 1.
    """
    op = _elements(_uncast(_elements(value))).producer(name)
    if op is None or value.dtype is not x.dtype or op.result.dtype not in (x.dtype, types.f32):
        return None
    source, axes = op.operands[0], op.operands[1].ints()
    if _elements(x) not in (_elements(source), _elements(_uncast(source))) or len(axes) != 1:
        return None
    own, theirs = ([i for i, size in enumerate(y.shape) if size != 1] for y in (x, source))
    if axes[0] not in theirs or [x.shape[i] for i in own] != [source.shape[i] for i in theirs]:
        return None
    axis = own[theirs.index(axes[0])]
    is_aligned = [*[1] * (x.rank - value.rank), *value.shape] == list(replaced(x.shape, axis, 1))
    return axis if is_aligned else None


def _along(tf: TfBuilder, name: str, x: Value, peak: Value, powers: Value, total: Value) -> Outcome:
    axis = _axis_reduced(peak, "tf.Max", x)
    if axis is None or axis != _axis_reduced(total, "tf.Sum", powers):
        return Skip("")
    order = [*(other for other in range(x.rank) if other != axis), axis]
    [y] = tf.call(name, arranged(tf, x, range(x.rank), order))
    return arranged(tf, y, order, range(x.rank))


@RAISINGS.on("tf.RealDiv")
def softmax(tf: TfBuilder, op: Op) -> Outcome:
    powers, total = op.operands
    if found := match(powers, ("Exp", ("Sub", "x", "peak"))):
        return _along(tf, "Softmax", found["x"], found["peak"], powers, total)
    return Skip("")


@RAISINGS.on("tf.Sub")
def log_softmax(tf: TfBuilder, op: Op) -> Outcome:
    found = match(op.result, ("Sub", ("Sub", "x", "peak"), ("Log", ("Sum", "powers", "axes"))))
    if not found or match(found["powers"], ("Exp", "y")).get("y") is not op.operands[0]:
        return Skip("")
    total = match(op.operands[1], ("Log", "total"))["total"]
    return _along(tf, "LogSoftmax", found["x"], found["peak"], found["powers"], total)
