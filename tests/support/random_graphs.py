"""Small random graphs, made mostly of what the rewrite rules match and of near misses of it.

A graph grows by steps. Each takes a tensor and adds one pattern, now and then with a flaw: a wrong
constant, another axis, a stray activation, or a second use of a value in its middle. No step is
discontinuous in its input, so rounding errors stay small.
"""

import math
import random

import numpy as np

from tflower.ir import types
from tflower.ir.core import Block
from tflower.ir.dims import ANY
from tflower.ir.symbols import new_function, new_module
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.inference import infer

MOST_ELEMENTS = 3000
STEPS = []


class LiteralBuilder(TfBuilder):
    """Infers shapes, which the steps need, but folds nothing."""

    def _finish(self, op):
        infer(op)
        return op.results


def random_graph(seed):
    """A module with one function, and the arrays to feed it."""
    return Generator(seed).module()


def step(weight, ranks=range(6), steps=STEPS):
    def register(function):
        steps.append((function, weight, ranks))
        return function

    return register


class Generator:
    steps, most_steps = STEPS, 8

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.RandomState(seed)
        self.tf = LiteralBuilder(Block())
        self.feeds, self.tensors = {}, []

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def floats(self, *shape, spread=1.0):
        """Never near zero, so that they can divide."""
        sizes = self.numbers.uniform(0.3, 1.5, shape) * spread
        return np.asarray(sizes * self.numbers.choice([-1, 1], shape), np.float32)

    def fed(self, array):
        self.feeds[f"input_{len(self.feeds)}"] = array
        return self.tf.block.add_argument(TensorType(array.shape, types.f32))

    def weights(self, *shape, fan_in):
        array = self.floats(*shape, spread=fan_in**-0.5)
        return self.fed(array) if self.chance(0.08) else self.tf.const(array)

    def roughly(self, number):
        return number if self.chance(0.93) else number * self.pick(1.1, 0.5, -1) + self.pick(0, 1)

    def constant_for(self, x):
        """It broadcasts against x: mostly along the channels, at times making the result larger."""
        shape = x.static_shape
        some_axes = [self.pick(1, size) for size in shape]
        grown = [self.pick(1, 2) if size == 1 else 1 for size in shape]
        wider = [self.pick(1, 2), *[1] * x.rank] if x.rank < 4 else []
        chosen = self.pick((), (), shape[-1:], shape[-1:], shape[-2:], some_axes, grown, wider)
        if self.chance(0.15):
            return np.full(chosen, self.pick(1, 1, -1, 6), np.float32)
        return self.floats(*chosen)

    def number_for(self, x, number):
        shape = self.constant_for(x).shape if self.chance(0.1) else ()
        return np.full(shape, self.roughly(number), np.float32)

    def either_way(self, operation, a, b):
        return operation(a, b) if self.chance(0.6) else operation(b, a)

    def twin_of(self, x):
        """Usually x itself; else another tensor of its shape."""
        return x if self.chance(0.92) else self.alike(x)

    def alike(self, x):
        return self.pick(*(other for other in (x, *self.tensors) if other.shape == x.shape))

    def size(self, x, axis):
        """As a model with unknown sizes asks for it."""
        return self.tf.StridedSlice(self.tf.Shape(x), [axis], [axis + 1], [1], shrink_axis_mask=1)

    def grown(self, x):
        functions, weights, _ = zip(*(row for row in self.steps if x.rank in row[2]), strict=True)
        return self.random.choices(functions, weights)[0](self, self.tf, x)

    def unknown_share(self):
        return self.pick(0, 0, 0.5, 1)

    def module(self):
        rank = self.pick(2, 3, 3, 4, 4, 4, 4, 5)
        shape = [self.pick(1, 2, 3, 4, 4, 6) for _ in range(rank)]
        x = self.fed(self.floats(*shape) * self.numbers.uniform(0, 3, shape).astype(np.float32))
        self.tensors.append(x)
        for _ in range(self.random.randint(2, self.most_steps)):
            x = self.pick(*self.tensors) if self.chance(0.1) else x
            y = self.grown(x)
            if 0 < math.prod(y.static_shape) <= MOST_ELEMENTS and y.rank <= 5:
                self.tensors.append(x := y)
        inner = [op.results[0] for op in self.tf.block if not op.info.constant]
        floats = [y for y in inner if y.dtype is types.f32]
        second_uses = self.random.sample(floats, min(len(floats), self.pick(0, 0, 0, 1, 2)))
        outputs = [self.tf.Identity(y) for y in (x, *second_uses)]
        self.forget_shapes()
        module = new_module()
        module.body.insert(new_function("serving_default", self.tf.block, outputs))
        return module, self.feeds

    def forget_shapes(self):
        """Leaves the graph as an importer would, with some sizes of its first input unknown."""
        for op in self.tf.block.walk():
            for result in (result for result in op.results if not result.constant):
                result.type, result.partial = TensorType(None, result.dtype), None
        first, share = self.tf.block.arguments[0], self.unknown_share()
        *sizes, channels = first.shape
        sizes = [ANY if self.chance(share) else size for size in sizes]
        first.type = TensorType((*sizes, channels), types.f32)


def in_layout(items, channels_first):
    return [items[0], items[-1], *items[1:-1]] if channels_first else list(items)


def window(g, x, dilates=False):
    """The spatial sizes of a window that fits, x's channel count, and the op's attributes."""
    first = x.rank == 4 and g.chance(0.25)
    lengths = x.static_shape[2:] if first else x.static_shape[1:-1]
    sizes = [g.pick(1, 2, 3, 3) for _ in lengths]
    strides = [g.pick(1, 1, 2, 3) for _ in lengths]
    rates = [g.pick(1, 2) if dilates and g.chance(0.3) else 1 for _ in lengths]
    fits = all((k - 1) * r < n for k, r, n in zip(sizes, rates, lengths, strict=True))
    attrs = {
        "strides": in_layout([1, *strides, 1], first),
        "padding": g.pick("SAME", "VALID", "VALID") if fits else "SAME",
        **({"dilations": in_layout([1, *rates, 1], first)} if dilates else {}),
        **({"data_format": "NCHW"} if first else {}),
    }
    return sizes, x.static_shape[1 if first else -1], attrs


@step(10, [4, 5])
def convolution(g, tf, x):
    sizes, channels, attrs = window(g, x, dilates=True)
    taps = math.prod(sizes)
    if x.rank == 4 and g.chance(0.3):
        weights = g.weights(*sizes, channels, g.pick(1, 1, 2), fan_in=taps)
        return tf.DepthwiseConv2dNative(x, weights, **attrs)
    groups = g.pick(1, 1, 1, channels, 2 - channels % 2)
    if groups > 1:  # Only a known channel count shows that there are groups.
        axis = 1 if "data_format" in attrs else x.rank - 1
        x = tf.Reshape(x, [channels if i == axis else g.size(x, i) for i in range(x.rank)])
    inputs, outputs = channels // groups, groups * g.pick(1, 2, 3)
    weights = g.weights(*sizes, inputs, outputs, fan_in=taps * inputs)
    return (tf.Conv2D if x.rank == 4 else tf.Conv3D)(x, weights, **attrs)


@step(4, [4])
def padded_window(g, tf, x):
    margins = [g.pick([1, 1], [0, 1], [1, 0], [0, 0], [2, 2], [1, 2]) for _ in range(4)]
    if g.chance(0.9):
        margins = [[0, 0], margins[1], g.pick(margins[1], margins[2]), [0, 0]]
    x = tf.PadV2(x, margins, g.pick(0.0, 0.0, 0.0, 1.0))
    return g.pick(convolution, convolution, convolution, pooling)(g, tf, x)


@step(3, [4, 5])
def transposed_convolution(g, tf, x):
    batch, *lengths, channels = x.static_shape
    sizes, strides = ([g.pick(1, 2, 2, 3) for _ in lengths] for _ in range(2))
    padding, outputs = g.pick("SAME", "VALID"), g.pick(1, 2, 3)
    wanted = [
        tf.AddV2(tf.Mul(g.size(x, axis), stride), extra - g.random.randrange(stride))
        for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True), 1)
        for extra in [size - 1 if padding == "VALID" else 0]
    ]
    weights = g.weights(*sizes, outputs, channels, fan_in=channels * math.prod(sizes))
    transposed = tf.Conv2DBackpropInput if x.rank == 4 else tf.Conv3DBackpropInputV2
    shape = [g.pick(batch, g.size(x, 0)), *wanted, outputs]
    return transposed(shape, weights, x, strides=[1, *strides, 1], padding=padding)


@step(5, [3])
def convolution_1d(g, tf, x):
    layout, size = g.pick("NHWC", "NHWC", "NCHW"), g.pick(1, 2, 3)
    axis, channels = layout.index(g.pick("H", "H", "W")), x.size_of(2 if layout == "NHWC" else 1)
    sizes = (1, size) if layout[axis] == "H" else (size, 1)
    weights = g.weights(*sizes, channels, g.pick(1, 2, 4), fan_in=size * channels)
    attrs = {"strides": [1] * 4, "padding": "SAME", "data_format": layout}
    y = tf.Conv2D(tf.ExpandDims(x, axis), weights, **attrs)
    return tf.Squeeze(y, squeeze_dims=[axis])


@step(3, [3, 4])
def atrous_convolution(g, tf, x):
    *lengths, channels = x.static_shape[1:]
    rates, sizes = ([g.pick(1, 2, 2, 3) for _ in lengths] for _ in range(2))
    paddings, crops = [], []
    for length, rate, size in zip(lengths, rates, sizes, strict=True):
        reach = (size - 1) * rate
        before, extra = g.pick(0, reach // 2, reach), -(length + reach) % rate
        paddings.append([before, reach - before + extra])
        crops.append([int(length > 1 and g.chance(0.15)), extra])
    y = tf.SpaceToBatchND(x, rates, paddings)
    y = activation(g, tf, y) if g.chance(0.1) else y
    weights = g.weights(*[1, *sizes][-2:], channels, 2, fan_in=channels * math.prod(sizes))
    attrs = {"strides": [1] * 4, "padding": g.pick(*["VALID"] * 6, "SAME")}
    convolve = g.pick(tf.Conv2D, tf.DepthwiseConv2dNative)
    if x.rank == 4:
        y = convolve(y, weights, **attrs)
    else:
        y = tf.Squeeze(convolve(tf.ExpandDims(y, 1), weights, **attrs), squeeze_dims=[1])
    return tf.BatchToSpaceND(y, rates, crops)


@step(3, [4, 5])
def pooling(g, tf, x):
    sizes, _, attrs = window(g, x)
    pool = g.pick(tf.MaxPool, tf.AvgPool) if x.rank == 4 else g.pick(tf.MaxPool3D, tf.AvgPool3D)
    return pool(x, ksize=in_layout([1, *sizes, 1], "data_format" in attrs), **attrs)


@step(8, [2, 3, 4, 5])
def dense(g, tf, x):
    inputs, outputs, flip = x.size_of(-1), g.pick(1, 2, 4, 6), g.chance(0.3)
    shape = (outputs, inputs) if flip else (inputs, outputs)
    if g.chance(0.4):
        batch = g.pick((), (), (1,), x.static_shape[-3:-2])
        return tf.BatchMatMulV2(x, g.weights(*batch, *shape, fan_in=inputs), adj_y=flip)
    y = tf.MatMul(tf.Reshape(x, [-1, inputs]), g.weights(*shape, fan_in=inputs), transpose_b=flip)
    y = arithmetic(g, tf, y) if g.chance(0.2) else y
    leading = [g.pick(x.size_of(axis), g.size(x, axis)) for axis in range(x.rank - 1)]
    if y.static_shape != (math.prod(x.static_shape[:-1]), outputs):
        return y
    return tf.Reshape(y, [*g.pick(leading, leading, leading[::-1], [-1, 1]), outputs])


@step(2, [2, 3, 4])
def projection_to_heads(g, tf, x):
    weights = g.weights(x.size_of(-1), g.pick(1, 2, 3), 2, fan_in=x.size_of(-1))
    return tf.Einsum([x, weights], equation=g.pick("...c,chd->...hd", "...c,chd->...dh"))


@step(2, [2, 3, 4])
def attention(g, tf, x):
    keys = tf.Transpose(g.alike(x), [*range(x.rank - 2), x.rank - 1, x.rank - 2])
    return tf.BatchMatMulV2(tf.Softmax(tf.BatchMatMulV2(tf.Tanh(x), tf.Tanh(keys))), x)


@step(16)
def arithmetic(g, tf, x):
    constant = g.constant_for(x)
    if g.chance(0.2):
        return tf.RealDiv(x, constant)
    constant = constant * 0 if g.chance(0.08) else constant
    return g.either_way(g.pick(tf.AddV2, tf.Add, tf.Sub, tf.Mul, tf.Mul), x, tf.const(constant))


@step(5, [4])
def batch_norm(g, tf, x):
    layout = g.pick("NHWC", "NHWC", "NCHW")
    scale, offset, mean, variance = g.floats(4, x.size_of(layout.index("C")))
    if g.chance(0.4):
        return tf.BiasAdd(x, offset, data_format=layout)
    attrs = {"data_format": layout, "is_training": False, "U": types.f32}
    return tf.call("FusedBatchNormV3", x, scale, offset, mean, abs(variance), **attrs)[0]


@step(4)
def skip_connection(g, tf, x):
    return g.either_way(g.pick(tf.AddV2, tf.Sub, tf.Maximum, tf.Minimum), x, g.alike(x))


@step(8)
def activation(g, tf, x):
    functions = tf.Relu, tf.Relu, tf.Relu6, tf.Tanh, tf.Sigmoid, tf.Neg, tf.Abs, tf.LeakyRelu
    return g.pick(*functions, tf.Elu, tf.Identity)(x)


@step(4)
def clamp(g, tf, x):
    low, high = g.pick((0, 6), (-1, 1), (0, 1), (1, -1))
    bounds = [(tf.Maximum, low), (tf.Minimum, high)]
    for limit, bound in g.random.sample(bounds, g.pick(1, 2, 2)):
        x = g.either_way(limit, x, g.number_for(x, bound))
    return x


def product_of(g, tf, *factors):
    """In any order."""
    first, *others = g.random.sample(factors, len(factors))
    first = tf.const(first) if isinstance(first, np.ndarray) else first
    for factor in others:
        first = g.either_way(tf.Mul, first, factor)
    return first


@step(3)
def gelu(g, tf, x):
    inner, form = g.twin_of(x), g.pick("erf", "erfc", "tanh")
    if form == "tanh":
        cube = g.pick(lambda: tf.Pow(inner, 3), lambda: product_of(g, tf, inner, inner, inner))()
        bent = g.either_way(tf.AddV2, inner, tf.Mul(cube, g.roughly(0.044715)))
        gate = tf.AddV2(tf.Tanh(tf.Mul(bent, g.roughly(0.7978845608))), g.roughly(1))
    elif form == "erf":
        gate = tf.AddV2(g.roughly(1), tf.Erf(tf.RealDiv(inner, g.pick(*[2**0.5] * 9, 2))))
    else:
        gate = tf.Erfc(tf.Mul(tf.Neg(inner), g.roughly(0.5**0.5)))
    return product_of(g, tf, x, gate, g.number_for(x, 0.5))


@step(3)
def hard_swish(g, tf, x):
    inner = g.twin_of(x)
    if g.chance(0.3):
        ramp = tf.AddV2(tf.Mul(inner, g.roughly(1 / 6)), g.roughly(0.5))
        return g.either_way(tf.Mul, x, tf.ClipByValue(ramp, 0, g.pick(1, 1, 1, 2)))
    gate = g.pick(*[tf.Relu6] * 6, tf.Relu)(tf.AddV2(inner, tf.const(g.number_for(x, 3))))
    if g.chance(0.3):
        return tf.RealDiv(g.either_way(tf.Mul, x, gate), 6)
    return product_of(g, tf, x, gate, np.asarray(g.roughly(1 / 6), np.float32))


@step(4)
def rectifier(g, tf, x):
    slope, other = g.constant_for(x), g.twin_of(x)
    spellings = (
        lambda: tf.AddV2(tf.Relu(x), tf.Mul(-slope, tf.Relu(tf.Neg(other)))),
        lambda: tf.Sub(tf.Relu(x), tf.Mul(tf.Relu(tf.Neg(other)), slope)),
        lambda: tf.AddV2(tf.Maximum(x, g.roughly(0)), tf.Mul(slope, tf.Minimum(0, other))),
        lambda: tf.AddV2(tf.Relu(x), tf.Mul(tf.Mul(slope, tf.Sub(other, tf.Abs(x))), 0.5)),
        lambda: g.either_way(g.pick(tf.Maximum, tf.Minimum), x, tf.Mul(other, slope)),
        lambda: tf.SelectV2(g.pick(tf.Greater, tf.LessEqual)(x, 0), x, tf.Mul(x, slope)),
    )
    return g.pick(*spellings)()


@step(5, [1, 2, 3, 4, 5])
def reshape(g, tf, x):
    sizes = [g.pick(size, g.size(x, axis)) for axis, size in enumerate(x.static_shape)]
    axis = g.random.randrange(x.rank)
    if g.chance(0.25):
        return tf.Squeeze(x, squeeze_dims=[axis]) if x.shape[axis] == 1 else tf.ExpandDims(x, axis)
    shuffled, joined = g.random.sample(sizes, x.rank), [*sizes[:axis], -1, *sizes[axis + 2 :]]
    return tf.Reshape(x, g.pick(shuffled, joined, [sizes[0], -1], [-1, sizes[-1]], [*sizes, 1]))


@step(5, [2, 3, 4, 5])
def transpose(g, tf, x):
    axes = list(range(x.rank))
    orders = in_layout(axes, True), [0, *axes[2:], 1], g.random.sample(axes, x.rank)
    return tf.Transpose(x, g.pick(*orders))


@step(3, [1, 2, 3, 4, 5])
def reduction(g, tf, x):
    axes = g.random.sample(range(-x.rank, 0), g.pick(1, min(2, x.rank)))
    reduce = g.pick(tf.Mean, tf.Mean, tf.Max, tf.Min, tf.Sum)
    if g.chance(0.4):
        return g.either_way(tf.Mul, x, tf.Sigmoid(reduce(x, axes, keep_dims=True)))
    return reduce(x, axes, keep_dims=g.chance(0.5))


@step(4, [1, 2, 3, 4, 5])
def rearrangement(g, tf, x):
    axis = g.random.randrange(x.rank)
    margins = [[g.pick(0, 0, 1), g.pick(0, 0, 1)] for _ in x.shape]
    starts = [g.pick(0, 0, size // 2) for size in x.static_shape]
    steps = [g.pick(1, 1, 1, 2, -1) for _ in x.shape]
    masks = {name: g.random.getrandbits(x.rank) for name in ("begin_mask", "end_mask")}
    ways = (
        lambda: tf.ConcatV2([x, g.alike(x)], axis - g.pick(0, x.rank)),
        lambda: tf.Pad(x, margins),
        lambda: tf.MirrorPad(x, margins, mode="SYMMETRIC"),
        lambda: tf.Slice(x, starts, [-1] * x.rank),
        lambda: tf.StridedSlice(x, starts, x.static_shape, steps, **masks),
        lambda: tf.StridedSlice(x, [0, -1], [0, 0], [1, 1], ellipsis_mask=1, shrink_axis_mask=2),
        lambda: g.pick(*tf.call("Unpack", x, num=x.size_of(axis), axis=axis)),
        lambda: g.pick(*tf.call("Split", axis, x, num_split=2 - x.size_of(axis) % 2)),
        lambda: tf.Pack([x, g.alike(x)][: g.pick(1, 2)], axis=axis),
        lambda: tf.Tile(x, [g.pick(1, 1, 2) for _ in x.shape]),
        lambda: tf.ReverseV2(x, [axis]),
    )
    return g.pick(*ways)()
