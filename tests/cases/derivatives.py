import numpy as np

from tests.support.case import Case, floats, op

NAMES = "Elu Reciprocal Relu6 Relu Rsqrt Selu Sigmoid Softplus Softsign Sqrt Tanh LeakyRelu".split()
X = floats(3, 4, 2, low=-8, high=8)


def saliency(tf, x):
    hidden = tf.nn.relu(tf.nn.bias_add(x[:, 1:] @ floats(3, 5), floats(5)))
    return tf.gradients(tf.reduce_sum(tf.tanh(hidden) ** 2), x)


CASES = [
    *(
        op(f"{name}Grad", "plain", X, floats(3, 4, 2, high=8, seed=1), dynamic=True)
        for name in NAMES
    ),
    *(
        op(f"{name}Grad", "pole", np.float32([pole, 2]), np.float32([0, 3]))
        for name, pole in (("Sqrt", 0), ("Rsqrt", np.inf), ("Reciprocal", np.inf))
    ),
    op("BiasAddGrad", "last", X, dynamic=True),
    op("BiasAddGrad", "first", X, data_format="NCHW", dynamic=True),
    op("StridedSliceGrad", "backward", [3, 8, 2], [0, 7], [3, 0], [1, -2], X, dynamic=True),
    Case("saliency", saliency, [floats(2, 4)]),
]
