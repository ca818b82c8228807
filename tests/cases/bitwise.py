import numpy as np

from tests.support.case import floats, ints, op


def bits(dtype, *shape, seed=0):
    """Over the type's whole range."""
    return ints(*shape, 8, low=0, high=256, seed=seed, dtype=np.uint8).view(dtype)[..., 0].copy()


TYPES = ("int8", "uint8", "int16", "int32", "uint32", "int64")

CASES = [
    *(
        op(name, dtype, bits(dtype, 4, 5), bits(dtype, 5, seed=1), dynamic=True)
        for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")
        for dtype in (*TYPES, "uint64")
    ),
    *(
        op(name, dtype, bits(dtype, 4, 7), np.array([0, 1, 5, 31, 40, 63, 99], dtype), dynamic=True)
        for name in ("LeftShift", "RightShift")
        for dtype in TYPES
    ),
    *(
        op(name, dtype, bits(dtype, 2, 3), dynamic=True)
        for name in ("Invert", "PopulationCount")
        for dtype in (*TYPES, "uint64")
    ),
    op("RightShift", "negative_amount", bits("int32", 3), -2, builtins="RIGHT_SHIFT"),
    op(
        "NextAfter",
        "plain",
        np.float32([[1], [-2], [np.nan]]),
        np.float32([1, 5, -9]),
        tolerance=0,
        dynamic=True,
    ),
    op("Bitcast", "same_width", floats(2, 3), type="int32", builtins="BITCAST", dynamic=True),
    op("Bitcast", "narrower", floats(2, 3), type="uint8", dynamic=True),
    op("Bitcast", "wider", ints(3, 2), type="int64"),
    op("Bitcast", "scalar", np.float32(1.5), type="uint16"),
]
