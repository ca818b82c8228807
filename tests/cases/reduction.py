import numpy as np

from tests.support.case import Case, bools, floats, ints, op

NUMERIC = ("Sum", "Mean", "Prod", "Max", "Min")
TIED = np.float32([[1, 3, 3, 1], [2, 2, 2, 2]])


def reduction(op_type, name, x, axes, keep_dims=False, **fields):
    def build(tf, x, *fed):
        return getattr(tf.raw_ops, op_type)(
            input=x, axis=fed[0] if fed else tf.constant(axes, tf.int32), keep_dims=keep_dims
        )

    return Case(
        f"{op_type}-{name}", build, [x, axes] if isinstance(axes, np.ndarray) else [x], **fields
    )


CASES = [
    *(
        case
        for name in NUMERIC
        for case in [
            reduction(name, "last", floats(2, 3, 4), -1, dynamic=True),
            reduction(name, "apart", floats(2, 3, 4), [2, 0], keep_dims=True, dynamic=True),
            reduction(name, "no_axes", floats(2, 3), [], dynamic=True),
            reduction(name, "fed_axes", floats(2, 3, 4), np.int64([-2]), keep_dims=True),
            reduction(name, "empty_result", floats(0, 3), 1),
            reduction(name, "of_nothing", floats(2, 0), 1, dynamic=True),
            *(
                reduction(name, dtype, ints(3, 4, dtype=dtype), 1, dynamic=True)
                for dtype in ("int8", "int32", "int64")
            ),
        ]
    ),
    reduction("Max", "all_masked", np.float32([[-np.inf, -np.inf], [1, -np.inf]]), 1, dynamic=True),
    reduction("Sum", "past_float32", np.int32([16777217, 2]), 0),
    reduction("Sum", "ints_of_nothing", ints(2, 0), 1, dynamic=True),
    reduction("Max", "ints_of_nothing", ints(2, 0), 1, dynamic=True),
    *(reduction(name, "plain", bools(4, 2), 1, dynamic=True) for name in ("All", "Any")),
    *(reduction(name, "of_nothing", bools(0, 2), 0, dynamic=True) for name in ("All", "Any")),
    reduction("EuclideanNorm", "plain", floats(3, 4), 1, dynamic=True),
    reduction("EuclideanNorm", "ints", ints(3, 4), 1, dynamic=True),
    *(
        case
        for name in ("ArgMax", "ArgMin")
        for case in [
            op(name, "ties", TIED, -1, dynamic=True),
            op(name, "first_axis", floats(4, 2, 3), 0, output_type="int32", dynamic=True),
            op(name, "int64", ints(3, 9, dtype=np.int64) + 2**40, 1, dynamic=True),
            op(name, "bools", bools(3, 5), 1),
            op(name, "uint8", ints(3, 40, low=0, high=5, dtype=np.uint8), 1),
        ]
    ),
    *(
        op(
            name,
            f"exclusive_{exclusive}_reverse_{reverse}",
            floats(2, 5, 3),
            -2,
            exclusive=exclusive,
            reverse=reverse,
            dynamic=True,
        )
        for name in ("Cumsum", "Cumprod", "CumulativeLogsumexp")
        for exclusive in (False, True)
        for reverse in (False, True)
    ),
    op("Cumsum", "int64", ints(2, 5, dtype=np.int64), 1, builtins="CUMSUM"),
    op("Cumsum", "empty", floats(2, 0), 1),
    op("Cumprod", "ints_with_zero", np.int32([2, -3, 4, 0, 5]), 0, dynamic=True),
    op(
        "CumulativeLogsumexp",
        "far_apart",
        np.float32([-np.inf, -np.inf, -300, 0, 300, 1]),
        0,
        dynamic=True,
    ),
    op("TopKV2", "ties", TIED, 3, builtins="TOPK_V2", dynamic=True),
    op(
        "TopKV2",
        "fed_k",
        ints(2, 3, 6, dtype=np.int64),
        np.int32(2),
        index_type="int64",
        dynamic=True,
    ),
    Case("top_none", lambda tf, x: tf.concat([x, tf.math.top_k(x, 0).values], 1), [floats(2, 3)]),
    Case(
        "sort",
        lambda tf, x: [tf.sort(x, 0), tf.argsort(x, direction="DESCENDING")],
        [floats(3, 4)],
        dynamic=True,
    ),
    Case(
        "sort_ints",
        lambda tf, x: [tf.sort(x), tf.argsort(x, stable=True)],
        [ints(3, 8)],
        dynamic=True,
    ),
    Case("logsumexp", lambda tf, x: tf.reduce_logsumexp(x, 1), [floats(3, 4)], dynamic=True),
    Case("moments", lambda tf, x: tf.nn.moments(x, [0, 1]), [floats(3, 4, 2)], dynamic=True),
]
