import numpy as np

from tests.support.case import floats, ints, op

NAMES = "Elu Erf Erfc LeakyRelu Relu Relu6 Selu Sigmoid Softplus Softsign Tanh".split()

CASES = [
    *(op(name, "plain", floats(4, 9, low=-8, high=8), dynamic=True) for name in NAMES),
    *(op(name, "extreme", np.float32([-1e30, -200, 0, 200])) for name in NAMES),
    *(op(name, "tiny", floats(8) * np.float32(1e-6)) for name in ("Erf", "Softsign", "Tanh")),
    op("Softplus", "far_below_zero", floats(8, low=-30, high=-25)),
    op("Erfc", "tail", floats(8, low=5, high=5.5)),
    op("Erf", "infinite", np.float32([-np.inf, np.inf])),
    op("LeakyRelu", "steep", floats(9), alpha=2.5, builtins="LEAKY_RELU"),
    op("LeakyRelu", "negative_slope", floats(9), alpha=-0.5),
    op("LeakyRelu", "flat", floats(9), alpha=0.0),
    op("Relu", "ints", ints(9), dynamic=True),
    op("Relu6", "int64", ints(9, dtype=np.int64), dynamic=True),
]
