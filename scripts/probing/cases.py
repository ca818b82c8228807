"""The single ops that runtimes are probed with.

A case builds one op on a `Bench`, whose shape and type change from probe to probe. Where tflower
would not write that op for them, the case raises, or gives several ops, and is left out. A list's
first case is the plainest.
"""

import itertools
import math

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION
from tflower.backends.tflite.builtins import BUILTINS
from tflower.backends.tflite.integers import schemes
from tflower.ir import types
from tflower.ir.types import TensorType

CASES = {}
ACTIVATIONS = ("RELU", "RELU6", "RELU_N1_TO_1")
_POSITIVE = ("log", "rsqrt", "sqrt")
_COMPARISONS = ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")
_OPTIONS = {"leaky_relu": {"alpha": 0.3}, "gelu": {"approximate": False}}
CASTS = (types.f32, types.i32, types.i64, types.i1, types.i8, types.ui8, types.i16)


def cases(names, *variants):
    """Registers the function for each builtin, once for each dict of its keywords."""

    def add(build):
        for name in names.split():
            CASES.setdefault(name, []).extend((build, x) for x in variants or [{}])
        return build

    return add


def each(**choices):
    return [dict(zip(choices, x, strict=True)) for x in itertools.product(*choices.values())]


def _axis(b, place):
    """Raises unless the shape has such an axis, and it is no other."""
    if b.rank < {"last": 1, "first": 2, "inner": 3}[place]:
        raise ValueError
    return {"last": b.rank - 1, "first": 0, "inner": b.rank - 2}[place]


PLACES = ("last", "inner", "first")
AXES = each(place=PLACES)
SEVERAL = [["last"], ["inner"], ["first"], ["inner", "last"], ["first", "last"], [*PLACES]]


def _axes(b, places):
    """ "inner" stands for all of them."""
    inner = range(1, _axis(b, "inner") + 1) if "inner" in places else ()
    return sorted({*inner, *(_axis(b, place) for place in places)})


@cases("""abs ceil cos elu exp floor gelu hard_swish leaky_relu log logical_not logistic neg relu
relu6 relu_n1_to_1 round rsqrt sign sin sqrt square tanh log_softmax""")
def unary(b, **options):
    x = b.input(positive=b.name in _POSITIVE)
    return b.tf.tfl(b.name, x, like=x, **_OPTIONS.get(b.name, {}) | options)


cases("gelu", {"approximate": True})(unary)
cases("softmax", {"beta": 1.0}, {"beta": 2.0})(unary)


@cases("cast", *each(to=CASTS))
def cast(b, to):
    if to is b.dtype or b.bits:
        raise ValueError
    return b.tf.Cast(b.input(positive=to is types.ui8), DstT=to)


def _spread(shape, how):
    if len(shape) < {"same": 0, "scalar": 1, "ones": 1, "fewer": 3}.get(how, 2):
        raise ValueError
    return {
        "same": shape,
        "scalar": (),
        "ones": (1,) * len(shape),
        "vector": shape[-1:],
        "fewer": shape[1:],
        "rows": (*shape[:-1], 1),
        "channels": (*shape[:1], *[1] * (len(shape) - 2), *shape[-1:]) if shape[2:] else (1, 6),
    }[how]


@cases(
    f"""add sub mul div maximum minimum pow squared_difference floor_div floor_mod atan2
    logical_and logical_or bitwise_xor {" ".join(_COMPARISONS)}""",
    *each(second=["same", "scalar", "vector", "rows", "channels", "fewer"], constant=[None, 1]),
    *each(first=["scalar", "vector", "rows"], constant=[None, 0]),
    {"constant": 0},
    *each(first=["rows"], second=["channels", "vector"], constant=[None, 1]),
    {"first": "vector", "second": "rows", "constant": 0},
    {"second": "ones"},
    {"twice": True},
)
def binary(b, first="same", second="same", constant=None, twice=False, activation="NONE"):
    divides = b.name in ("div", "floor_div", "floor_mod")
    if b.name == "atan2" and first != second:
        raise ValueError
    x = b.input(_spread(b.shape, first), constant=constant == 0, positive=b.name == "pow" or twice)
    positive = divides or b.name == "pow"
    y = x if twice else b.input(_spread(b.shape, second), constant=constant == 1, positive=positive)
    if b.name in _COMPARISONS and b.dtype is not types.i1:
        # Random values would seldom be equal, and a few of them might all compare alike.
        x, y = b.refilled(x, [2, 1, 3, 3, 2, 1, 2]), b.refilled(y, [2, 3, 1, 2, 1])
    like = TensorType(b.shape, types.i1 if b.name in _COMPARISONS else b.dtype)
    options = dict.fromkeys(NO_ACTIVATION, activation) if BUILTINS[f"tfl.{b.name}"].options else {}
    return b.tf.tfl(b.name, x, y, like=like, **options)


cases("add sub mul div", *each(activation=ACTIVATIONS))(binary)


@cases("pow")
def whole_power(b):
    return b.tf.Pow(b.input(), 5)


@cases("prelu", *each(slopes=["vector", "scalar", "fewer"]))
def prelu(b, slopes):
    x = b.input()
    return b.tf.tfl("prelu", x, b.input(_spread(b.shape, slopes), constant=True), like=x)


@cases(
    "select_v2",
    {},
    *each(which=[(0,), (1,), (2,)], how=["scalar", "vector", "rows", "same"], constant=[0, 1]),
    {"which": (1, 2), "how": "scalar", "constant": True},
)
def select(b, which=(), how="same", constant=False):
    operands = [
        b.input(
            _spread(b.shape, how) if index in which else b.shape,
            b.dtype if index else types.i1,
            constant=constant and index in which,
        )
        for index in range(3)
    ]
    return b.tf.SelectV2(*operands)


_REDUCERS = {
    "mean": "Mean", "sum": "Sum", "reduce_max": "Max", "reduce_min": "Min", "reduce_prod": "Prod",
    "reduce_all": "All", "reduce_any": "Any",
}  # fmt: skip


@cases(" ".join(_REDUCERS), *each(places=SEVERAL, keep_dims=[False, True]))
def reduce(b, places, keep_dims):
    x = b.input(largest=1 if b.name == "reduce_prod" else None)
    return b.tf.call(_REDUCERS[b.name], x, _axes(b, places), keep_dims=keep_dims)[0]


@cases("arg_max arg_min", *each(to=[types.i32, types.i64], place=PLACES))
def arg_extreme(b, to, place):
    find = b.tf.ArgMax if b.name == "arg_max" else b.tf.ArgMin
    return find(b.input(), _axis(b, place), output_type=to)


@cases("cumsum", *AXES, *each(place=["last"], exclusive=[False, True], reverse=[False, True]))
def cumsum(b, place, **options):
    return b.tf.Cumsum(b.input(), _axis(b, place), **options)


@cases("topk_v2")
def top_k(b):
    return b.tf.call("TopKV2", b.input(distinct=True), 3)


@cases("reshape", *each(to=["flat", "same rank", "more", "leading 1", "scalar"]))
def reshape(b, to):
    if to == "scalar":
        return b.tf.Reshape(b.input([1] * b.rank), np.zeros(0, np.int32))
    shapes = {"flat": [-1], "same rank": [*b.shape[:-2], *b.shape[:-3:-1]], "more": [*b.shape, 1]}
    return b.tf.Reshape(b.input(), shapes.get(to, [1, *b.shape]) or [1])


@cases("expand_dims")
def expand_dims(b):
    return b.tf.ExpandDims(b.input(), -1)


@cases("squeeze")
def squeeze(b):
    return b.tf.Squeeze(b.input((*b.shape, 1)), squeeze_dims=[b.rank])


@cases("shape")
def shape(b):
    return b.tf.tfl("shape", b.input(), like=TensorType((b.rank,), types.i32))


@cases("transpose", *each(places=[["inner", "last"], ["first", "last"], ["inner", "first"]]))
@cases("transpose", {"places": PLACES}, {"places": ["inner"]})
def transpose(b, places):
    order, moved = np.arange(b.rank), _axes(b, places)
    if len(moved) < 2:
        raise ValueError
    order[moved] = np.roll(moved, 1)
    return b.tf.Transpose(b.input(), order.tolist())


@cases("concatenation pack", *each(place=PLACES, constant=[False, True]))
@cases("concatenation pack", {"place": "last", "count": 20}, {"place": "last", "twice": True})
def join(b, place, constant=False, count=3, twice=False):
    shape = b.shape if b.name == "concatenation" else b.shape[:-1]
    parts = [b.input(shape, constant=constant and index == 1) for index in range(count)]
    parts += parts[:twice]
    axis = _axis(b, place)
    return b.tf.Pack(parts, axis=axis) if b.name == "pack" else b.tf.ConcatV2(parts, axis)


@cases("split split_v unpack", *AXES)
def cut(b, place):
    x, axis = b.input(), _axis(b, place)
    if b.shape[axis] < 2:
        raise ValueError
    if b.name == "unpack":
        return b.tf.call("Unpack", x, axis=axis, num=b.shape[axis])
    if b.name == "split":
        return b.tf.call("Split", axis, x, num_split=2)
    return b.tf.call("SplitV", x, [1, b.shape[axis] - 1], axis, num_split=2)


@cases("reverse_v2", *AXES)
def reverse(b, place):
    return b.tf.ReverseV2(b.input(), [_axis(b, place)])


def _per_axis(b, places, chosen, other):
    axes = _axes(b, places)
    return [chosen if axis in axes else other for axis in range(b.rank)]


@cases("slice", *each(places=SEVERAL), {"places": ["last"], "computed": True})
def plain_slice(b, places, computed=False):
    begin = _per_axis(b, places, 1, 0)
    if min(sizes := np.subtract(b.shape, begin)) < 1:
        raise ValueError
    like = TensorType(tuple(sizes.tolist()), b.dtype)
    x, bounds = b.input(), (b.given(begin, not computed), b.given(like.shape))
    return b.tf.tfl("slice", x, *bounds, like=like)


@cases("strided_slice", *each(step=[2, -1], places=SEVERAL), *each(places=SEVERAL[:3], drops=[1]))
def strided_slice(b, places, step=1, drops=False):
    dropped = sum(drops << axis for axis in _axes(b, places))
    whole, zeros = (1 << b.rank) - 1 - dropped, [0] * b.rank
    masks = {"begin_mask": whole, "end_mask": whole, "shrink_axis_mask": dropped}
    ends = _per_axis(b, places, int(drops), 0)
    return b.tf.StridedSlice(b.input(), zeros, ends, _per_axis(b, places, step, 1), **masks)


@cases("mirror_pad", *each(mode=["REFLECT", "SYMMETRIC"], places=SEVERAL))
@cases("pad padv2", *each(places=SEVERAL))
def pad(b, places, **mode):
    x, amounts = b.input(), _per_axis(b, places, [1, 1 + (not mode)], [0, 0])
    if b.name == "padv2":
        return b.tf.PadV2(x, amounts, b.input((), constant=True))
    return b.tf.MirrorPad(x, amounts, **mode) if mode else b.tf.Pad(x, amounts)


@cases("tile", *each(places=SEVERAL))
def tile(b, places):
    return b.tf.Tile(b.input(), _per_axis(b, places, 2, 1))


@cases("broadcast_to", *each(places=SEVERAL), {"skipped": 1}, {"skipped": 8})
def broadcast_to(b, places=(), skipped=0):
    shape = [1 if axis in _axes(b, places) else size for axis, size in enumerate(b.shape)]
    return b.tf.BroadcastTo(b.input(shape[skipped:]), b.given(b.shape))


@cases("fill")
def fill(b):
    return b.tf.Fill(b.given(b.shape), b.input(()))


@cases(
    "gather",
    *each(place=PLACES, indices=[(3,), (), (2, 3)], constant=["neither", "indices", "table"]),
    {"place": "last", "indices": (2, 3), "batch_dims": 1},
    {"place": "last", "indices": (3,), "dtype": types.i64},
)
def gather(b, place, indices, constant="neither", dtype=types.i32, batch_dims=0):
    """Its result has the bench's rank, or fewer axes than the table."""
    shape = b.shape[1:] if len(indices) > 1 and not batch_dims else b.shape
    axis = min(_axis(b, place), len(shape) - 1)
    indices = (b.shape[0], *indices[1:]) if len(indices) > 1 else indices
    chosen = b.rng.integers(0, shape[axis], indices)
    table = b.input(shape, constant=constant == "table")
    places = b.given(chosen, constant == "indices", dtype)
    return b.tf.GatherV2(table, places, axis, batch_dims=batch_dims)


@cases("gather_nd", *each(depth=[1, 2], constant=[True, False], dtype=[types.i32, types.i64]))
def gather_nd(b, depth, constant, dtype):
    if depth > b.rank:
        raise ValueError
    chosen = b.rng.integers(0, b.shape[:depth], (3, depth))
    return b.tf.GatherNd(b.input(), b.given(chosen, constant, dtype))


@cases("one_hot", *AXES, {"place": "last", "narrow": True})
def one_hot(b, place, narrow=False):
    shape = (*b.shape[:1], *[1] * b.rank)[: b.rank - 1] if narrow else b.shape[:-1]
    indices = b.given(b.rng.integers(0, 5, shape), False)
    return b.tf.OneHot(indices, 5, b.tf.const(1, b.dtype), 0, axis=_axis(b, place))


@cases("dynamic_update_slice", *each(place=PLACES, constant=[True, False]))
def update(b, place, constant):
    start = np.eye(b.rank, dtype=int)[_axis(b, place)]
    if min(shape := b.shape - start) < 1:
        raise ValueError
    return b.tf.XlaDynamicUpdateSlice(b.input(), b.input(shape.tolist()), b.given(start, constant))


@cases(
    "batch_matmul",
    *each(constant=[None, 0, 1], adj_x=[False, True], adj_y=[False, True]),
    *each(twice=[True], adj_x=[False, True], adj_y=[False, True]),
    *each(shared=[0, 1], constant=[None, 0, 1]),
)
def batch_matmul(b, constant=None, twice=False, shared=None, adj_x=False, adj_y=False):
    batch, rows = b.shape[:-2], b.shape[-2]
    shapes = [(rows, 6)[:: -1 if adj_x else 1], (6, 5)[:: -1 if adj_y else 1]]
    if twice:
        x = y = b.input(b.shape if adj_x != adj_y else (*batch, 6, 6))
    else:
        x, y = (
            b.input(shape if index == shared else (*batch, *shape), constant=index == constant)
            for index, shape in enumerate(shapes)
        )
    sizes = x.shape[-1 if adj_x else -2], y.shape[-2 if adj_y else -1]
    like = TensorType((*batch, *sizes), b.dtype)
    return b.tf.tfl("batch_matmul", x, y, like=like, adj_x=adj_x, adj_y=adj_y)


def _image(b, channels=4, spatial=(7, 8)):
    if b.rank != len(spatial) + 2:
        raise ValueError
    return b.input((b.shape[0], *spatial, channels))


_LAYER = [
    {},
    {"bias": False},
    {"per_channel": False},
    {"per_channel": False, "bias": False},
    {"computed": True},
    *each(activation=ACTIVATIONS),
]
_WINDOWS = [{"stride": 2}, {"padding": "VALID"}, {"stride": 2, "padding": "VALID"}]


@cases("fully_connected", *_LAYER, {"flat": True})
def dense(b, computed=False, flat=False, **layer):
    if flat and b.rank < 3:
        raise ValueError
    x, weights = b.input(), b.input((5, b.shape[-1]), constant=not computed)
    keeps = b.rank > 2 and not flat
    like = TensorType((*(b.shape[:-1] if keeps else [math.prod(b.shape[:-1])]), 5), b.dtype)
    options = {"keep_num_dims": keeps, "weights_format": "DEFAULT", **NO_ACTIVATION}
    return b.layer(b.tf.tfl("fully_connected", x, weights, None, like=like, **options), **layer)


@cases("conv_2d", {"inputs": 2})
@cases("depthwise_conv_2d", {"outputs": 2})
@cases("conv_2d depthwise_conv_2d", *_LAYER[:1], *_LAYER[2:3], *_LAYER[4:], *_WINDOWS, {"rate": 2})
def conv(b, stride=1, padding="SAME", rate=1, computed=False, inputs=4, outputs=0, **layer):
    is_plain = b.name == "conv_2d"
    x = _image(b)
    weights = b.input((3, 3, inputs, outputs or (6 if is_plain else 1)), constant=True)
    build = b.tf.Conv2D if is_plain else b.tf.DepthwiseConv2dNative
    window = {"strides": [1, stride, stride, 1], "dilations": [1, rate, rate, 1]}
    return b.layer(build(x, weights, padding=padding, **window), computed=computed, **layer)


@cases("transpose_conv", *each(size=[2, 4, 5], stride=[1, 2], padding=["SAME", "VALID"]))
@cases("transpose_conv", *_LAYER, *_WINDOWS, {"stride": 2, "bias": False})
def transposed_conv(b, stride=1, padding="SAME", size=3, **layer):
    x, weights = _image(b), b.input((size, size, 5, 4), constant=True)
    sizes = [n * stride + (size - stride) * (padding == "VALID") for n in x.shape[1:3]]
    window = {"strides": [1, stride, stride, 1], "padding": padding}
    y = b.tf.Conv2DBackpropInput([b.shape[0], *sizes, 5], weights, x, **window)
    return b.layer(y, **layer)


@cases("conv_3d", {}, {"bias": False})
def conv_3d(b, **layer):
    x, weights = _image(b, spatial=(3, 4, 4)), b.input((2, 2, 2, 4, 3), constant=True)
    return b.layer(b.tf.Conv3D(x, weights, strides=[1] * 5, padding="SAME"), **layer)


@cases("average_pool_2d max_pool_2d", {}, *_WINDOWS, *each(activation=ACTIVATIONS))
def pool(b, stride=1, padding="SAME", **layer):
    build = b.tf.MaxPool if b.name == "max_pool_2d" else b.tf.AvgPool
    y = build(_image(b), ksize=[1, 3, 3, 1], strides=[1, stride, stride, 1], padding=padding)
    return b.layer(y, **layer)


@cases(
    "resize_bilinear resize_nearest_neighbor",
    *({"size": size} | mode
      for size in [(14, 16), (11, 5)]
      for mode in [{}, {"half_pixel_centers": True}, {"align_corners": True}]),
)  # fmt: skip
def resize(b, size, **mode):
    build = b.tf.ResizeBilinear if b.name == "resize_bilinear" else b.tf.ResizeNearestNeighbor
    return build(_image(b), list(size), **mode)


@cases("depth_to_space space_to_depth")
def depth_blocks(b):
    build = b.tf.DepthToSpace if b.name == "depth_to_space" else b.tf.SpaceToDepth
    return build(_image(b, 12, (4, 6)), block_size=2)


@cases("space_to_batch_nd", {"margin": 0})
@cases("space_to_batch_nd batch_to_space_nd")
def batch_blocks(b, margin=1):
    count = b.rank - 2
    if b.name == "space_to_batch_nd":
        return b.tf.SpaceToBatchND(b.input(), [2] * count, [[margin] * 2] * count)
    x = b.input((b.shape[0] * 2**count, *b.shape[1:]))
    return b.tf.BatchToSpaceND(x, [2] * count, [[0, 1]] * count)


@cases("local_response_normalization")
def local_response_norm(b):
    return b.tf.LRN(_image(b), depth_radius=2)


@cases("quantize", *each(to=["q8", "qu8", "q16"]))
@cases("dequantize", {"to": "f32"})
def convert(b, to):
    x = b.input()
    if b.dtype is not types.f32 or (to == "f32" and not b.bits):
        raise ValueError
    if b.bits:
        b.retype(x, b.scheme(b.type_name, -2, 2))
    like = TensorType(b.shape, types.f32 if to == "f32" else b.scheme(to, -2.5, 3))
    b.is_typed = True
    return b.tf.tfl(b.name, x, like=like)


@cases("dequantize", *each(stored=["f16", "q8", "channels"]))
def widen_weights(b, stored):
    """A file of constants alone would prove nothing, so an op reads them."""
    if b.type_name != "f32":
        raise ValueError
    shape = (1, *b.shape[1:]) if b.rank > 1 else b.shape
    x, values = b.input(shape if b.rank > 1 else (1, 6)), b.rng.uniform(-1, 1, shape)
    steps = np.linspace(0.01, 0.02, shape[-1] if stored == "channels" else 1)
    narrow = schemes.constant(b.tf, values, schemes.symmetric(8, steps, b.rank - 1))
    weights = schemes.dequantized(
        b.tf, b.tf.const(values, types.f16) if stored == "f16" else narrow
    )
    b.subject = weights.op
    return b.tf.tfl("add", x, weights, like=x, **NO_ACTIVATION)
