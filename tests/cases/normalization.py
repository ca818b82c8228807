import numpy as np

from tests.support.case import Case, const, floats, op

IMAGES = floats(2, 3, 5, 3)
SCALE, OFFSET, MEAN = (const(floats(3, seed=seed)) for seed in range(3))
VARIANCE = const(floats(3, low=0.1))
MASKED = np.float32([[0, -np.inf, 3], [1000, 1001, -1000]])


def batch_norm(name, kind="FusedBatchNormV3", x=IMAGES, results=1, **attrs):
    def build(tf, x):
        statistics = {"mean": MEAN.value, "variance": VARIANCE.value}
        outputs = getattr(tf.raw_ops, kind)(
            x=x, scale=SCALE.value, offset=OFFSET.value, **statistics, epsilon=0.01, **attrs
        )
        return outputs[:results]

    return Case(f"{kind}-{name}", build, [x], dynamic=True)


def group_norm(tf, x):
    groups = tf.reshape(x, tf.concat([tf.shape(x)[:3], [2, 2]], 0))
    mean, variance = tf.nn.moments(groups, [1, 2, 4], keepdims=True)
    normal = tf.nn.batch_normalization(groups, mean, variance, floats(2, 2), floats(2, 2), 1e-3)
    return tf.reshape(normal, tf.shape(x))


CASES = [
    batch_norm("frozen", "FusedBatchNorm", is_training=False),
    batch_norm("frozen", "FusedBatchNormV2", is_training=False),
    batch_norm("frozen", is_training=False),
    batch_norm("nchw", is_training=False, data_format="NCHW"),
    batch_norm("volumes", x=floats(2, 2, 3, 2, 3), is_training=False, data_format="NDHWC"),
    batch_norm("training"),
    batch_norm("training_nchw", data_format="NCHW"),
    batch_norm("statistics", results=3),
    batch_norm("running_statistics", results=3, exponential_avg_factor=0.25),
    op("LRN", "plain", floats(2, 3, 2, 7), depth_radius=2, alpha=0.3, beta=0.75, dynamic=True),
    op("LRN", "defaults", IMAGES, builtins="LOCAL_RESPONSE_NORMALIZATION"),
    *(
        op(kind, name, x, dynamic=True)
        for kind in ("Softmax", "LogSoftmax")
        for name, x in [("vector", floats(5)), ("images", IMAGES), ("masked", MASKED)]
    ),
    Case("softmax_on_axis", lambda tf, x: tf.nn.softmax(x, 1), [IMAGES], dynamic=True),
    Case("unit_norm", lambda tf, x: tf.nn.l2_normalize(x, -1), [IMAGES], dynamic=True),
    Case("group_norm", group_norm, [floats(2, 3, 5, 4)], dynamic=True),
]
