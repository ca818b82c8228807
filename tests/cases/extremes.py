"""Infinity, NaN and huge numbers: guards and masks as people spell them, and their near misses."""

import numpy as np

from tests.support.case import Case, floats, op

INF, NAN, LARGEST = np.inf, np.nan, np.finfo(np.float32).max
A, B = np.float32([1, -2, 0, 3, 0.5]), np.float32([0, 0, 0, 2, -4])
ODD = np.float32([1, -INF, INF, NAN, -2])
DEGREES = np.float32([0, 4, 1, 0, 9])
SCORES, WEIGHTS = floats(2, 3, 4), floats(4, 4, seed=1)
KEEP = np.array([[1, 1, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0]], bool)
CAUSAL = np.triu(np.full((3, 4), -INF, np.float32), 1)
IMAGE = np.float32([[1, NAN, 2, INF, 3, -INF, 0, 1]] * 2).reshape(1, 2, 8, 1)

GUARDS = {
    "is_finite": lambda tf, y: tf.where(tf.math.is_finite(y), y, 0.0),
    "is_inf": lambda tf, y: tf.where(tf.math.is_inf(y), tf.zeros_like(y), y),
    "either": lambda tf, y: tf.where(tf.math.is_nan(y) | tf.math.is_inf(y), -1.0, y),
    "equal": lambda tf, y: tf.where(tf.equal(y, INF), 7.0, y),
    "below": lambda tf, y: tf.where(y < INF, y, 7.0),
    "difference": lambda tf, y: tf.where(tf.equal(y - y, 0.0), y, 7.0),
    "count": lambda tf, y: tf.reduce_sum(tf.cast(tf.math.is_finite(y), tf.int32)),
    "clip": lambda tf, y: tf.clip_by_value(y, -3.0, 3.0),
    "none": lambda tf, y: y,
}
POLES = {
    "ratio": (lambda tf, a, b: a / b, [A, B]),
    "scaled_ratio": (lambda tf, a, b: 1 - (a / b) * 1e-3, [A, B]),
    "log": (lambda tf, x: tf.math.log(x) * -0.5 + 1, [DEGREES]),
    "rsqrt": (lambda tf, x, a: tf.math.rsqrt(x) * a, [DEGREES, A]),
    "pow": (lambda tf, x: x**-0.5 / 4, [DEGREES]),
    "exp": (lambda tf, x: tf.exp(x) * 0.5 - 1, [np.float32([1, 200, -200])]),
}
MASKS = {
    "added": lambda tf, x, keep: x + tf.where(keep, 0.0, -INF),
    "subtracted": lambda tf, x, keep: x - tf.where(keep, 0.0, INF),
    "chosen": lambda tf, x, keep: tf.where(keep, x, -INF) / 3,
    "log": lambda tf, x, keep: x + tf.math.log(tf.cast(keep, tf.float32)),
    "fixed": lambda tf, x, keep: x + np.where(KEEP, 0, -INF).astype(np.float32),
    "lowest": lambda tf, x, keep: x + (1 - tf.cast(keep, tf.float32)) * -LARGEST,
    "lowest_twice": lambda tf, x, keep: x + tf.where(keep, 0.0, -LARGEST) + KEEP * -LARGEST,
}


def guarded(guard, pole):
    return lambda tf, *inputs: guard(tf, pole(tf, *inputs))


def attention(mask, is_guarded):
    def build(tf, x, keep):
        shares = tf.nn.softmax(mask(tf, x @ WEIGHTS, keep))
        return (tf.where(tf.math.is_nan(shares), 0.0, shares) if is_guarded else shares) @ WEIGHTS

    return build


def halved_in_loop(tf, a, b):
    _, y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 0.5), (0, a / b))
    return tf.math.is_inf(y)


def divided_in_branch(tf, a, b):
    y = tf.cond(a[0] > 0, lambda: a / b, lambda: a)
    return tf.cond(a[1] < 0, lambda: tf.math.is_finite(y + 1), lambda: y > 0)


def constant_branches(tf, x):
    """The plain kernels compute these while they prepare the branch."""
    fixed = lambda: (tf.constant([-INF]), tf.shape(x) * 2, tf.size(x), True)  # noqa: E731
    computed = lambda: (x[:1], tf.cast(x[:1], tf.int32), tf.cast(x[0], tf.int32), x[0] > 0)  # noqa: E731
    return [tf.cond(x[index] > 0, fixed, computed) for index in (0, 1)]


def running_best(tf, x):
    step = lambda i, best: (i + 1, tf.maximum(best - 1, tf.where(x[i] > 5, x[i], -INF)))  # noqa: E731
    return tf.while_loop(lambda i, best: i < 2, step, (0, tf.fill([3, 4], -INF)))[1] * 0.5


def relative(function):
    """The logarithm makes a relative error an absolute one."""
    return lambda tf, x: tf.math.log(tf.abs(function(tf)(x)))


SMALL = np.float32([1e-30, -1e-9, 1.8e-7, 3e-7, -5.3e-7, 1e-4, 0.049, -0.051, 0.3])
FAR_BELOW = np.float32([-80, -30, -15.2, -14.5, -13.75, -7, -3, 0, 3])
HUGE_PARTS = [np.float32([3e30, -1e38, 3e-30, 0, 1]), np.float32([4e30, 2e38, 4e-30, 0, 0])]

CASES = [
    *(
        Case(f"{source}-{name}", guarded(guard, pole), inputs, dynamic=True)
        for source, (pole, inputs) in POLES.items()
        for name, guard in GUARDS.items()
        if source == "scaled_ratio" or name in ("is_finite", "none")
    ),
    *(
        Case(f"mask-{name}-{is_guarded}", attention(mask, is_guarded), [SCORES, KEEP])
        for name, mask in MASKS.items()
        for is_guarded in (True, False)
        if is_guarded or name != "lowest_twice"
    ),
    Case(
        "fed_mask",
        attention(lambda tf, x, mask: x + mask, True),
        [SCORES, np.float32([[0, -INF, 0, 0], [-INF] * 4, [-LARGEST] * 4])],
    ),
    Case("tested_input", lambda tf, x: tf.math.is_finite(tf.nn.relu(x * 0.5 + 1)), [ODD]),
    Case("overflow", lambda tf, x: tf.math.is_inf(x * x * 2), [np.float32([1e30, 1e19, 1])]),
    Case("tested_layer", lambda tf, x: tf.math.is_inf(x @ WEIGHTS), [CAUSAL[1:]]),
    Case("tested_maximum", lambda tf, x: tf.math.is_nan(tf.maximum(x, A)), [ODD]),
    Case("tested_least", lambda tf, x: tf.math.is_nan(tf.reduce_min(x, 2)), [IMAGE]),
    *(
        Case(
            f"tested_{pool}",
            lambda tf, x, pool=pool: tf.math.is_inf(getattr(tf.nn, pool)(x, 2, 2, "VALID")),
            [IMAGE],
        )
        for pool in ("max_pool2d", "avg_pool2d")
    ),
    Case("logsumexp", lambda tf, x: tf.reduce_logsumexp(x + 1, 1), [np.where(KEEP, A[:4], -INF)]),
    Case("loop", halved_in_loop, [A, B]),
    Case("branches", divided_in_branch, [A, B]),
    Case("branch_of_constants", constant_branches, [A], dynamic=True),
    Case("running_best", running_best, [SCORES * 4]),
    op("Exp", "special", ODD),
    op("Log", "special", np.float32([0, -1, INF, NAN, 1, 1e38, 3e38])),
    op("Sigmoid", "special", np.float32([NAN, -INF, INF, 1e27, -1e38, 0.3])),
    Case(
        "masked_sigmoid",
        lambda tf, x, keep: tf.sigmoid(x @ WEIGHTS + tf.where(keep, 0.0, -1e30)),
        [SCORES, KEEP],
    ),
    Case("root_of_largest", lambda tf, x: tf.sqrt(tf.where(x > 0, x, LARGEST)), [A]),
    Case("softplus", relative(lambda tf: tf.nn.softplus), [FAR_BELOW], tolerance=1e-6),
    Case("log_sigmoid", relative(lambda tf: tf.math.log_sigmoid), [-FAR_BELOW], tolerance=1e-6),
    *(
        Case(name, relative(lambda tf, name=name: getattr(tf.math, name)), [SMALL], tolerance=1e-6)
        for name in ("log1p", "expm1", "asinh", "atanh", "sinh")
    ),
    Case("magnitude", lambda tf, a, b: tf.math.log(tf.abs(tf.complex(a, b))), HUGE_PARTS),
    Case("infinite_magnitude", lambda tf, a, b: tf.math.is_inf(tf.abs(tf.complex(a, b))), [ODD, A]),
    Case(
        "complex_quotient",
        lambda tf, a, b: tf.complex(a, b) / tf.complex(b, a),
        [np.float32([1e38, 3e-30, 1]), np.float32([2.5e38, 4e-30, 0])],
    ),
    # Where no infinity can show, there is no guard.
    *(
        Case(f"unguarded-{name}", build, [SCORES], builtins=builtins)
        for name, build, builtins in [
            ("causal", lambda tf, x: tf.nn.softmax(x + CAUSAL), "ADD SOFTMAX"),
            ("mask", lambda tf, x: tf.nn.softmax(x + KEEP * np.float32(-1e9)), "ADD SOFTMAX"),
            ("gate", lambda tf, x: tf.sigmoid(x @ WEIGHTS), "FULLY_CONNECTED LOGISTIC"),
            ("scale", lambda tf, x: tf.exp(x @ WEIGHTS) * x, "FULLY_CONNECTED EXP MUL"),
            ("epsilon", lambda tf, x: 2 / (x + 1e-7), "ADD DIV"),
            (
                "norm",
                lambda tf, x: x / tf.norm(x, axis=-1, keepdims=True),
                "MUL SUM MAXIMUM EQUAL SQRT SELECT_V2 DIV",
            ),
            ("no_nan", lambda tf, x: tf.math.divide_no_nan(2.0, x), "DIV EQUAL SELECT_V2"),
            ("positive", lambda tf, x: tf.where(x > 0, 2 / x, x), "DIV GREATER SELECT_V2"),
            ("squashed", lambda tf, x: tf.tanh(2 / x), "DIV TANH"),
            ("before_layer", lambda tf, x: (2 / x) @ WEIGHTS, "DIV FULLY_CONNECTED"),
        ]
    ),
]
