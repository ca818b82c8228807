from tests.support.case import Case, floats, ints, op

X = floats(2, 3)
FORWARDING = (
    "Identity StopGradient PreventGradient Snapshot GuaranteeConst DeepCopy DebugGradientIdentity"
)


def sharded(tf, x):
    from tensorflow.compiler.tf2xla.python import xla

    return tf.function(lambda x: xla.sharding(x) * 2, jit_compile=True)(x)


def asserted(tf, x):
    with tf.control_dependencies([tf.raw_ops.Assert(condition=tf.reduce_max(x) < 9, data=[x])]):
        return tf.exp(x)


CASES = [
    *(op(name, "plain", X, dynamic=True) for name in FORWARDING.split()),
    op("IdentityN", "mixed", [X, ints(4)], dynamic=True),
    op("PlaceholderWithDefault", "unfed", X, shape=[None, 3], dynamic=True),
    op("EnsureShape", "partial", X, shape=[None, 3], dynamic=True),
    op("CheckNumerics", "finite", X, message="x", dynamic=True),
    op("CheckNumericsV2", "finite", X, message="x", dynamic=True),
    op("Print", "plain", X, [ints(1)], first_n=0, dynamic=True),
    Case("sharded", sharded, [X], dynamic=True),
    Case("asserted", asserted, [X], builtins="EXP MAXIMUM", dynamic=True),
]
