"""Other ways to say a tfl op, for devices and runtimes that lack it or run it badly.

None is an improvement in itself: a device, a profile or the quantizer picks the ones that it needs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tflower.backends.tflite.builder import NO_ACTIVATION, Rule, TflBuilder
from tflower.backends.tflite.builtins import STEPS, quantization_of
from tflower.dialects import tfl
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Dim, product
from tflower.ir.rewrite import Outcome, RuleSet, Skip
from tflower.ir.types import QuantizedType, ScalarType, TensorType
from tflower.ops.core.builder import reshape_target
from tflower.ops.core.shapes import replaced

_IMAGE_AXES = 4
_MOST_COPIES = 64
_MOST_NEW_ELEMENTS = 1 << 24


class Rewrite(NamedTuple):
    roots: tuple[str, ...]
    rule: Rule
    only_float: bool
    rounds_otherwise: bool
    """On quantized tensors, it may change a result by a step."""

    def guarded(self, is_exact: bool) -> Rule:
        def rule(tf: TflBuilder, op: Op) -> Outcome:
            if self.only_float and any(x.dtype is not types.f32 for x in op.results):
                return Skip("it is not on float32")
            if is_exact and self.rounds_otherwise and quantization_of(op.operands[0]):
                return Skip("it would round differently")
            return self.rule(tf, op)

        return rule


REWRITES: dict[str, Rewrite] = {}
"""By the names that a device's description uses."""


def rewrite(
    *roots: str, only_float: bool = False, rounds_otherwise: bool = False
) -> Callable[[Rule], Rule]:
    def add(rule: Rule) -> Rule:
        names = tuple(f"tfl.{root}" for root in roots)
        entry = Rewrite(names, rule, only_float, rounds_otherwise)
        REWRITES[rule.__name__.replace("_", "-")] = entry
        return rule

    return add


def picked(names: Iterable[str], *, is_exact: bool = True) -> RuleSet[TflBuilder]:
    """`is_exact` leaves alone the quantized ops that would round differently."""
    rules: RuleSet[TflBuilder] = RuleSet()
    for entry in map(REWRITES.__getitem__, names):
        rules.on(*entry.roots)(entry.guarded(is_exact))
    return rules


def reads_special_tensor(op: Op) -> bool:
    """Only the op's own kernel knows how to read a sparse or blockwise tensor, or change state."""
    return any(x.producer(tfl.TENSOR) for x in op.operands)


def constant(
    tf: TflBuilder, value: ArrayLike, dtype: ScalarType = types.i32, name: str = tfl.CONST
) -> Value:
    made = Constant.of(value, dtype)
    return tf.create(name, (), [made.type], {"value": made}).result


def _shaped(x: Value, shape: Sequence[Dim]) -> TensorType:
    if isinstance(scheme := x.tensor_type.element, QuantizedType) and scheme.axis is not None:
        raise Unknown("its scales lie along an axis")
    return x.tensor_type.with_shape(shape)


def reshaped(tf: TflBuilder, x: Value, shape: Sequence[Dim]) -> Value:
    return tf.tfl("reshape", x, constant(tf, reshape_target(shape)), like=_shaped(x, shape))


def _as_image(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) >= _IMAGE_AXES:
        raise Unknown("it has four axes already")
    return (*[1] * (_IMAGE_AXES - len(shape)), *shape)


@rewrite("pack")
def pack_to_concatenation(tf: TflBuilder, op: Op) -> Outcome:
    """Joining along the axis after the new one gives the same elements in the same order."""
    parts, shape = op.operands, op.operands[0].shape
    axis = op.attrs["axis"] % (len(shape) + 1)
    packed = (*shape[:axis], len(parts), *shape[axis:])
    if axis == len(shape):
        shape = (*shape, 1)
        parts = [reshaped(tf, part, shape) for part in parts]
    like = _shaped(op.result, replaced(shape, axis, shape[axis] * len(parts)))
    joined = tf.tfl("concatenation", *parts, like=like, axis=int(axis), **NO_ACTIVATION)
    return reshaped(tf, joined, packed)


def _slices(tf: TflBuilder, x: Value, axis: int, shapes: Sequence[Sequence[Dim]]) -> list[Value]:
    pieces, start = [], 0
    for shape in shapes:
        if not isinstance(size := shape[axis], int):
            raise Unknown("the size of a piece is unknown")
        begin, sizes = replaced([0] * x.rank, axis, start), replaced([-1] * x.rank, axis, size)
        bounds = constant(tf, begin), constant(tf, sizes)
        pieces.append(tf.tfl("slice", x, *bounds, like=_shaped(x, shape)))
        start += size
    return pieces


@rewrite("split", "split_v")
def split_to_slices(tf: TflBuilder, op: Op) -> Outcome:
    x, axis = op.operands[::-1] if op.name == "tfl.split" else op.operands[::2]
    if len(op.results) == 1:
        return x
    shapes = [result.shape for result in op.results]
    if axis.constant is not None:
        return _slices(tf, x, axis.item() % x.rank, shapes)
    cut = [i for i, size in enumerate(x.static_shape) if size != op.results[0].static_shape[i]]
    return _slices(tf, x, cut[0], shapes) if cut else Skip("its axis is unknown")


@rewrite("unpack")
def unpack_to_slices(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    axis = op.attrs["axis"] % x.rank
    pieces = _slices(tf, x, axis, [replaced(x.shape, axis, 1)] * len(op.results))
    return [reshaped(tf, piece, replaced(x.shape, axis)) for piece in pieces]


@rewrite("expand_dims", "squeeze")
def ones_to_reshape(tf: TflBuilder, op: Op) -> Outcome:
    return reshaped(tf, op.operands[0], op.result.shape)


@rewrite("slice")
def slice_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    x, begin, size = op.operands
    whole, part = _as_image(x.static_shape), _as_image(op.result.static_shape)
    starts = tf.const([0] * (_IMAGE_AXES - x.rank) + begin.ints())
    sizes = tf.const(_as_image(size.ints()))
    piece = tf.tfl("slice", reshaped(tf, x, whole), starts, sizes, like=_shaped(op.result, part))
    return reshaped(tf, piece, op.result.shape)


@rewrite("concatenation")
def concatenation_to_4d(tf: TflBuilder, op: Op) -> Outcome:
    like = _shaped(op.result, _as_image(op.result.static_shape))
    parts = [reshaped(tf, part, _as_image(part.static_shape)) for part in op.operands]
    axis = op.attrs["axis"] % op.result.rank + _IMAGE_AXES - op.result.rank
    joined = tf.tfl("concatenation", *parts, like=like, axis=int(axis), **op.pick(ACTIVATION))
    return reshaped(tf, joined, op.result.shape)


@rewrite("sub", only_float=True)
def sub_to_add(tf: TflBuilder, op: Op) -> Outcome:
    a, b = op.operands
    if b.constant is None:
        minus_one = constant(tf, -1, types.f32, "arith.constant")
        negated = tf.tfl("mul", b, minus_one, like=b, **NO_ACTIVATION)
    else:
        negated = tf.Neg(b)
    return tf.tfl("add", a, negated, like=op.result, **op.pick(ACTIVATION))


@rewrite("squared_difference", only_float=True)
def squared_difference_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    if op.operands[0].tensor_type.erased != op.operands[1].tensor_type.erased:
        return Skip("it broadcasts")
    difference = tf.create("tf.Sub", op.operands, [op.result.type]).result
    return tf.create("tf.Mul", [difference, difference], [op.result.type]).result


@rewrite("conv_2d", only_float=True)
def conv_with_bias(tf: TflBuilder, op: Op) -> Outcome:
    x, weights, *bias = op.operands
    if bias and bias[0].type is not types.none:
        return Skip("it has a bias")
    zeros = constant(tf, np.zeros(op.result.size_of(-1)), types.f32)
    return tf.tfl("conv_2d", x, weights, zeros, like=op.result, **op.attrs)


def _dense_parts(op: Op) -> tuple[Value, Value, Value | None]:
    x, weights, *bias = op.operands
    if op.attrs.get("weights_format", "DEFAULT") != "DEFAULT" or reads_special_tensor(op):
        raise Unknown("its weights are not stored plainly")
    return x, weights, bias[0] if bias else None


@rewrite("fully_connected", rounds_otherwise=True)
def dense_to_conv(tf: TflBuilder, op: Op) -> Outcome:
    x, weights, bias = _dense_parts(op)
    units, depth = weights.static_shape
    if x.dtype is not weights.dtype or not depth:
        return Skip("it is hybrid, or empty")
    if x.dtype is not types.f32 and (bias is None or bias.type is types.none):
        return Skip("a quantized convolution needs a bias")
    rows, shape = product(x.shape) // depth, op.result.shape
    image, filters = reshaped(tf, x, (1, 1, rows, depth)), (units, 1, 1, depth)
    attrs = dict.fromkeys(["stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"], 1)
    y = tf.tfl(
        "conv_2d",
        image,
        _reshaped_weights(tf, weights, filters),
        bias if bias and bias.type is not types.none else constant(tf, [0] * units, types.f32),
        like=_shaped(op.result, (1, 1, rows, units)),
        **attrs | op.pick(ACTIVATION) | {"padding": "VALID"},
    )
    return reshaped(tf, y, shape)


def _reshaped_weights(tf: TflBuilder, weights: Value, shape: tuple[int, ...]) -> Value:
    """Delegates want constant filters. The first axis, and so any scales along it, must stay."""
    widening = weights.producer("tfl.dequantize")
    if (stored := (widening.operands[0] if widening else weights).constant) is None:
        return reshaped(tf, weights, shape)
    new = Constant(stored.type.with_shape(shape), lambda: stored.array().reshape(shape))
    type = (widening.operands[0] if widening else weights).tensor_type.with_shape(shape)
    value = tf.create(tfl.CONST, (), [type], {"value": new}).result
    like = weights.tensor_type.with_shape(shape)
    return tf.create("tfl.dequantize", [value], [like]).result if widening else value


@rewrite("fully_connected")
def dense_to_rows(tf: TflBuilder, op: Op) -> Outcome:
    if not op.attrs.get("keep_num_dims"):
        return Skip("it gives rows already")
    x, weights, _ = _dense_parts(op)
    like = _shaped(op.result, (product(x.shape[:-1]), weights.size_of(0)))
    return reshaped(tf, tf.revised(op, {}, like, keep_num_dims=False), op.result.shape)


@rewrite("gather")
def gather_by_vector(tf: TflBuilder, op: Op) -> Outcome:
    (x, indices), count = op.operands, math.prod(op.operands[1].static_shape)
    if indices.rank == 1 or op.attrs.get("batch_dims"):
        return Skip("its indices are a vector already, or have a batch")
    like = _shaped(op.result, replaced(x.shape, op.attrs["axis"] % x.rank, count))
    gathered = tf.revised(op, {1: tf.Reshape(indices, [count])}, like)
    return reshaped(tf, gathered, op.result.shape)


@rewrite("mean", rounds_otherwise=True)
def mean_to_pool(tf: TflBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    if x.rank != _IMAGE_AXES or sorted(axis % x.rank for axis in axes.ints()) != [1, 2]:
        return Skip("it is not over the height and width of images")
    if x.tensor_type.element != op.result.tensor_type.element:
        return Skip("pooling cannot change the scale")
    pooled = tf.tfl(
        "average_pool_2d",
        x,
        like=_shaped(x, (x.shape[0], 1, 1, x.shape[3])),
        filter_height=x.size_of(1),
        filter_width=x.size_of(2),
        stride_h=1,
        stride_w=1,
        padding="VALID",
        **NO_ACTIVATION,
    )
    return pooled if op.attrs["keep_dims"] else reshaped(tf, pooled, x.shape[::3])


@rewrite("mean", rounds_otherwise=True)
def mean_then_rescale(tf: TflBuilder, op: Op) -> Outcome:
    scheme, wanted = op.operands[0].tensor_type.element, op.result.tensor_type
    if not isinstance(scheme, QuantizedType) or scheme == wanted.element:
        return Skip("it keeps its scale")
    mean = tf.revised(op, {}, TensorType(wanted.shape, scheme))
    return tf.tfl("quantize", mean, like=wanted, qtype=wanted.erased)


@rewrite("average_pool_2d", only_float=True)
def pool_to_mean(tf: TflBuilder, op: Op) -> Outcome:
    [x], window = op.operands, (op.attrs["filter_height"], op.attrs["filter_width"])
    is_whole = x.shape[1:3] == window and op.result.shape[1:3] == (1, 1)
    if not is_whole or op.attrs[ACTIVATION] != "NONE":
        return Skip("it is not a plain average of whole images")
    return tf.tfl("mean", x, tf.const([1, 2]), like=op.result, keep_dims=True)


def _product(tf: TflBuilder, a: Value, b: Value, like: Value) -> Value:
    """A builtin at once, since a tf.Mul would be simplified back to the op in question."""
    return tf.tfl("mul", a, b, like=like, **NO_ACTIVATION)


def _require_modest(elements: int) -> None:
    if elements > _MOST_NEW_ELEMENTS:
        raise Unknown("it would need a huge constant")


def _negated(tf: TflBuilder, x: Value) -> Value:
    return _product(tf, x, tf.const(-1.0), x)


@rewrite("neg", only_float=True)
def neg_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    return _negated(tf, op.operands[0])


@rewrite("square", only_float=True)
def square_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return _product(tf, x, x, op.result)


@rewrite("abs", only_float=True)
def abs_to_relus(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.AddV2(tf.Relu(x), tf.Relu(_negated(tf, x)))


@rewrite("ceil", only_float=True)
def ceil_to_floor(tf: TflBuilder, op: Op) -> Outcome:
    return _negated(tf, tf.Floor(_negated(tf, op.operands[0])))


@rewrite("sign", only_float=True)
def sign_to_comparisons(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.Sub(tf.cast(tf.Greater(x, 0), types.f32), tf.cast(tf.Less(x, 0), types.f32))


@rewrite("div", only_float=True)
def div_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    x, divisor = op.operands
    if any(user.name in STEPS for user in op.result.users):
        return Skip("the last bit of the quotient counts")
    sizes, tiny = np.abs(divisor.array()), np.finfo(np.float32).tiny
    if not ((tiny <= sizes) & (sizes <= 1 / tiny)).all():
        return Skip("the divisor's reciprocal is outside the normal range")
    return tf.tfl("mul", x, tf.const(1 / divisor.array()), like=op.result, **op.pick(ACTIVATION))


@rewrite("pow", only_float=True)
def pow_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    x, exponent = op.operands
    power = exponent.filled_with()
    if x.shape != op.result.shape or power not in (0.5, *range(2, 9)):
        raise Unknown("its exponent is not a small constant")
    result = tf.Sqrt(x) if power == 0.5 else x
    for _ in range(1, int(power)):
        result = _product(tf, result, x, x)
    return result


@rewrite("leaky_relu", only_float=True)
def leaky_relu_to_relus(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return tf.AddV2(tf.Relu(x), tf.Mul(tf.Relu(_negated(tf, x)), -op.attrs["alpha"]))


@rewrite("log_softmax", only_float=True)
def log_softmax_to_sum(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    shifted = tf.Sub(x, tf.Max(x, -1, keep_dims=True))
    return tf.Sub(shifted, tf.Log(tf.Sum(tf.Exp(shifted), -1, keep_dims=True)))


@rewrite("broadcast_to", only_float=True)
def broadcast_to_mul(tf: TflBuilder, op: Op) -> Outcome:
    """The ones have only the axes that grow."""
    x, _ = op.operands
    wanted = op.result.static_shape
    x = tf.reshape(x, (*[1] * (len(wanted) - x.rank), *x.static_shape))
    grown = [1 if old == new else new for old, new in zip(x.shape, wanted, strict=True)]
    _require_modest(math.prod(grown))
    return _product(tf, x, tf.const(np.ones(grown, np.float32)), op.result)


@rewrite("tile", only_float=True)
def tile_to_concatenation(tf: TflBuilder, op: Op) -> Outcome:
    x, multiples = op.operands
    for axis, count in enumerate(multiples.ints()):
        if not 0 < count <= _MOST_COPIES:
            raise Unknown("it makes too many copies, or none")
        x = tf.ConcatV2([x] * count, axis) if count > 1 else x
    return x


@rewrite("one_hot", only_float=True)
def one_hot_to_select(tf: TflBuilder, op: Op) -> Outcome:
    indices, depth, on, off = op.operands
    axis, rank = op.attrs["axis"] % op.result.rank, op.result.rank
    _require_modest(depth.item())
    classes = np.arange(depth.item()).reshape(-1, *[1] * (rank - axis - 1))
    return tf.SelectV2(tf.Equal(tf.ExpandDims(indices, int(axis)), classes), on, off)


@rewrite("dynamic_update_slice", only_float=True)
def update_to_concatenation(tf: TflBuilder, op: Op) -> Outcome:
    """The rows before, the new ones, and the rows after."""
    x, rows, start = op.operands
    if x.shape[1:] != rows.shape[1:] or not x.rank:
        raise Unknown("it does not replace whole rows")
    count, total, rest = rows.size_of(0), x.size_of(0), x.static_shape[1:]
    first = min(max(start.ints()[0], 0), total - count)
    before, after = (
        [tf.Slice(x, [begin, *[0] * len(rest)], [end - begin, *rest])] if begin < end else []
        for begin, end in ((0, first), (first + count, total))
    )
    return tf.ConcatV2([*before, rows, *after], 0) if before or after else rows


@rewrite("conv_2d", only_float=True)
def conv_by_groups(tf: TflBuilder, op: Op) -> Outcome:
    x, weights, bias = op.operands
    groups = x.size_of(3) // weights.size_of(3)
    if not 1 < groups <= _MOST_COPIES or bias.type is types.none:
        raise Unknown("it is not grouped")
    pairs = ((3, x), (0, weights), (0, bias))
    parts = (tf.call("Split", axis, whole, num_split=groups) for axis, whole in pairs)
    like = op.result.tensor_type.with_shape((*op.result.shape[:3], op.result.size_of(3) // groups))
    convs = [tf.revised(op, dict(enumerate(group)), like) for group in zip(*parts, strict=True)]
    return tf.ConcatV2(convs, 3)
