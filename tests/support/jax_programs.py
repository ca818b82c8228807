"""Small JAX functions, to be exported and compared with JAX itself."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

from tests.support.case import bools, floats, ints


@dataclass
class Program:
    name: str
    function: Callable
    inputs: tuple
    shapes: tuple | None
    """With which it is also exported, as symbolic shapes."""
    builtins: str | None

    def __str__(self):
        return self.name

    def exported(self, symbolic=False, **options):
        specs = self.inputs
        if symbolic:
            specs = jax.export.symbolic_args_specs(self.inputs, self.shapes)
        return jax.export.export(jax.jit(self.function), **options)(*specs)

    @functools.cached_property
    def expected(self):
        results = jax.tree.leaves(jax.jit(self.function)(*self.inputs))
        return {f"output_{index}": np.asarray(x) for index, x in enumerate(results)}


PROGRAMS = []


def program(name, function, *inputs, shapes=None, builtins=None):
    shapes = (shapes,) if isinstance(shapes, str) else shapes
    PROGRAMS.append(Program(name, function, inputs, shapes, builtins))


def weights(*shape, seed=1):
    return floats(*shape, low=-0.5, high=0.5, seed=seed)


def array(*values, dtype=np.float32):
    return np.array(values, dtype)


IMAGES, ROWS = floats(2, 7, 8, 4), floats(3, 6)
EDGES = array(-np.inf, -2.5, -1.5, -0.5, -0.0, 0.0, 0.49999997, 0.5, 1.5, 300.0, np.inf)

# Arithmetic
program(
    "integer_division",
    lambda a, b: (lax.div(a, b), lax.rem(a, b), a // 3, a % 3, a // b, a % b, a // -2, a % -2),
    array(7, -7, 7, -7, 5, 0, -6, dtype=np.int32),
    array(2, 2, -2, -2, 0, 0, 3, dtype=np.int32),
)
program("floored_division", lambda a: (a // 3, a % 3), ints(9), builtins="FLOOR_DIV FLOOR_MOD")
program("float_remainder", lambda a, b: (lax.rem(a, b), a % b), floats(9), floats(9, seed=1))
program(
    "rounding",
    lambda x: (lax.round(x), jnp.round(x), jnp.sign(x), x.astype(np.uint8), x.astype(np.int8)),
    EDGES,
)
program(
    "shifts",
    lambda x, n: (
        lax.shift_left(x, n),
        lax.shift_right_logical(x, n),
        lax.shift_right_arithmetic(x, n),
        lax.clz(x),
        lax.population_count(x),
        ~x & n | x ^ 5,
    ),
    array(-5, 77, -1, 12345, 0, -9, dtype=np.int32),
    array(1, 3, 32, 40, 2, -1, dtype=np.int32),
)
program(
    "booleans",
    lambda a, b: (a ^ b, a > b, a + b, a.any(0), b.all(1)),
    bools(3, 4),
    bools(3, 4, seed=1),
)
program(
    "special_functions",
    lambda x: (
        *(
            f(x)
            for f in (jnp.arcsin, jnp.arctanh, jnp.sinh, jnp.cbrt, jnp.tan, lax.erf, lax.erf_inv)
        ),
        lax.lgamma(x + 2),
        lax.reduce_precision(x, 8, 23),
    ),
    floats(8, low=-0.9, high=0.9),
)
program("random_bits", lambda x: x + jax.random.uniform(jax.random.key(3), x.shape), ROWS)
program(
    "random_bit_generator",
    lambda key: [
        lax.rng_bit_generator(key, (3, 4), algorithm=algorithm) for algorithm in lax.RandomAlgorithm
    ],
    array(1, 2**32 - 1, 3, 2**31, dtype=np.uint32),
)
program("spectrum", lambda x: jnp.abs(jnp.fft.rfft(x)), floats(2, 16), shapes="b, _")

# Activations
for _name, _function, _builtins in [
    ("sigmoid", lambda x: nn.sigmoid(jnp.sin(x)), "SIN LOGISTIC"),
    ("silu", lambda x: nn.silu(jnp.sin(x)), "SIN LOGISTIC MUL"),
    ("relu6", nn.relu6, "RELU6"),
    ("elu", nn.elu, "ELU"),
    ("leaky_relu", nn.leaky_relu, "LEAKY_RELU"),
    ("hard_swish", nn.hard_swish, "HARD_SWISH"),
    ("tanh_gelu", nn.gelu, "GELU"),
    ("exact_gelu", lambda x: nn.gelu(x, approximate=False), "GELU"),
    ("softmax", nn.softmax, "SOFTMAX"),
    ("log_softmax", nn.log_softmax, "LOG_SOFTMAX"),
    ("softmax_of_columns", lambda x: nn.softmax(x, 0), "TRANSPOSE SOFTMAX TRANSPOSE"),
    ("others", lambda x: (nn.softplus(x), nn.selu(x), nn.mish(x), nn.celu(x, 2.0)), None),
    ("not_softmax", lambda x: (e := jnp.exp(x - x.max(0))) / e.sum(1, keepdims=True), None),
    ("not_sigmoid", lambda x: 1 / (2 + jnp.exp(-x)), None),
    ("not_erfc", lambda x: jnp.where(abs(x) < 1, 1 - x, x * x), None),
]:
    program(_name, _function, ROWS * 3, shapes="b, _", builtins=_builtins)


# Convolutions
def conv(x, kernel, strides=1, padding="SAME", layout="NHWC", seed=1, **options):
    count = x.ndim - 2
    names = (layout, "DHW"[-count:] + "IO", layout)
    strides = (strides,) * count if isinstance(strides, int) else strides
    filters = weights(*kernel, seed=seed)
    return lax.conv_general_dilated(
        x, filters, strides, padding, dimension_numbers=names, **options
    )


def transposed(x, size, stride, padding):
    count = x.ndim - 2
    return lax.conv_transpose(
        x, weights(*[size] * count, x.shape[-1], 3), (stride,) * count, padding
    )


def batch_norm(x):
    mean, variance, scale = (weights(x.shape[-1], seed=seed) for seed in (2, 3, 4))
    return (x - mean) * (lax.rsqrt(variance + 1) * scale) + mean


ANY_SIZE = "b, h, w, _"
for _name, _function, _builtins in [
    ("normalized", lambda x: nn.relu(batch_norm(conv(x, (3, 3, 4, 5), 2))), "CONV_2D"),
    ("dilated", lambda x: conv(x, (3, 2, 4, 5), rhs_dilation=(2, 3)), "CONV_2D"),
    ("grouped", lambda x: conv(x, (3, 3, 2, 6), 1, "VALID", feature_group_count=2), "CONV_2D"),
    ("depthwise", lambda x: conv(x, (3, 3, 1, 8), 2, feature_group_count=4), "DEPTHWISE_CONV_2D"),
    ("cropping", lambda x: conv(x, (3, 3, 4, 2), (1, 2), [(2, -1), (-1, 3)]), None),
    ("transposed_same", lambda x: transposed(x, 4, 2, "SAME") + weights(3), "TRANSPOSE_CONV"),
    ("transposed_odd", lambda x: transposed(x, 3, 2, "SAME"), "TRANSPOSE_CONV"),
    ("transposed_valid", lambda x: transposed(x, 3, 2, "VALID"), "TRANSPOSE_CONV"),
    (
        "transposed_sparse",
        lambda x: (transposed(x, 2, 3, "SAME"), transposed(x, 1, 2, "VALID")),
        None,
    ),
    ("transposed_explicit", lambda x: transposed(x, 3, 2, [(1, 2), (0, 4)]), None),
    (
        "transposed_grouped",
        lambda x: conv(
            x, (3, 3, 2, 4), 1, [(2, 1)] * 2, lhs_dilation=(2, 3), feature_group_count=2
        ),
        None,
    ),
    ("twice_strided", lambda x: conv(conv(x, (3, 3, 4, 4), 2), (3, 3, 4, 2), 2), "CONV_2D CONV_2D"),
]:
    _shapes = "b, h + 4, w + 4, _" if _name in ("grouped", "cropping") else ANY_SIZE
    program(f"conv_{_name}", _function, IMAGES, shapes=_shapes, builtins=_builtins)
program("conv_batch_groups", lambda x: conv(x, (2, 2, 4, 6), batch_group_count=2), IMAGES)
program(
    "conv_1d",
    lambda x: transposed(conv(x, (3, 4, 4), 1, [(4, 0)], "NWC", rhs_dilation=(2,)), 4, 2, "SAME"),
    floats(2, 9, 4),
    shapes="b, t, _",
)
program(
    "conv_3d",
    lambda x: transposed(conv(x, (2, 3, 3, 2, 3), 2, layout="NDHWC"), 3, 2, "SAME"),
    floats(1, 4, 5, 6, 2),
)


def pool(x, kind, size, stride, padding, **options):
    start = {lax.max: -np.inf, lax.min: np.inf, lax.add: 0.0, lax.mul: 1.0}[kind]
    return lax.reduce_window(x, start, kind, size, stride, padding, **options)


def channels_first(x):
    x = nn.relu(conv(x, (3, 3, 7, 4), layout="NCHW") + weights(4, 1, 1))
    x = pool(x, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return conv(x, (1, 1, 4, 2), layout="NCHW").mean((2, 3))


program(
    "channels_first",
    channels_first,
    IMAGES,
    shapes="b, ...",
    builtins="TRANSPOSE CONV_2D MAX_POOL_2D CONV_2D MEAN",
)

# Windows
THREE, TWO = (1, 3, 3, 1), (1, 2, 2, 1)
for _name, _function, _builtins in [
    ("max", lambda x: pool(x, lax.max, THREE, TWO, "SAME"), "MAX_POOL_2D"),
    ("average", lambda x: pool(x, lax.add, TWO, TWO, "VALID") / 4, "AVERAGE_POOL_2D"),
    (
        "average_inside",
        lambda x: (
            pool(x, lax.add, THREE, TWO, "SAME")
            / pool(jnp.ones_like(x[:1, ..., :1]), lax.add, THREE, TWO, "SAME")
        ),
        "AVERAGE_POOL_2D",
    ),
    ("average_with_padding", lambda x: pool(x, lax.add, THREE, TWO, "SAME") / 9, None),
    ("min", lambda x: pool(x, lax.min, THREE, TWO, [(0, 0), (2, 0), (1, 1), (0, 0)]), None),
    ("one_axis", lambda x: pool(x, lax.max, (1, 1, 3, 1), (1, 1, 2, 1), "SAME"), "MAX_POOL_2D"),
    ("channels", lambda x: pool(x, lax.add, (1, 1, 1, 3), (1, 1, 1, 1), "SAME"), None),
    ("product", lambda x: pool(x, lax.mul, TWO, TWO, "VALID"), None),
    ("dilated", lambda x: pool(x, lax.max, TWO, TWO, "VALID", window_dilation=TWO), None),
]:
    program(f"pool_{_name}", _function, IMAGES, shapes="b, h + 4, w + 4, _", builtins=_builtins)
program("pool_of_rows", lambda x: pool(x, lax.add, (1, 3), (1, 2), "SAME"), ROWS, shapes="b, t")
program(
    "pool_of_many_axes",
    lambda x: pool(x, lax.max, (1, 1, 1, 2, 2, 1), (1, 1, 1, 2, 1, 1), "VALID"),
    floats(2, 2, 3, 4, 3, 2),
)
program(
    "saliency",
    jax.grad(
        lambda x: (pool(nn.relu(conv(x, (3, 3, 4, 2), 2)), lax.max, THREE, TWO, "SAME") ** 2).sum()
    ),
    IMAGES,
    shapes="b, ...",
)
program("cumsum", lambda x: lax.cumsum(x, 1, True), ROWS, shapes="b, t", builtins="CUMSUM")
program("running", lambda x: (lax.cummax(x, 1), lax.cummin(x, 0, True)), ROWS, shapes="b, t")
program("running_others", lambda x: (lax.cumprod(x, 1), lax.cumlogsumexp(x, 1, True)), ROWS)

# Reductions and order
TIES = np.array([[1, 3, 3, -0.0, 0, 1], [0, -0.0, -2, -2, -np.inf, np.inf]], np.float32)
program(
    "argmax", lambda x: (x.argmax(1), x.argmin(0)), TIES, shapes="b, t", builtins="ARG_MAX ARG_MIN"
)
program("argmax_of_booleans", lambda x: x.argmax(1), bools(4, 5))
program("reduce_by_formula", lambda x: lax.reduce(x, 0, lambda a, b: a ^ b, (0, 1)), ints(3, 5))
program("reduce_from_start", lambda x: x.max(1, initial=1.5), ROWS)
program("moments", lambda x: (x.var(1), x.mean(0), nn.logsumexp(x, 1)), ROWS, shapes="b, t")
program(
    "layer_norm",
    lambda x: (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5),
    ROWS,
    shapes="b, _",
    builtins="MEAN SUB SQUARE MEAN ADD RSQRT MUL",
)
program("top_k", lambda x: lax.top_k(abs(x), 3), TIES, shapes="b, t + 3", builtins="ABS TOPK_V2")
program("approximate_top_k", lambda x: lax.approx_min_k(x, 2), ROWS)
program(
    "sort",
    lambda x: (jnp.argsort(x), jnp.argsort(x, 0, descending=True), jnp.sort(x)),
    np.concatenate([TIES, [array(np.nan, 1, -np.nan, np.inf, 0, -1)]]),
    shapes="b, t",
)
program("sort_by_two_keys", lambda a, b: jnp.lexsort((a, b)), ints(12), bools(12))

# Indexing
WILD = array(0, -1, 2, 7, -9, 2, dtype=np.int32)
program("lookup", lambda i: jnp.asarray(weights(5, 3))[i], WILD.reshape(2, 3), shapes="b, t")
program("take", lambda x, i: jnp.take(x, i, 1), ROWS, WILD, shapes=("b, t", "n"))
program(
    "take_along",
    lambda x, i: jnp.take_along_axis(x, i, 1),
    ROWS,
    WILD.reshape(3, 2),
    shapes=("b, t", "b, n"),
)
program("two_indices", lambda x, i: x[:, i, i[::-1], 1:3], IMAGES, WILD, shapes=("b, ...", "n"))
program(
    "windows_at_indices",
    jax.vmap(lambda x, i: lax.dynamic_slice(x, (i[0], i[1], 1), (2, 3, 2))),
    IMAGES,
    array(6, -1, 1, 9, dtype=np.int32).reshape(2, 2),
    shapes=("b, ...", "b, _"),
)
program(
    "slices",
    lambda x: (x[:, -1], x[:, 1:, ::2], x[::-1, :-1], x[..., 0]),
    IMAGES,
    shapes="b, h + 1, w, _",
)
program(
    "dynamic_slices",
    lambda x, i: (
        lax.dynamic_slice_in_dim(x, i, 2, 1),
        lax.dynamic_update_slice_in_dim(x, x[:, :2] * 2, i, 1),
        x[:, i],
    ),
    ROWS,
    np.int32(5),
    shapes=("b, t + 2", ""),
)
for _kind in ("add", "max", "mul"):
    program(
        f"scatter_{_kind}",
        lambda x, i, kind=_kind: getattr(x.at[:, i], kind)(x[:, :6] + 1),
        ROWS,
        WILD,
        shapes=("b, _", "_"),
    )
program("scatter_set", lambda x, i: x.at[i, 1:4].set(9.0), ROWS, WILD, shapes=("b, _", "n"))
program(
    "scatter_one",
    lambda x, i: (
        x.at[1].set(0.0),
        x.at[:, i].add(1.0),
        x.at[:, i - 4].set(2.0),
        x.at[:, ::2].add(1.0),
    ),
    ROWS,
    np.int32(7),
)
program(
    "scatter_batched",
    jax.vmap(lambda x, i: (lax.dynamic_update_slice(x, x[:2], (i,)), (x > 0).at[i].set(True))),
    ROWS,
    array(1, 9, 4, dtype=np.int32),
    shapes=("b, _", "b"),
)
program("segments", lambda x, i: jax.ops.segment_sum(x.T, i, 3), ROWS, WILD)
program(
    "pads",
    lambda x: (lax.pad(x, 1.5, [(1, -1, 1), (-2, 3, 2)]), jnp.pad(x, 1, "edge"), jnp.roll(x, 2, 1)),
    ROWS,
    shapes="b, _",
)
program(
    "mirror_pad",
    lambda x: jnp.pad(x, [(0, 0), (2, 1), (1, 3), (0, 0)], "reflect"),
    IMAGES,
    shapes="b, ...",
    builtins="MIRROR_PAD",
)
program("one_hot", lambda i: (nn.one_hot(i, 4), jnp.tile(i, 2), jnp.repeat(i, 2)), WILD, shapes="n")


def resized(method, height=14, width=16):
    return lambda x: jax.image.resize(x, (x.shape[0], height, width, 4), method)


for _name, _function, _builtins in [
    ("bilinear", resized("bilinear", 14, 19), "RESIZE_BILINEAR"),
    ("nearest", resized("nearest"), "RESIZE_NEAREST_NEIGHBOR"),
    ("repeated", lambda x: x.repeat(2, 1).repeat(3, 2), "RESIZE_NEAREST_NEIGHBOR"),
    ("antialiased", resized("bilinear", 3, 4), None),
    ("cubic", resized("cubic"), None),
    ("nearest_on_edges", resized("nearest", 5, 4), None),
]:
    program(f"resize_{_name}", _function, IMAGES, shapes="b, ...", builtins=_builtins)
program(
    "resize_any_size",
    lambda x: jax.image.resize(x, (x.shape[0], 2 * x.shape[1], 2 * x.shape[2], 4), "bilinear"),
    IMAGES,
    shapes=ANY_SIZE,
)


# Attention
def rotated(x):
    angles = jnp.arange(x.shape[1])[:, None, None] * array(1, 0.1)
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate(
        [a * jnp.cos(angles) - b * jnp.sin(angles), b * jnp.cos(angles) + a * jnp.sin(angles)], -1
    )


def attention(x, mask):
    q, k, v = (jnp.einsum("btd,dhk->bthk", x, weights(6, 2, 4, seed=seed)) for seed in range(3))
    scores = jnp.einsum("bqhk,bshk->bhqs", rotated(q), rotated(k)) / 2
    allowed = mask[:, None, None] & jnp.tril(jnp.ones((x.shape[1],) * 2, bool))
    mixed = jnp.einsum("bhqs,bshk->bqhk", nn.softmax(jnp.where(allowed, scores, -1e9)), v)
    return x + jnp.einsum("bqhk,hkd->bqd", mixed, weights(2, 4, 6)) + weights(6)


def library_attention(x, groups):
    q = (x @ weights(6, 8)).reshape(*x.shape[:2], 4, 2)
    k, v = jnp.split((x @ weights(6, 4 * groups)).reshape(*x.shape[:2], 2 * groups, 2), 2, 2)
    return nn.dot_product_attention(q, k, v, is_causal=True).reshape(*x.shape[:2], 8)


SEQUENCES = floats(2, 5, 6)
program("attention", attention, SEQUENCES, bools(2, 5), shapes=("b, t, _", "b, t"))
program("attention_of_jax", lambda x: library_attention(x, 4), SEQUENCES, shapes="b, t, _")
program("attention_in_groups", lambda x: library_attention(x, 2), SEQUENCES, shapes="b, t, _")
program(
    "dense",
    lambda x: nn.relu(x @ weights(6, 3) + weights(3)),
    SEQUENCES,
    shapes="b, t, _",
    builtins="FULLY_CONNECTED",
)
program("products", lambda x: (x[0] @ x[1], jnp.outer(x[0], x[1]), x.T @ x[:, 0]), ROWS)
program(
    "integer_product",
    lambda x: jnp.dot(x, x.T, preferred_element_type=np.int32),
    ints(3, 4, dtype=np.int8),
)


# Control flow
def lstm(x, reverse=False):
    def step(state, row):
        h, c = state
        i, f, g, o = jnp.split(row @ weights(6, 12) + h @ weights(3, 12) + weights(12), 4, -1)
        c = nn.sigmoid(f) * c + nn.sigmoid(i) * jnp.tanh(g)
        h = nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    return lax.scan(step, (jnp.zeros((x.shape[1], 3)),) * 2, x, reverse=reverse)[1]


program(
    "lstm",
    lstm,
    floats(5, 1, 6),
    shapes="t, b, _",
    builtins="PACK PACK UNIDIRECTIONAL_SEQUENCE_LSTM",
)
program("lstm_backwards", lambda x: lstm(x, reverse=True), SEQUENCES, shapes="t, b, _")
program(
    "lstm_backwards_to_its_end",
    lambda x: lstm(x, reverse=True)[::-1][-1:],
    floats(5, 1, 6),
    shapes="t, b, _",
    builtins="PACK PACK REVERSE_V2 SLICE UNIDIRECTIONAL_SEQUENCE_LSTM",
)
program(
    "lstm_rows_that_are_not_its_last_state",
    lambda x: (lstm(x)[-2], lstm(x)[-1, :, 1:], lstm(x, reverse=True)[-1]),
    floats(5, 2, 6),
    shapes="t + 2, b, _",
)
program(
    "reading_past_the_end",
    lambda x: lax.fori_loop(
        -2, 9, lambda i, total: total * 0.5 + lax.dynamic_index_in_dim(x, i), x[:1]
    ),
    ROWS,
    shapes="b, t",
)
program(
    "branches",
    lambda x, i: (
        lax.switch(i, [jnp.sin, jnp.cos, lambda y: y * 0], x),
        lax.cond(x.sum() > 0, lambda: x + 1, lambda: jnp.ones_like(x)),
        lax.while_loop(lambda y: y.max() < 9, lambda y: abs(y) * 2, x),
    ),
    ROWS,
    np.int32(1),
    shapes=("b, t", ""),
)
program(
    "computed_sizes",
    lambda x: x.reshape(-1, 2).sum(1) / x.shape[0],
    floats(4, 3),
    shapes="2 * b, t",
)
program("rolled", lambda x: jnp.roll(x, 2, 1), ROWS, shapes="b, t")


def layers_after_a_stride(x):
    """JAX and the convolution's shape rule each have their own formula for the new length."""

    def layer(y, matrix):
        heads = (y @ matrix).reshape(*y.shape[:2], 2, 2)
        return y + nn.softmax(heads).reshape(y.shape) + jnp.arange(y.shape[1])[:, None], None

    return lax.scan(layer, conv(x, (3, 6, 4), 2, layout="NWC"), weights(2, 4, 4))[0]


program("layers_after_a_stride", layers_after_a_stride, SEQUENCES, shapes="b, t, _")
program(
    "branch_after_a_stride",
    lambda x: lax.cond(x.sum() > 0, jnp.ones_like, jnp.sin, conv(x, (3, 6, 4), 2, layout="NWC")),
    SEQUENCES,
    shapes="b, t, _",
)
