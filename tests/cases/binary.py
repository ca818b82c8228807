import numpy as np

from tests.support.case import Case, bools, const, floats, ints, op

ARITHMETIC = "Add AddV2 Sub Mul Maximum Minimum SquaredDifference".split()
DIVISIONS = "Div FloorDiv FloorMod Mod TruncateDiv TruncateMod".split()
COMPARISONS = "Equal NotEqual Greater GreaterEqual Less LessEqual".split()
DIVISORS = np.array([3, -2, 7, -5])
WITH_ZEROS = np.float32([0, 0, 2, 3]), np.float32([0, 2, 0, 4])
UNORDERED = np.float32([np.nan, 1, np.nan, np.inf]), np.float32([1, np.nan, np.nan, np.inf])
HUGE = ints(6, 4, low=-(2**62), high=2**62, dtype=np.int64)


def select(tf, condition, a, b):
    return tf.raw_ops.Select(condition=condition, x=a, y=b)


CASES = [
    Case(
        "row_of_argmax",
        lambda tf, x: tf.argmax(x, 1) // 3,
        [floats(2, 9)],
        builtins="ARG_MAX CAST FLOOR_DIV CAST",
    ),
    Case(
        "fill_is_idle",
        lambda tf, x: tf.ones_like(x) - x,
        [floats(2, 3)],
        shapes=[[None, None]],
        builtins="SUB",
    ),
    Case(
        "fill_gives_the_shape",
        lambda tf, x, y: tf.ones_like(x) - y,
        [floats(2, 3), floats(1, 3)],
        dynamic=True,
    ),
    *(
        op(name, "floats", floats(2, 1, 4), floats(3, 1), dynamic=True)
        for name in (*ARITHMETIC, *DIVISIONS, *COMPARISONS, "RealDiv", "Atan2")
    ),
    *(
        op(name, dtype, ints(5, 4, dtype=dtype), DIVISORS.astype(dtype), dynamic=True)
        for name in (*ARITHMETIC, *DIVISIONS, *COMPARISONS)
        for dtype in ("int32", "int64")
    ),
    *(
        op(name, dtype, ints(5, 4, low=0, high=120, dtype=dtype), np.array([3, 100, 7, 50], dtype))
        for name in ("AddV2", "Sub", "Mul", "Maximum", "FloorDiv", "FloorMod", "Less", "Equal")
        for dtype in ("int8", "uint8", "int16", "uint32")
    ),
    *(op(name, "huge", HUGE, np.int64([1, -3, 1000003, 2**40 + 1])) for name in DIVISIONS),
    *(
        op(
            name,
            "past_float32",
            np.int32([2**31 - 1, -(2**31) + 1, 16777217]),
            np.int32([1, 7, -1]),
        )
        for name in DIVISIONS
    ),
    *(
        op(name, "past_float32", np.int32([16777217, 16777216]), np.int32([16777216, 16777217]))
        for name in ("AddV2", "Maximum", "Greater", "Equal")
    ),
    *(
        op(name, "zeros", *WITH_ZEROS, dynamic=True)
        for name in (
            "DivNoNan",
            "MulNoNan",
            "Xdivy",
            "Xlogy",
            "Xlog1py",
            "FloorDiv",
            "FloorMod",
            "Mod",
            "Atan2",
            "Pow",
        )
    ),
    *(op(name, "nan", *UNORDERED) for name in COMPARISONS),
    *(
        op(name, "empty", floats(0, 3), floats(3))
        for name in ("AddV2", "Mul", "Less", "Maximum", "Pow")
    ),
    op("MulNoNan", "infinity", np.float32([np.inf, np.nan]), np.float32(0)),
    op("FloorDiv", "rounded_quotient", np.float32([1, 6]), np.float32(0.1)),
    op("Pow", "floats", floats(3, 4, low=0.1), floats(4), builtins="POW", dynamic=True),
    op("Pow", "negative_base", floats(3, 4), np.float32([0, 1, 2, 5])),
    op("Pow", "square", floats(3), 2.0, builtins="SQUARE"),
    op("Pow", "cube", floats(3), 3.0, builtins="SQUARE MUL"),
    op("Pow", "int32", ints(3, 4), np.int32([0, 1, 2, 7])),
    op("Pow", "int64", np.int64([[-1], [0], [1], [-3]]), np.int64([0, 1, 2, 39]), dynamic=True),
    op("Equal", "bools", bools(3, 4), bools(4), dynamic=True),
    Case(
        "misfits",
        lambda tf, a: tf.raw_ops.Equal(
            x=tf.ensure_shape(a, [3]), y=floats(2), incompatible_shape_error=False
        ),
        [floats(3)],
    ),
    op("LogicalAnd", "plain", bools(3, 1), bools(4), builtins="LOGICAL_AND", dynamic=True),
    op("LogicalOr", "plain", bools(3, 1), bools(4), builtins="LOGICAL_OR", dynamic=True),
    op("ApproximateEqual", "plain", floats(9), floats(9, seed=1), dynamic=True),
    Case(
        "approximately",
        lambda tf, a, b: tf.raw_ops.ApproximateEqual(x=a, y=b, tolerance=1.0),
        [floats(9), floats(9, seed=1)],
    ),
    op("ApproximateEqual", "at_tolerance", np.float32([1, 2]), np.float32([2, 4]), tolerance=1.0),
    op("AddN", "three", [floats(2, 3, seed=seed) for seed in range(3)], dynamic=True),
    op("AddN", "one", [ints(2)]),
    op("AccumulateNV2", "two", [floats(2, 3), floats(2, 3, seed=1)], shape=[2, 3], dynamic=True),
    op("BiasAdd", "last", floats(2, 3, 4), floats(4), builtins="ADD", dynamic=True),
    op("BiasAdd", "first", floats(2, 3, 4, 5), floats(3), data_format="NCHW", dynamic=True),
    op("BiasAddV1", "last", floats(2, 4), floats(4), dynamic=True),
    op("ClipByValue", "scalars", floats(3, 4), -0.5, 1.0, dynamic=True),
    op("ClipByValue", "ints", ints(4), np.int32([-1, 0, 1, 2]), np.int32([3, 3, 3, 3])),
    Case("select_rows", select, [bools(4), floats(4, 3), floats(4, 3, seed=1)], dynamic=True),
    Case("select_all", select, [np.bool_(False), ints(4, 3), ints(4, 3, seed=1)], dynamic=True),
    op(
        "SelectV2",
        "broadcast",
        bools(4, 1),
        floats(3),
        floats(2, 1, 1),
        builtins="SELECT_V2",
        dynamic=True,
    ),
    op("SelectV2", "bools", bools(4), bools(4, seed=1), False),
    op("SelectV2", "uint16", bools(4), ints(4, low=0, dtype=np.uint16), 7),
    op("SelectV2", "one_element", np.array([[True]]), floats(1), np.float32(2)),
    op(
        "SelectV2",
        "fixed_choice_broadcasts",
        const(np.ones((2, 3), bool)),
        floats(3),
        floats(3, seed=1),
    ),
    op("AddV2", "zeros_broadcast", floats(3), const(np.zeros((2, 3), np.float32)), builtins="ADD"),
    op("Mul", "ones_may_broadcast", floats(1), const(np.ones(3, np.float32)), dynamic=True),
]
