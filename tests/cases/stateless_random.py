import numpy as np

from tests.support.case import Case, const, floats, ints, op, strings

SEED = np.array([7, -3], np.int32)
WIDE_SEED = np.array([2**40 + 5, -(2**50)], np.int64)
KEY = np.array([0xFEDCBA98_76543210], np.uint64)
COUNTER = np.array([12345, 2**63 + 9], np.uint64)
PHILOX, AUTOMATIC = 1, 3
KEYED = (KEY, COUNTER, PHILOX)


def sizes(*shape):
    return np.array(shape, np.int32)


def as_float32(draw, dtype):
    return lambda tf, seed: tf.cast(getattr(tf.random, draw)([37], seed, dtype=dtype), "float32")


def between(name, low, high, dtype):
    return op("StatelessRandomUniformIntV2", name, [41], *KEYED, dtype(low), dtype(high))


def gamma(name, shape, alpha, **fields):
    return op("StatelessRandomGammaV3", name, shape, *KEYED, np.float32(alpha), **fields)


def nothing_drawn(draw):
    """With a number after it: LiteRT's Python API cannot fetch an empty result of RESHAPE."""

    def build(tf, shape, seed):
        return tf.concat([getattr(tf.random, draw)(shape, seed), [1.0]], 0)

    return Case(f"{draw}-fed_empty", build, [sizes(0), SEED])


def algorithm_from_op(tf, key, counter):
    algorithm = tf.raw_ops.StatelessRandomGetAlg()
    return tf.raw_ops.StatelessRandomUniformV2(shape=[3], key=key, counter=counter, alg=algorithm)


def algorithm_with_key(tf, seed):
    key, counter, algorithm = tf.raw_ops.StatelessRandomGetKeyCounterAlg(seed=seed)
    return tf.raw_ops.StatelessRandomNormalV2(shape=[3], key=key, counter=counter, alg=algorithm)


def noise_like(tf, x, seed):
    return x + tf.random.stateless_normal(tf.shape(x), seed)


def flip_some(tf, images, seed):
    is_flipped = tf.random.stateless_uniform([tf.shape(images)[0], 1, 1, 1], seed) < 0.5
    return tf.where(is_flipped, images[:, :, ::-1], images)


MASKED_LOGITS = np.array([[0, -np.inf, 1, np.nan], [np.inf, 300, 301, -np.inf]], np.float32)

CASES = [
    op("StatelessRandomGetKeyCounter", "int32", SEED, dynamic=True),
    op("StatelessRandomGetKeyCounter", "int64", WIDE_SEED),
    op("StatelessRandomGetKeyCounterAlg", "plain", SEED),
    Case("algorithm_from_op", algorithm_from_op, [KEY, COUNTER]),
    Case("algorithm_with_key", algorithm_with_key, [SEED]),
    op("StatelessRandomUniform", "plain", [3, 5], SEED, tolerance=0),
    op("StatelessRandomUniform", "constant_seed", sizes(3, 5), [1, 2], tolerance=0),
    op("StatelessRandomUniformV2", "scalar", const(sizes()), *KEYED, tolerance=0),
    op("StatelessRandomUniformV2", "empty", [2, 0], *KEYED),
    nothing_drawn("stateless_uniform"),
    op("StatelessRandomUniformV2", "int64_shape", np.array([2, 3]), KEY, COUNTER, AUTOMATIC),
    op("StatelessRandomUniformV2", "fed_algorithm", [3], KEY, COUNTER, np.int32(1), converts=False),
    *(
        op("StatelessRandomUniformV2", name, [19], KEY, np.array(counter, np.uint64), PHILOX)
        for name, counter in {
            "carry_32": [2**32 - 2, 0],
            "carry_63": [2**63 - 2, 0],
            "carry_64": [2**64 - 2, 2**32 - 1],
            "carry_128": [2**64 - 2, 2**64 - 1],
            "long_counter": [1, 2, 3],
        }.items()
    ),
    *(
        Case(f"{draw}-{dtype}", as_float32(draw, dtype), [SEED])
        for draw in ("stateless_uniform", "stateless_normal", "stateless_truncated_normal")
        for dtype in ("float16", "bfloat16", "float64")
    ),
    op("StatelessRandomUniformFullInt", "plain", [5], SEED, dtype="int32"),
    *(
        op("StatelessRandomUniformFullIntV2", dtype, [3, 3], *KEYED, dtype=dtype)
        for dtype in ("int32", "uint32", "int64", "uint64")
    ),
    op("StatelessRandomUniformInt", "plain", [2, 7], WIDE_SEED, -3, 9),
    between("int32", -5, 12, np.int32),
    between("int32_widest", -(2**31), 2**31 - 1, np.int32),
    between("int64", -5, 12, np.int64),
    between("int64_wide", 3, 2**63 - 2**60, np.int64),
    between("int64_wider", -(2**62), 2**63 - 2**60, np.int64),
    between("int64_widest", -(2**63), 2**63 - 1, np.int64),
    op("StatelessRandomNormal", "plain", [3, 5], SEED),
    op("StatelessRandomNormalV2", "many", [501], *KEYED),
    nothing_drawn("stateless_normal"),
    op("StatelessTruncatedNormal", "plain", sizes(3, 5), SEED),
    op("StatelessTruncatedNormalV2", "many", [1001], *KEYED),
    op("StatelessTruncatedNormalV2", "empty", [0], *KEYED),
    nothing_drawn("stateless_truncated_normal"),
    Case("noise_like", noise_like, [floats(2, 3, 5), SEED], dynamic=True),
    Case("flip_some", flip_some, [floats(6, 2, 3, 1), SEED], dynamic=True),
    op("StatelessShuffle", "long", np.arange(500, dtype=np.int32), *KEYED, dynamic=True),
    op("StatelessShuffle", "rows", floats(7, 2), *KEYED, dynamic=True),
    op("StatelessShuffle", "two", ints(2), *KEYED),
    op("StatelessShuffle", "one", floats(1, 3), *KEYED),
    op("StatelessShuffle", "empty", floats(0, 3), *KEYED),
    op("StatelessShuffle", "scalar", floats(), *KEYED),
    op("StatelessShuffle", "strings", strings(["a", "b", "c", "d"]), *KEYED),
    op("StatelessMultinomial", "one_row", floats(1, 50), 200, SEED, dynamic=True),
    op("StatelessMultinomial", "rows", floats(3, 4), np.int32(5), SEED, output_dtype="int32"),
    op("StatelessMultinomial", "masked", MASKED_LOGITS, 9, SEED),
    op("StatelessMultinomial", "no_samples", floats(2, 3), 0, SEED),
    op("StatelessRandomGammaV2", "plain", sizes(4, 2), SEED, np.float32([0.5, 3])),
    gamma("small", [2000], 0.02),
    gamma("mixup", sizes(5), 0.2),
    gamma("exponential", [50], 1),
    gamma("often_rejected", [2000], 1.01),
    gamma("large", [300, 2], [500, 1e6]),
    gamma("matrix", [4, 2, 3], [[0.3, 1, 2], [7, 0.9, 1]]),
    gamma("scalar", const(sizes()), 2),
    gamma("empty", [0, 2], [1, 2]),
    gamma("fed_empty", sizes(0, 2), [1, 2]),
    op(
        "StatelessRandomPoisson",
        "plain",
        [60, 6],
        SEED,
        np.float32([0, 0.3, 9.9, 10, 57, 900]),
        dtype="int32",
        dynamic=True,
    ),
    op("StatelessRandomPoisson", "empty", sizes(0, 2), SEED, np.float32([1, 20]), dtype="int64"),
    op(
        "StatelessRandomBinomial",
        "plain",
        [20, 4, 6],
        SEED,
        np.float32([[0], [1], [30], [800]]),
        np.float32([0, 0.01, 0.4, 0.7, 0.99, 1]),
        dynamic=True,
    ),
    op("StatelessRandomBinomial", "scalars", [9], SEED, np.float32(40), 0.5, dtype="int32"),
]
