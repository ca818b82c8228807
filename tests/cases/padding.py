import numpy as np

from tests.support.case import Case, bools, floats, ints, op

X, AMOUNTS = floats(3, 4), [[1, 0], [2, 3]]

CASES = [
    op("Pad", "plain", X, AMOUNTS, builtins="PAD", dynamic=True),
    op("Pad", "fed", ints(3, 4, dtype=np.int64), np.int64(AMOUNTS)),
    op("Pad", "bools", bools(3, 4), AMOUNTS, dynamic=True),
    op("Pad", "uint8", ints(3, 4, low=0, dtype=np.uint8), AMOUNTS),
    op("Pad", "empty", floats(0, 4), AMOUNTS, dynamic=True),
    op("Pad", "five_axes", floats(2, 1, 2, 3, 2), [[0, 1]] * 5, builtins="PAD", dynamic=True),
    op("PadV2", "value", X, AMOUNTS, -np.inf, builtins="PADV2", dynamic=True),
    op("PadV2", "fed_value", ints(3, 4), AMOUNTS, np.int32(5), dynamic=True),
    op("PadV2", "zero", X, AMOUNTS, 0.0, builtins="PAD"),
    op("MirrorPad", "reflect", X, AMOUNTS, mode="REFLECT", builtins="MIRROR_PAD", dynamic=True),
    op("MirrorPad", "symmetric", ints(3, 4), [[3, 0], [1, 4]], mode="SYMMETRIC", dynamic=True),
    op("MirrorPad", "fed", X, np.int64(AMOUNTS), mode="REFLECT"),
    Case("twice", lambda tf, x: tf.pad(tf.pad(x, AMOUNTS), AMOUNTS), [X], builtins="PAD"),
]
