import numpy as np

from tests.support.case import Case, bools, floats, ints, op

ANYWHERE = """Abs Asinh Atan Ceil Cos Cosh Exp Expm1 Floor Inv Neg Reciprocal Rint Round Sign Sin
Sinh Square Tan"""
KEEP_SPECIAL = """IsFinite IsInf IsNan Abs Acos Asin Atan Atanh Ceil Expm1 Floor Neg Reciprocal
Round Sign Sinh Square"""
POSITIVE = "Acosh Log Log1p Rsqrt Sqrt"
WITHIN_ONE = "Acos Asin Atanh"
SPECIAL = np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan])
TIES = np.float32([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 8388609])
TINY = floats(8) * np.float32(1e-9)

CASES = [
    *(
        op(name, "plain", floats(3, 5, low=-1.5, high=1.5), dynamic=True)
        for name in ANYWHERE.split()
    ),
    *(op(name, "plain", floats(3, 5, low=1, high=50), dynamic=True) for name in POSITIVE.split()),
    *(op(name, "plain", floats(3, 5, low=-1, high=1), dynamic=True) for name in WITHIN_ONE.split()),
    *(op(name, "special", SPECIAL) for name in KEEP_SPECIAL.split()),
    *(op(name, "tiny", TINY) for name in "Asin Asinh Atan Atanh Expm1 Log1p Sinh Tan".split()),
    *(op(name, "large", np.float32([-89, -30, 30, 89])) for name in ("Cosh", "Sinh")),
    *(op(name, "huge", np.float32([1e20, 1e37])) for name in ("Acosh", "Asinh", "Log1p")),
    *(op(name, "ties", TIES, tolerance=0) for name in ("Rint", "Round")),
    *(
        op(name, dtype, ints(3, 4, dtype=dtype), dynamic=True)
        for name in ("Abs", "Neg", "Sign", "Square")
        for dtype in ("int8", "int32", "int64")
    ),
    op("Round", "ints", ints(4)),
    op("Exp", "empty", floats(0, 3)),
    op("Exp", "scalar", np.float32(1), builtins="EXP MAXIMUM"),
    op("LogicalNot", "plain", bools(2, 3), builtins="LOGICAL_NOT", dynamic=True),
    *(
        op("Cast", f"float_to_{dtype}", floats(3, 4, low=0, high=100), DstT=dtype, dynamic=True)
        for dtype in "int8 uint8 int16 uint16 int32 uint32 int64 bool".split()
    ),
    op("Cast", "rounds_toward_zero", floats(9, low=-5, high=5), DstT="int32", builtins="CAST"),
    op("Cast", "wraps", ints(9, low=-900, high=900), DstT="uint8"),
    op("Cast", "from_bool", bools(5), DstT="float32"),
    op("Cast", "complex_to_bool", np.complex64([0, 1, 1j]), DstT="bool"),
    op("Cast", "from_uint64", np.uint64([0, 7, 2**40 + 1]), DstT="int64"),
    op("Cast", "uint64_to_float", np.uint64([0, 7, 2**63 + 2**50]), DstT="float32"),
    op("Cast", "to_uint64", np.int32([0, 7, -1]), DstT="uint64"),
    Case(
        "double_negation",
        lambda tf, x: tf.exp(tf.negative(-x)),
        [floats(3)],
        builtins="EXP MAXIMUM",
    ),
    op("Rsqrt", "of_zero", np.float32([0, 4]), builtins="SQRT DIV EQUAL SELECT_V2 EQUAL SELECT_V2"),
    Case(
        "rsqrt_with_epsilon",
        lambda tf, x: tf.math.rsqrt(x + 1e-3),
        [np.float32([0, 4])],
        builtins="ADD RSQRT",
    ),
]
