import numpy as np

from tests.support.case import Case, op


def broadcast_axes(tf, a, b):
    return tf.concat([[-1], *tf.raw_ops.BroadcastGradientArgs(s0=a, s1=b)], 0)


CASES = [
    op("ConcatOffset", "three", -1, [np.int32([2, size]) for size in (3, 1, 4)]),
    op("BroadcastGradientArgs", "both", np.int32([2, 1, 1, 5]), np.int32([3, 1, 1])),
    Case("equal_shapes", broadcast_axes, [np.int32([1, 3]), np.int32([1, 3])]),
    Case("equal_once_padded", broadcast_axes, [np.int32([1, 3]), np.int32([3])]),
    op("UnravelIndex", "vector", np.int32([0, 7, 23]), [2, 3, 4], dynamic=True),
    op("UnravelIndex", "scalar", np.int64(17), np.int64([2, 3, 4]), dynamic=True),
    op("DataFormatDimMap", "negative", np.int32([-4, -1, 1, 2]), dynamic=True),
    op("DataFormatVecPermute", "pairs", np.arange(8, dtype=np.int32).reshape(4, 2)),
    op("DataFormatVecPermute", "spatial", np.int32([5, 7]), dst_format="NCWH"),
]
