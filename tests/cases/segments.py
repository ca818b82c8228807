import numpy as np

from tests.support.case import Case, const, floats, ints, op

SORTED, UNSORTED = np.int32([1, 1, 3, 3, 4]), np.int64([2, -1, 0, 2, 0])
KINDS = ("Sum", "Prod", "Max", "Min")
DATA = {"floats": floats(5, 2), "ints": ints(5), "int64": ints(5, 2, dtype=np.int64)}
COUNTED = ints(3, 5, low=0, high=6)


def under_xla(name):
    """TensorFlow has no other kernel for these on a CPU."""

    def build(tf, x, ids):
        def reduce(x, ids):
            return getattr(tf.raw_ops, name)(data=x, segment_ids=ids, num_segments=6)

        return tf.function(reduce, jit_compile=True)(x, ids)

    return build


CASES = [
    Case(
        "fixed_bins",
        lambda tf, x: tf.math.bincount(x, minlength=4, maxlength=4),
        [COUNTED],
        shapes=[[None, 5]],
    ),
    Case("bounded_bins", lambda tf, x: tf.math.bincount(x, minlength=2, maxlength=9), [COUNTED]),
    *(
        op(f"UnsortedSegment{kind}", name, data, UNSORTED, 4, dynamic=True)
        for kind in KINDS
        for name, data in DATA.items()
    ),
    *(
        op(f"Segment{kind}", name, data, SORTED, dynamic=True)
        for kind in (*KINDS, "Mean")
        for name, data in DATA.items()
    ),
    *(
        Case(f"Segment{kind}V2", under_xla(f"Segment{kind}V2"), [ints(5, 2), SORTED], dynamic=True)
        for kind in KINDS
    ),
    op("UnsortedSegmentSum", "matrix_of_ids", floats(3, 5, 2), COUNTED, np.int32(6), dynamic=True),
    op("UnsortedSegmentSum", "nothing", floats(0, 2), ints(0), 3),
    op("UnsortedSegmentSum", "one_id", floats(2), np.int32(1), 3),
    Case(
        "no_segments",
        lambda tf, x, ids: tf.shape(tf.math.segment_sum(x, ids)),
        [floats(0, 2), ints(0)],
    ),
    op("SegmentSum", "fixed_ids", floats(5, 2), const(SORTED), builtins="UNSORTED_SEGMENT_SUM"),
    op("Bincount", "plain", COUNTED, 4, const(ints(0)), dynamic=True),
    op("Bincount", "weighted", COUNTED[0], np.int32(8), floats(5), dynamic=True),
    op("Bincount", "empty_weights_fed", COUNTED[0], 8, ints(0, dtype=np.int64), dynamic=True),
    op("DenseBincount", "rows", COUNTED, 4, floats(3, 5), dynamic=True),
    op(
        "DenseBincount",
        "binary",
        COUNTED.astype(np.int64),
        7,
        const(floats(0)),
        binary_output=True,
        dynamic=True,
    ),
    op("DenseBincount", "vector", COUNTED[0], 7, const(ints(0)), dynamic=True),
    op("HistogramFixedWidth", "outliers", floats(6, 7), [-1.0, 1.5], 5, dynamic=True),
    op("HistogramFixedWidth", "ints", ints(30), [-4, 8], 4, dtype="int64", dynamic=True),
]
