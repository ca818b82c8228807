import numpy as np

from tests.support.case import Case, floats, op

LOGITS, SHARES = floats(3, 4, low=-30, high=30), floats(3, 4, low=0, high=0.5)
MASKED = np.float32([[0, -np.inf, 2], [1, 3, -np.inf]])

CASES = [
    op("L2Loss", "plain", floats(3, 4), dynamic=True),
    op("SoftmaxCrossEntropyWithLogits", "plain", LOGITS, SHARES, dynamic=True),
    op("SoftmaxCrossEntropyWithLogits", "broadcast", LOGITS[:1], SHARES, dynamic=True),
    op("SparseSoftmaxCrossEntropyWithLogits", "plain", LOGITS, np.int64([3, 0, 1]), dynamic=True),
    op("SparseSoftmaxCrossEntropyWithLogits", "masked", MASKED, np.int32([0, 1])),
    Case(
        "sigmoid",
        lambda tf, x, y: tf.nn.sigmoid_cross_entropy_with_logits(y, x),
        [LOGITS, SHARES],
        dynamic=True,
    ),
]
