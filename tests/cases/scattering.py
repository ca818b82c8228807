import numpy as np

from tests.support.case import Case, bools, const, floats, ints, op, strings

ROWS, CELLS = np.int32([[3], [0], [3]]), np.int64([[0, 1], [2, 0], [3, 2]])
MASKED = np.where(bools(4, 3), -np.inf, floats(4, 3)).astype(np.float32)


def update_window(tf, x, update, start):
    from tensorflow.compiler.tf2xla.python import xla

    return tf.function(xla.dynamic_update_slice, jit_compile=True)(x, update, start)


def read_window(tf, x, start):
    from tensorflow.compiler.tf2xla.python import xla

    return tf.function(lambda x, start: xla.dynamic_slice(x, start, [2, 2]), jit_compile=True)(
        x, start
    )


def on_a_copy(name):
    return lambda tf, x, i, v: getattr(tf.raw_ops, name)(x=tf.raw_ops.DeepCopy(x=x), i=i, v=v)


CASES = [
    op(
        "ScatterNd",
        "repeated_rows",
        ROWS,
        floats(3, 2),
        [4, 2],
        builtins="SCATTER_ND",
        dynamic=True,
    ),
    op("ScatterNd", "cells", CELLS, ints(3, dtype=np.int64), const(np.int64([4, 3])), dynamic=True),
    op("ScatterNd", "nothing", ROWS[:0], floats(0, 2), [4, 2]),
    op("ScatterNd", "batched", ROWS.reshape(3, 1, 1), bools(3, 1, 2), [4, 2]),
    op("ScatterNd", "lenient", ROWS, floats(3), [2], bad_indices_policy="IGNORE", converts=False),
    *(
        op(f"TensorScatter{kind}", name, MASKED, indices, updates, dynamic=name != "cells")
        for kind in ("Add", "Sub", "Max", "Min", "Update")
        for name, indices, updates in [
            ("rows", const(ROWS), floats(3, 3)),
            ("cells", CELLS, floats(3)),
        ]
    ),
    op(
        "TensorScatterUpdate",
        "repeated",
        ints(4, 2, dtype=np.int64),
        ROWS,
        ints(3, 2, dtype=np.int64),
    ),
    op("TensorScatterUpdate", "bools", bools(4, 3), CELLS, bools(3)),
    op("TensorScatterUpdate", "nothing", floats(4, 2), ROWS[:0], floats(0, 2)),
    op("TensorScatterMax", "int64", ints(4, 2, dtype=np.int64), ROWS, ints(3, 2, dtype=np.int64)),
    *(
        Case(
            f"Inplace{kind}",
            on_a_copy(f"Inplace{kind}"),
            [floats(4, 2), np.int32([2, 0]), floats(2, 2)],
            dynamic=True,
        )
        for kind in ("Add", "Sub", "Update")
    ),
    op(
        "SparseToDense",
        "cells",
        CELLS,
        const(np.int64([4, 3])),
        floats(3),
        0.5,
        builtins="SPARSE_TO_DENSE",
        dynamic=True,
    ),
    op("SparseToDense", "one_value", np.int32([1, 3]), np.int32([5]), np.int32(7), -1),
    op("SparseToDense", "one_index", np.int32(2), [5], 1.0, 0.0),
    op("SparseToDense", "nothing", CELLS[:0], np.int64([2, 3]), ints(0, dtype=np.int64), -1),
    op("SparseToDense", "bools", CELLS, np.int64([4, 3]), True, False),
    op("SparseToDense", "five_axes", np.int32([[0, 1, 0, 1, 1]]), [2] * 5, floats(1), 0.0),
    op(
        "SparseToDense",
        "strings",
        CELLS,
        np.int64([4, 3]),
        strings(["a", "b", "c"]),
        "-",
        converts=False,
    ),
    op(
        "TensorStridedSliceUpdate",
        "strided",
        MASKED,
        [0, 1],
        [4, 3],
        [2, 1],
        floats(2, 2),
        dynamic=True,
    ),
    op(
        "TensorStridedSliceUpdate",
        "row",
        floats(4, 3),
        np.int32([-1]),
        [0],
        [1],
        floats(3),
        shrink_axis_mask=1,
    ),
    op(
        "TensorStridedSliceUpdate",
        "broadcast",
        floats(4, 3),
        [1],
        [3],
        [1],
        floats(3),
        dynamic=True,
    ),
    Case(
        "update_window",
        update_window,
        [floats(4, 5), floats(2, 2), np.int32([1, 9])],
        builtins="DYNAMIC_UPDATE_SLICE",
        dynamic=True,
    ),
    Case("read_window", read_window, [floats(4, 5), np.int32([-1, 9])]),
]
