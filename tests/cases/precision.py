import numpy as np

from tests.support.case import Case, floats


def dense(dtype):
    def build(tf, x):
        weights = tf.cast(floats(80, 60, low=-0.2, high=0.2), dtype)
        return tf.cast(tf.nn.relu(tf.matmul(tf.cast(x, dtype), weights)), x.dtype)

    return build


def masked(tf, x):
    return tf.nn.softmax(x + tf.cast(x < 0, x.dtype) * np.finfo(np.float64).min)


def scanned(tf, x):
    """A loop with a tensor list, and a branch inside it."""

    def step(total, row):
        return tf.cond(row[0] > 0, lambda: total + row, lambda: total * 0.5)

    return tf.scan(step, x)


HALVES, DOUBLES = floats(2, 80, dtype=np.float16), floats(2, 80, dtype=np.float64)

CASES = [
    Case("float64_loop", scanned, [DOUBLES.reshape(8, 20)]),
    Case("float16_loop", scanned, [HALVES.reshape(8, 20)], tolerance=5e-3),
    Case(
        "mixed_float16",
        dense("float16"),
        [floats(2, 80)],
        builtins="FULLY_CONNECTED",
        tolerance=5e-3,
    ),
    Case(
        "mixed_bfloat16",
        dense("bfloat16"),
        [floats(2, 80)],
        builtins="FULLY_CONNECTED",
        tolerance=2e-2,
    ),
    Case(
        "float16_edges",
        dense("float16"),
        [HALVES],
        builtins="CAST FULLY_CONNECTED CAST",
        tolerance=5e-3,
    ),
    Case(
        "float64_edges",
        dense("float64"),
        [DOUBLES],
        builtins="CAST FULLY_CONNECTED CAST",
        allow_float32=True,
    ),
    Case("passed_through", lambda tf, x: [x, x * 2], [DOUBLES], dynamic=True),
    Case("largest_float64_stays_finite", masked, [DOUBLES], allow_float32=True, dynamic=True),
    Case(
        "true_division_of_sizes",
        lambda tf, x: tf.cast(tf.math.ceil(tf.shape(x)[1] / 3), tf.int32),
        [floats(2, 8)],
        dynamic=True,
    ),
    Case("bits_of_float16", lambda tf, x: tf.bitcast(x * 2, tf.int16), [HALVES], dynamic=True),
    Case("float16_from_bits", lambda tf, x: tf.bitcast(x, tf.float16) * 2, [HALVES.view(np.int16)]),
    Case(
        "complex128_edges",
        lambda tf, x: x * x,
        [DOUBLES.view(np.complex128)],
        allow_float32=True,
        dynamic=True,
    ),
]
