"""The ops that wrap XLA's own, and two models in the style of older versions of jax2tf."""

import numpy as np

from tests.cases.general_layouts import compiled
from tests.support.case import Case, bools, floats, ints, op


def case(name, function, *inputs, **fields):
    """`function` takes tensorflow, its module of XLA ops, and the inputs."""

    def build(tf, *given):
        from tensorflow.compiler.tf2xla.python import xla

        return compiled(tf, lambda *inner: function(tf, xla, *inner), *given)

    return Case(name, build, inputs, **fields)


def numbers(kind, **fields):
    from tensorflow.compiler.xla import xla_data_pb2

    return getattr(xla_data_pb2, f"{kind}DimensionNumbers")(**fields)


def on_scalars(tf, function, *dtypes):
    specs = [tf.TensorSpec((), dtype) for dtype in dtypes]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def pairwise(tf, function, x):
    return on_scalars(tf, lambda a, b: function(a, b), x.dtype, x.dtype)


def dot(xla, a, b, summed, batch=((), ()), **options):
    axes = numbers(
        "Dot",
        lhs_contracting_dimensions=summed[0],
        rhs_contracting_dimensions=summed[1],
        lhs_batch_dimensions=batch[0],
        rhs_batch_dimensions=batch[1],
    )
    return xla.dot_general(a, b, axes, **{"use_v2": True} | options)


def conv(xla, x, weights, stride=1, padding=((0, 0), (0, 0)), **options):
    axes = numbers(
        "Convolution",
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        kernel_spatial_dimensions=[0, 1],
        output_feature_dimension=3,
        output_spatial_dimensions=[1, 2],
    )
    options = {"use_v2": True} | options
    return xla.conv(x, weights, [stride] * 2, padding, [1, 1], [1, 1], axes, **options)


def windows(tf, xla, x, function, start, window, **settings):
    return xla.reduce_window(
        x, tf.constant(start, x.dtype), pairwise(tf, function, x), window, **settings
    )


def reduce(tf, xla, x, function, start, axes):
    return xla.reduce(x, tf.constant(start, x.dtype), axes, pairwise(tf, function, x))


def scatter(name, function, *inputs, **fields):
    def build(tf, xla, x, starts, updates):
        combine = pairwise(tf, lambda a, b: function(tf, a, b), x)
        return xla.scatter(x, starts, updates, combine, numbers("Scatter", **fields))

    return case(f"XlaScatter-{name}", build, *inputs)


def argmax(tf, xla, x):
    def better(a, i, b, j):
        keeps = tf.logical_or(a > b, tf.not_equal(a, a))
        is_first = tf.logical_or(keeps, tf.logical_and(tf.equal(a, b), i < j))
        return tf.where(keeps, a, b), tf.where(is_first, i, j)

    places = tf.broadcast_to(tf.reshape(tf.range(tf.shape(x)[1]), [1, -1]), tf.shape(x))
    reducer = on_scalars(tf, better, *[x.dtype, tf.int32] * 2)
    return xla.variadic_reduce([x, places], [tf.constant(-np.inf), tf.constant(0)], [1], reducer)


def total_and_peak(tf, xla, x, y):
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops

    reducer = on_scalars(tf, lambda a, b, c, d: (a + c, tf.maximum(b, d)), *[x.dtype] * 4)
    return gen_xla_ops.xla_variadic_reduce([x, y], [0.0, -np.inf], [0], reducer)


def sort_by_two_keys(tf, xla, a, b, carried):
    def precedes(a1, a2, b1, b2, c1, c2):
        return tf.logical_or(a1 < a2, tf.logical_and(tf.equal(a1, a2), tf.abs(b1) > tf.abs(b2)))

    dtypes = [x.dtype for x in (a, b, carried) for _ in range(2)]
    return xla.variadic_sort([a, b, carried], 0, on_scalars(tf, precedes, *dtypes), True)


def unpool(tf, xla, x, source):
    functions = (pairwise(tf, function, x) for function in (tf.greater_equal, tf.add))
    padding = [[0, 0], [1, 1], [0, 1], [0, 0]]
    return xla.select_and_scatter(x, [1, 3, 2, 1], [1, 2, 1, 1], padding, source, 0.0, *functions)


def counting(tf, xla, x, count):
    specs = [tf.TensorSpec((), tf.int32), tf.TensorSpec((), tf.int32), tf.TensorSpec([2, 2])]
    condition, body = (
        tf.function(function, autograph=False).get_concrete_function(*specs)
        for function in (
            lambda i, n, y: i < n,
            lambda i, n, y: (i + 1, n, tf.tanh(dot(xla, y, y, ([1], [0])))),
        )
    )
    return xla.while_loop([tf.constant(0), count, x], condition, body)[2]


def factors(tf, xla, x):
    s, u, v = xla.svd(x, 100, 1e-7)
    return s, tf.matmul(u[:, :2] * s, v, transpose_b=True), tf.matmul(u, u, transpose_a=True)


def spectrum(tf, xla, x):
    values, vectors = xla.self_adjoint_eig(x, False, 100, 1e-7)
    return values, tf.matmul(vectors * values, vectors, transpose_b=True)


def random_bits(dtype, length):
    def build(tf, xla, state):
        following, bits = xla.rng_bit_generator(1, tf.bitcast(state, tf.uint64), [3, 3], dtype)
        return tf.bitcast(following, tf.int64), tf.cast(bits, tf.int64)

    state = np.array([7, -2, 5][:length], np.int64)
    return case(f"XlaRngBitGenerator-{dtype}", build, state)


def threefry(dtype, *shape):
    def build(tf, xla, state):
        sizes = np.array(shape, np.int32)
        following, bits = xla.rng_bit_generator(2, tf.bitcast(state, tf.uint64), sizes, dtype)
        return tf.bitcast(following, tf.int64), tf.cast(bits, tf.int64)

    name = "-".join(map(str, ["threefry", dtype, *shape]))
    return case(name, build, np.array([-(2**61) + 7, -2], np.int64))


def bounded_normal(tf, xla, seed, means, deviation):
    bounds = [-1.0, -np.inf, 0.5], [1.0, 0.0, np.inf]
    return tf.random.stateless_parameterized_truncated_normal(
        [4, 2, 3], seed, means, deviation, *bounds
    )


def internal(name, **arguments):
    """An op that has no Python wrapper."""
    from tensorflow.python.framework import op_def_library

    return op_def_library._apply_op_helper(name, name[1:], **arguments)[2].outputs


def softmax(tf, x):
    def kept(y):
        return tf.reshape(y, [*x.shape[:-1], 1])

    powers = tf.exp(x - tf.stop_gradient(kept(tf.reduce_max(x, [x.shape.rank - 1]))))
    return powers / kept(tf.reduce_sum(powers, [x.shape.rank - 1]))


def conv_net(tf, xla, x):
    def biased(y, *shape):
        return y + tf.reshape(floats(shape[-1]), shape)

    halving = {"window": [1, 2, 2, 1], "window_strides": [1, 2, 2, 1]}
    x = tf.maximum(
        biased(conv(xla, x, floats(3, 3, 3, 8) / 4, padding=[[1, 1]] * 2), 1, 1, 1, 8), 0.0
    )
    x = windows(tf, xla, x, tf.maximum, -np.inf, **halving)
    x = conv(xla, x, floats(3, 3, 1, 8) / 4, padding=[[1, 1]] * 2, feature_group_count=8)
    x = windows(tf, xla, tf.maximum(biased(x, 1, 1, 1, 8), 0.0), tf.add, 0.0, **halving) / 4.0
    x = tf.reshape(x, [2, 32])
    return softmax(tf, biased(dot(xla, x, floats(32, 5) / 8, ([1], [0])), 1, 5))


def attention(tf, xla, ids):
    rows = numbers(
        "Gather", offset_dims=[2], collapsed_slice_dims=[0], start_index_map=[0], index_vector_dim=2
    )
    x = xla.gather(floats(11, 8), tf.reshape(ids, [2, 5, 1]), rows, [1, 8])
    q, k, v = (dot(xla, x, floats(8, 2, 4, seed=n) / 4, ([2], [0])) for n in range(3))
    weights = softmax(tf, dot(xla, q, k, ([3], [3]), ([0, 2], [0, 2])) / 2.0)
    mixed = tf.transpose(dot(xla, v, weights, ([1], [3]), ([0, 2], [0, 1])), [0, 3, 1, 2])
    return x + dot(xla, mixed, floats(2, 4, 8) / 4, ([2, 3], [0, 1]))


def bytes_of(*shape, low=-128):
    return ints(*shape, low=low, high=128, dtype=np.int8)


ROWS = {"update_window_dims": [1], "inserted_window_dims": [0], "index_vector_dim": 1}
ROWS |= {"scatter_dims_to_operand_dims": [0]}
STARTS = np.array([[1], [4], [1], [-1], [3], [1]], np.int32)
SIGNED = np.array([[0.0, -0.0, np.inf, -1.5, 2.0], [3.0, -np.inf, 1.0, 0.5, -0.0]], np.float32)
ROUNDED = np.array([1.0625, 1.1875, -3.3, 1.5, 3.0, 0.01, 5e-5, 250.0, 7e4], np.float32)
CASES = [
    case(
        "conv_net",
        conv_net,
        floats(2, 8, 8, 3),
        builtins="CONV_2D MAX_POOL_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D RESHAPE "
        "FULLY_CONNECTED SOFTMAX",
    ),
    case("attention", attention, ints(2, 5, low=0, high=11)),
    case(
        "XlaConv-strided",
        lambda tf, xla, x: conv(xla, x, floats(3, 3, 2, 3), 2, [[0, 1]] * 2, use_v2=False),
        floats(2, 6, 6, 2),
        builtins="CONV_2D",
        dynamic=True,
    ),
    case(
        "XlaConvV2-batch_groups",
        lambda tf, xla, x: conv(xla, x, floats(2, 2, 2, 4), batch_group_count=2),
        floats(4, 3, 3, 2),
    ),
    case(
        "XlaConvV2-bytes",
        lambda tf, xla, x: conv(
            xla, x, bytes_of(2, 2, 400, 2, low=100), preferred_element_type=tf.int32
        ),
        bytes_of(1, 2, 3, 400, low=100),
    ),
    case(
        "XlaConvV2-more_bytes_than_floats_sum",
        lambda tf, xla, x: conv(
            xla,
            tf.tile(x, [1, 1, 1, 17000]),
            np.full((1, 1, 68000, 1), 127, np.int8),
            padding=[[0, 0]] * 2,
            preferred_element_type=tf.int32,
        ),
        bytes_of(1, 1, 2, 4, low=100),
        converts=False,
    ),
    case(
        "XlaDot-matrices",
        lambda tf, xla, x: dot(xla, x, floats(4, 3), ([1], [1]), use_v2=False),
        floats(2, 3),
        builtins="FULLY_CONNECTED",
        dynamic=True,
    ),
    case(
        "XlaDotV2-batch_in_the_middle",
        lambda tf, xla, a, b: dot(xla, a, b, ([3, 0], [0, 1]), ([1], [3])),
        floats(2, 3, 4, 5),
        floats(5, 2, 6, 3),
        dynamic=True,
    ),
    case(
        "XlaDotV2-bytes",
        lambda tf, xla, a, b: dot(xla, a, b, ([1], [0]), preferred_element_type=tf.int32),
        bytes_of(2, 1500, low=100),
        bytes_of(1500, 2, low=100),
        dynamic=True,
    ),
    case(
        "XlaEinsum", lambda tf, xla, a, b: xla.einsum(a, b, "ab,cb->ca"), floats(2, 3), floats(4, 3)
    ),
    case(
        "XlaPad",
        lambda tf, xla, x, filler: xla.pad(x, filler, [1, -2], [-1, 2], [0, 2]),
        floats(3, 4),
        floats(),
        dynamic=True,
    ),
    case(
        "XlaReduce-sum",
        lambda tf, xla, x: reduce(tf, xla, x, tf.add, 0, [0, 2]),
        floats(2, 3, 5),
        builtins="SUM",
        dynamic=True,
    ),
    case(
        "XlaReduce-any",
        lambda tf, xla, x: reduce(tf, xla, x, tf.logical_or, False, [1]),
        bools(6, 2),
    ),
    case(
        "XlaReduce-own_function",
        lambda tf, xla, x: reduce(tf, xla, x, lambda a, b: tf.reshape(a + b + a * b, []), 0, [1]),
        floats(2, 5, low=0, high=1),
    ),
    case("XlaVariadicReduce", total_and_peak, floats(5, 2), floats(5, 2, seed=1), dynamic=True),
    case(
        "XlaVariadicReduceV2-argmax",
        argmax,
        floats(3, 7),
        builtins="ARG_MAX REDUCE_MAX",
        dynamic=True,
    ),
    case(
        "XlaReduceWindow-dilated",
        lambda tf, xla, x: windows(
            *(tf, xla, x, tf.minimum, np.inf, [2, 3]),
            window_strides=[1, 2],
            base_dilations=[2, 1],
            window_dilations=[1, 2],
            padding=[[0, 0], [2, 1]],
        ),
        floats(3, 7),
    ),
    case(
        "XlaReduceWindow-running_total",
        lambda tf, xla, x: windows(tf, xla, x, tf.add, 0, [1, 5], padding=[[0, 0], [4, 0]]),
        floats(2, 5),
        builtins="CUMSUM",
    ),
    case("XlaSelectAndScatter-unpool", unpool, floats(1, 5, 3, 2), floats(1, 3, 3, 2)),
    scatter("add", lambda tf, a, b: a + b, floats(4, 2), STARTS, floats(6, 2), **ROWS),
    scatter(
        "maximum", lambda tf, a, b: tf.maximum(a, b), floats(4, 2), STARTS, floats(6, 2), **ROWS
    ),
    scatter(
        "windows",
        lambda tf, a, b: b,
        floats(5, 4),
        np.array([[0, 2, 1], [0, 3, 4]], np.int32),
        floats(2, 3, 2),
        update_window_dims=[0, 2],
        scatter_dims_to_operand_dims=[1, 0],
        index_vector_dim=0,
    ),
    case("XlaSort", lambda tf, xla, x: xla.sort(x), floats(2, 6), dynamic=True),
    case(
        "XlaKeyValueSort-signs",
        lambda tf, xla, x: xla.key_value_sort(x, tf.reshape(tf.range(10), [2, 5]))[1],
        SIGNED,
    ),
    case(
        "XlaVariadicSort",
        sort_by_two_keys,
        ints(11, 2, low=0, high=3),
        ints(11, 2, low=-2, high=3, seed=1),
        floats(11, 2),
        dynamic=True,
    ),
    *(
        case(
            f"XlaReducePrecision-{exponent}_{mantissa}",
            lambda tf, xla, x, bits=(exponent, mantissa): xla.reduce_precision(x, *bits) / x,
            ROUNDED,
        )
        for exponent, mantissa in ((8, 7), (5, 10), (4, 3), (8, 0))
    ),
    case(
        "XlaBroadcastHelper", lambda tf, xla, a, b: xla.sub(a, b, [1]), floats(3), floats(2, 3, 4)
    ),
    case(
        "XlaOptimizationBarrier",
        lambda tf, xla, a, b: tf.add(*xla.optimization_barrier(a, b)),
        floats(3),
        floats(2, 3),
        builtins="ADD",
    ),
    case(
        "XlaSetDynamicDimensionSize",
        lambda tf, xla, x, size: tf.reduce_sum(
            xla.set_dynamic_dimension_size(x, 1, xla.set_bound(size, 5)), 1
        ),
        floats(2, 5),
        np.int32(3),
    ),
    case("XlaWhile", counting, floats(2, 2), np.int32(3)),
    case("XlaSvd", factors, floats(3, 2), tolerance=1e-4),
    case("XlaSelfAdjointEig-upper", spectrum, floats(3, 3), tolerance=1e-4),
    random_bits("uint32", 3),
    random_bits("uint64", 2),
    random_bits("uint8", 2),
    threefry("uint32", 3, 2, 4),
    threefry("uint8", 3, 5, 5),
    threefry("uint64", 2, 3),
    threefry("uint32"),
    case(
        "bounded_normal", bounded_normal, np.int32([7, -3]), np.float32([[0], [1]]), np.float32(2)
    ),
    case(
        "XlaDequantize",
        lambda tf, xla, x: [
            tf.cast(
                xla.dequantize(tf.bitcast(x, tf.uint32), -1.3, 2.1, "MIN_COMBINED", flips),
                "float32",
            )
            for flips in (False, True)
        ],
        ints(2, 3, 2, low=-(2**31), high=2**31),
        tolerance=1e-2,
    ),
    case(
        "XlaSplitND",
        lambda tf, xla, x: tf.raw_ops.XlaSplitND(input=x, N=6, num_splits=[2, 3], paddings=[1, 0]),
        floats(3, 6),
    ),
    case(
        "XlaConcatND",
        lambda tf, xla, *parts: tf.raw_ops.XlaConcatND(
            inputs=parts, num_concats=[2, 3], paddings=[1, 0]
        ),
        *(floats(2, 2, seed=n) for n in range(6)),
    ),
    Case(
        "internal",
        lambda tf, x: [
            *internal("_EagerConst", input=x),
            *internal("_ListToArray", input=[x, -x], T=x.dtype, N=2),
            *internal("_ArrayToList", input=[x, -x], out_types=[x.dtype] * 2),
        ],
        [floats(2)],
    ),
    Case(
        "_UnaryOpsComposition",
        lambda tf, x: internal("_UnaryOpsComposition", x=x, op_names=["Tanh", "Neg", "Relu"]),
        [floats(5)],
    ),
    case(
        "_FusedBatchNormEx",
        lambda tf, xla, x, side, scale: internal(
            "_FusedBatchNormEx",
            x=x,
            side_input=[side],
            scale=scale,
            offset=-scale,
            mean=scale,
            variance=scale,
            epsilon=0.01,
            exponential_avg_factor=1.0,
            data_format="NHWC",
            activation_mode="Relu",
            is_training=False,
        )[0],
        floats(2, 2, 2, 4),
        floats(2, 2, 2, 4, seed=1),
        floats(4, low=0.5),
    ),
    op(
        "RandomGammaGrad",
        "plain",
        floats(4, 1, low=0.2, high=9),
        floats(5, low=0.01, high=14),
        tolerance=2e-4,
    ),
    op("DeviceIndex", "cpu", device_names=["GPU", "CPU"]),
    case(
        "FakeParam",
        lambda tf, xla: tf.raw_ops.Shape(
            input=tf.raw_ops.FakeParam(dtype=tf.float32, shape=[2, 3])
        ),
    ),
]
