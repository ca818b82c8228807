"""Gradients that finite differences cannot judge: at ties and kinks, and straight through rounding.

Each row's first result is a weighted sum. The rest are TensorFlow's gradients of it, one for each
input, which tests/autodiff/test_gradient_rules.py compares with ours.
"""

import numpy as np

from tests.cases.layer_gradients import raw, window
from tests.support.case import Case, floats


def row(name, function, *inputs, **fields):
    def build(tf, *placeholders):
        y = function(tf, *placeholders)
        y = tf.stack([tf.math.real(y), tf.math.imag(y)]) if y.dtype.is_complex else y
        total = tf.reduce_sum(y * floats(*y.shape, low=0.5))
        return total, *map(tf.convert_to_tensor, tf.gradients(total, list(placeholders)))

    return Case(name, build, [np.float32(x) for x in inputs], **fields)


def of_op(op_type, *inputs, constants=(), converts=True, **attrs):
    return row(op_type, raw(op_type, *constants, **attrs), *inputs, converts=converts)


def symmetric(x):
    return x @ x.T + np.eye(len(x))


def masked_poles(tf, x):
    return tf.where(x > 0, tf.sqrt(x) + tf.math.rsqrt(x) + tf.math.reciprocal(x), 0.0)


EDGES = [-7, -1, 0, 0.5, 1, 6, 7]
TIED = [[1, 3, 3, 0], [2, 2, 2, 2], [0, 3, 0, 1]]
COARSE = np.round(floats(1, 5, 4, 2))
SPREAD = [[-1.5, -1, 0.3], [0, 1, 1.5], [2, -0.2, 3]]
LOWS, HIGHS = [-1, -0.5, 0.1], [1, 0.5, 2]

CASES = [
    *(of_op(name, EDGES) for name in "Abs Elu LeakyRelu Relu Relu6 Selu Sign Softsign".split()),
    *(of_op(name, [-1, 0, 2]) for name in ("BesselI0e", "BesselI1", "BesselI1e")),
    of_op("Sqrt", [0, 4]),
    row("masked_poles", masked_poles, [0, 4]),
    row("constant_first", lambda tf, x: tf.maximum(0.0, x) + 2 * tf.minimum(1.0, x), EDGES),
    of_op("Pow", [0, 0, -2, 2], [2, 1, 3, 0]),
    *(of_op(name, TIED, [1, 2, 3, 0]) for name in ("Maximum", "Minimum")),
    *(of_op(name, [0, 0, 1, 2], [0, 2, 0, 3]) for name in ("DivNoNan", "MulNoNan")),
    *(of_op(name, [0, 0, 2], [0, 2, 3]) for name in ("Xdivy", "Xlog1py")),
    of_op("Xlogy", [0, 0, 2], [1.5, 2, 3]),
    of_op("ClipByValue", EDGES, [0] * 7, [6] * 7),
    *(of_op(name, TIED, constants=[1]) for name in ("Max", "Min", "Prod", "NthElement")),
    of_op("TopKV2", TIED, constants=[2], result=0),
    *(
        of_op(f"UnsortedSegment{kind}", TIED, constants=[[0, 0, 0], 1])
        for kind in ("Max", "Min", "Prod")
    ),
    row("TensorScatterMax", lambda tf, x, y: tf.tensor_scatter_nd_max(x, [[1], [1], [2]], y),
        [1, 2, 3], [2, 2, 1]),
    of_op("CumulativeLogsumexp", TIED, constants=[1]),
    of_op("MaxPool", COARSE, **window("SAME", 1, 2, size=(3, 2))),
    of_op("Dilation2D", COARSE, np.zeros((2, 2, 2)), rates=[1] * 4, **window("SAME", 1, 1)),
    of_op("SoftmaxCrossEntropyWithLogits", SPREAD, floats(3, 3, low=0), result=0),
    of_op("FakeQuantWithMinMaxArgs", SPREAD, min=-1, max=1.5, num_bits=3),
    of_op("FakeQuantWithMinMaxVars", SPREAD, -1, 1, num_bits=2, narrow_range=True),
    of_op("FakeQuantWithMinMaxVarsPerChannel", SPREAD, LOWS, HIGHS),
    of_op("QuantizeAndDequantizeV2", SPREAD, constants=[-1, 1], range_given=True),
    of_op("QuantizeAndDequantizeV4", SPREAD, -1, 1, range_given=True),
    row("ComplexAbs", lambda tf, a, b: tf.abs(tf.complex(a, b)), [0, 3, 0], [0, -4, 1]),
    row("complex_product", lambda tf, a, b: tf.exp(tf.complex(a, b)) * tf.complex(b, a),
        LOWS, HIGHS),
    row("RFFT", lambda tf, x: tf.signal.rfft(x), TIED),
    row("FFT", lambda tf, a, b: tf.signal.fft(tf.complex(a, b)), TIED, floats(3, 4)),
    of_op("Cholesky", symmetric(floats(3, 3))),
    of_op("SelfAdjointEigV2", symmetric(floats(3, 3)), result=0),
]  # fmt: skip
