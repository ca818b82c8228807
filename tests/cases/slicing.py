import numpy as np

from tests.support.case import Case, bools, floats, ints, op, strings

X = floats(4, 5, 6)
INDEXES = {
    "range": np.s_[1:3],
    "negative": np.s_[:, -3:-1],
    "row": np.s_[-1],
    "cell": np.s_[1, -2, 3],
    "steps": np.s_[::2, 1::3],
    "backward": np.s_[..., ::-1],
    "backward_range": np.s_[3:0:-2, :-9:-1],
    "past_the_end": np.s_[2:99, -99:2],
    "new_axes": np.s_[None, :, None, 1, ..., None],
    "only_new_axes": np.s_[:, None, None, :],
    "ellipsis": np.s_[1:, ..., 2],
    "everything": np.s_[...],
    "backward_row": np.s_[::-1, 0],
}

CASES = [
    *(
        Case(name, lambda tf, x, index=index: x[index], [X], dynamic=True)
        for name, index in INDEXES.items()
    ),
    Case("nothing", lambda tf, x: x[3:1], [X]),
    Case("nothing_backward", lambda tf, x: x[:, 1:3:-1], [X]),
    Case("of_empty", lambda tf, x: x[:, 1::2], [floats(0, 4)]),
    Case(
        "fed_bounds",
        lambda tf, x, i: [x[i], x[:, i:], x[..., :i], x[-i]],
        [X, np.int32(2)],
        dynamic=True,
    ),
    Case("fed_int64", lambda tf, x, i: x[i : i + 2**40], [X, np.int64(2)], dynamic=True),
    Case("fixed_int64", lambda tf, x: x[np.int64(1) : np.int64(2**63 - 1)], [X], dynamic=True),
    Case("bools", lambda tf, x: [x[1:], x[::2]], [bools(4, 3)], dynamic=True),
    Case(
        "uint16", lambda tf, x: [x[1:], x[::2]], [ints(4, 3, low=0, dtype=np.uint16)], dynamic=True
    ),
    Case("strings", lambda tf, x: [x[1:], x[::2], x[0]], [strings(["a", "bc", "d"])], dynamic=True),
    op(
        "StridedSlice",
        "row_with_masks",
        X,
        [2],
        [0],
        [1],
        shrink_axis_mask=1,
        begin_mask=1,
        dynamic=True,
    ),
    op("Slice", "plain", X, [1, 0, 2], [2, -1, 3], builtins="SLICE", dynamic=True),
    op("Slice", "fed", X, np.int64([1, 0, 2]), np.int64([-1, 2, 3])),
    Case(
        "slice_of_nothing",
        lambda tf, x: tf.pad(tf.slice(x, [4, 0, 0], [0, -1, -1]), [[1, 0]] * 3),
        [X],
    ),
]
