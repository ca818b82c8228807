import numpy as np

from tests.support.case import Case, bools, floats, ints, op

CLASSES = np.int32([[0, 3], [-1, 9]])

CASES = [
    Case(
        "one_hot_of_argmax",
        lambda tf, x: tf.one_hot(tf.argmax(x, 1), 9),
        [floats(2, 9)],
        builtins="ARG_MAX ONE_HOT",
    ),
    op("Fill", "fed_sizes", np.int32([2, 3]), 1.5, builtins="FILL TRANSPOSE"),
    op("Fill", "fed_value", [2, 3], np.int64(7)),
    op("Fill", "uint8", np.int64([3]), np.uint8(7)),
    op("Fill", "strings", np.int32([2]), "ab"),
    op("Empty", "zeroed", np.int32([2, 3]), dtype="float32", init=True),
    op("ZerosLike", "floats", floats(2, 3), dynamic=True),
    op("OnesLike", "bools", bools(2, 3), dynamic=True),
    op("Range", "ints", np.int32(2), np.int32(11), np.int32(3), builtins="RANGE TRANSPOSE"),
    op("Range", "down", np.int64(5), np.int64(-4), np.int64(-2)),
    op("Range", "floats", np.float32(0), np.float32(1), np.float32(0.15)),
    op("Range", "many_floats", np.float32(0), np.float32(999.95), np.float32(0.1)),
    Case("range_of_size", lambda tf, x: tf.range(tf.shape(x)[1]) * x, [ints(2, 5)], dynamic=True),
    op("LinSpace", "plain", np.float32(-1), np.float32(2), np.int32(7)),
    op("LinSpace", "one", np.float32(-1), np.float32(2), 1),
    Case(
        "linspace",
        lambda tf, a, b: tf.linspace(a, b, 5),
        [floats(2), floats(2, seed=1)],
        dynamic=True,
    ),
    op("OneHot", "outside", CLASSES, 4, 1.0, 0.0, builtins="ONE_HOT", dynamic=True),
    op("OneHot", "first_axis", CLASSES.astype(np.int64), np.int32(5), 3, -1, axis=0, dynamic=True),
    op("OneHot", "bools", np.uint8([1, 200]), 3, True, False),
    op("OneHot", "scalar", np.int32(1), 3, 1.0, 0.0),
    op("OneHot", "past_int32", np.int64([2**32 + 1, 1]), 3, 1.0, 0.0),
    op("MatrixBandPart", "lower", floats(2, 3, 4), -1, 0, dynamic=True),
    op("MatrixBandPart", "fed", ints(4, 4), np.int64(1), np.int64(-1), dynamic=True),
    op("MatrixBandPart", "bools", bools(4, 4), 0, 1, dynamic=True),
    op("MatrixBandPart", "everything", floats(3, 3), -1, -1, dynamic=True),
    Case("eye", lambda tf, x: tf.eye(tf.shape(x)[0], 4), [floats(3)], dynamic=True),
    Case(
        "sequence_mask",
        lambda tf, lengths: tf.sequence_mask(lengths),
        [np.int32([1, 3, 0])],
        dynamic=True,
    ),
    Case("meshgrid", lambda tf, a, b: tf.meshgrid(a, b), [floats(2), floats(3)], dynamic=True),
]
