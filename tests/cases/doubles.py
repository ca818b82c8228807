"""Float64 that must be narrowed at no cost, kept exactly or refused; and rounding to halves."""

import numpy as np

from tests.support.case import Case, floats

TIMES = 1.7e9 + np.array([0, 1.25, 5.001, 30.5, 86400.125, 3e5])
MILLISECONDS = np.int64([1700000001000, 1700000031999, -1700000059001, 2**62 + 999])
IDS, ROWS = np.int32([1, 2, 3, 16777217, -9, 2**31 - 1]), floats(10, 3)
EDGES = np.float32([1.0001, 2049, 70000, -1e-9, 0.1, 255.9])


def exact(name, build, *inputs, **fields):
    return Case(name, build, inputs, **{"dynamic": True, "tolerance": 0} | fields)


def near(name, build, *inputs, **fields):
    return exact(name, build, *inputs, **{"tolerance": 1e-6} | fields)


def up(tf, x):
    return tf.cast(x, tf.float64)


def down(tf, x):
    return tf.cast(x, tf.float32)


def whole(tf, x):
    return tf.cast(x, tf.int32)


def half(tf, x):
    return tf.cast(x, tf.float16)


def positions(tf, x):
    angles = tf.range(up(tf, tf.shape(x)[0]))[:, None] * np.array([1e6, 0.37, 1e-4])
    return x + down(tf, tf.sin(angles)) + down(tf, tf.cos(angles))


def softmax(tf, x):
    powers = tf.exp(up(tf, x) * 100)
    return down(tf, powers / tf.reduce_sum(powers, -1, keepdims=True))


def variance(tf, x):
    x = up(tf, x)
    return down(tf, tf.reduce_mean(x * x, 0) - tf.reduce_mean(x, 0) ** 2)


def moved(tf, t):
    rows = tf.reshape(tf.concat([t, tf.reverse(t, [0])], 0), [-1, 2])
    return [*tf.unstack(rows, 2, 1), *tf.split(t, 2), tf.pad(t, [[1, 1]]), tf.gather(t, [3, 0])]


def latest(tf, t):
    return tf.scan(lambda a, b: tf.cond(b - a > 2, lambda: b, lambda: a + 1e-3), t)


def vast_histogram(tf, x):
    return tf.histogram_fixed_width(x, np.int64([-(2**61), 2**62 + 2**61 - 1]), 7)


def polar(tf, z):
    return [tf.abs(z), tf.math.angle(z), tf.math.real(z), tf.math.imag(z)]


SLOPES = np.array([0, -0.3, 7, 1e-200, -1e200, 0.3 + 1e-12, -0.0, np.inf])

CASES = [
    exact("gaps", lambda tf, t: t[1:] - t[:-1], TIMES),
    exact("hash", lambda tf, x: whole(tf, tf.floor(up(tf, x) * 2654435761.0) % 1000), IDS),
    exact("golden_hash", lambda tf, x: whole(tf, up(tf, x) * 0.6180339887498949 % 1 * 1e6), IDS),
    exact("second", lambda tf, x: tf.cast(tf.floor(x / 1000) % 60, tf.int64), MILLISECONDS),
    exact("moved", moved, TIMES),
    exact("loop", latest, TIMES),
    exact("later", lambda tf, t: [t > 1.7e9 + 1, tf.argmax(-t), tf.reduce_max(t)], TIMES),
    exact(
        "uint64", lambda tf, x: tf.cast(up(tf, x) - 2048, tf.uint64), np.uint64([2**64 - 1, 5000])
    ),
    exact("beyond_float32", lambda tf, x: down(tf, up(tf, x) * 1e60 / 1e59), ROWS),
    exact("share_of_size", lambda tf, x: x[: whole(tf, up(tf, tf.shape(x)[0]) * 0.7)], ROWS),
    exact(
        "side_of_square", lambda tf, x: whole(tf, tf.sqrt(up(tf, x))), np.int32([46340**2 - 1, 49])
    ),
    exact(
        "floor_of_third",
        lambda tf, x: whole(tf, tf.floor(x % 2**30 / 3)),
        IDS,
        builtins="FLOOR_MOD FLOOR_DIV",
    ),
    exact(
        "thirds",
        lambda tf, x: [whole(tf, f(x / 3)) for f in (tf.floor, tf.math.ceil, tf.identity)],
        IDS,
    ),
    exact("eighths", lambda tf, x: whole(tf, tf.math.ceil(up(tf, x) * 0.375)), IDS),
    exact(
        "only_moved", lambda tf, x: down(tf, tf.transpose(up(tf, x))), ROWS, builtins="TRANSPOSE"
    ),
    near("pixels", lambda tf, x: down(tf, x / 255), IDS, builtins="CAST DIV"),
    near("squashed", lambda tf, x: down(tf, tf.tanh(up(tf, x) * 0.1)), ROWS, builtins="MUL TANH"),
    near("log_of_count", lambda tf, x: down(tf, tf.math.log(up(tf, x)) * 0.3), abs(IDS)),
    near("accuracy", lambda tf, x: down(tf, tf.reduce_mean(up(tf, x > 0))), ROWS),
    near("centred", lambda tf, t: t - tf.reduce_mean(t), TIMES, tolerance=1e-11),
    near("variance", variance, ROWS + 1e4),
    near("positions", positions, ROWS),
    near("softmax", softmax, ROWS, tolerance=1e-4),
    near("matrix", lambda tf, t: tf.reshape(t, [3, 2]) @ np.array([[1, 0.1], [-1, -0.1]]), TIMES),
    Case("exponential", lambda tf, t: tf.exp(t * 1e-9), [TIMES], converts=False),
    Case(
        "octave",
        lambda tf, x: whole(tf, tf.math.log(up(tf, x)) / np.log(2)),
        [abs(IDS)],
        converts=False,
    ),
    near("running_total", lambda tf, t: down(tf, tf.cumsum(t) - 1.7e9), TIMES),
    near("rest_to_come", lambda tf, x: down(tf, tf.cumsum(up(tf, x), 0, True, True)), ROWS),
    near("log_of_wait", lambda tf, t: down(tf, tf.math.log1p(t - 1.7e9)), TIMES),
    near("warm_softmax", lambda tf, t: down(tf, tf.nn.softmax(t[:3] * 0.3)), TIMES),
    exact("leak", lambda tf, t: tf.nn.leaky_relu(t - 1700000004), TIMES),
    exact("sorted", lambda tf, t: [tf.sort(-t), tf.argsort(-t), tf.searchsorted(t, t + 2)], TIMES),
    exact("buckets", lambda tf, t: tf.raw_ops.Bucketize(input=t - 2, boundaries=[1.7e9]), TIMES),
    exact("five_axes", lambda tf, t: t % 7 - np.array([1.0, 2]), TIMES.reshape(1, 1, 3, 1, 2)),
    exact("histogram", lambda tf, x: tf.histogram_fixed_width(x, [2**24, 2**24 + 4], 4), IDS),
    exact("vast_histogram", vast_histogram, MILLISECONDS),
    exact(
        "integer_norm",
        lambda tf, x: tf.math.reduce_euclidean_norm(x, 1),
        np.int64([[2**30 - 7, 0], [0, 0], [3, 4], [1, 1]]),
    ),
    exact(
        "far_segment",
        lambda tf, x: tf.math.unsorted_segment_sum([1, 2], x, 2),
        np.int64([1, -(2**32)]),
        dynamic=False,
    ),
    near("angles", lambda tf, t: [tf.atan2(t[:, None], t), tf.atan(t)], SLOPES),
    near("rest_of_angle", lambda tf, t: tf.atan2(t, 1.7e9) - np.pi / 4, TIMES, tolerance=1e-6),
    near("polar", polar, (SLOPES[:6, None] + 1j * SLOPES[:6]).ravel()),
    exact("through_float16", lambda tf, x: down(tf, tf.reverse(half(tf, x), [0])), EDGES),
    exact("lost_in_bfloat16", lambda tf, x: x - down(tf, tf.cast(x, tf.bfloat16)), EDGES),
    exact("lost_in_float16", lambda tf, x: x - down(tf, half(tf, x)), EDGES[:2]),
    exact("float16_overflows", lambda tf, x: tf.math.is_inf(half(tf, x) * 300), EDGES),
    exact("float16_to_integer", lambda tf, x: whole(tf, half(tf, x) + 1), EDGES[:2]),
]
