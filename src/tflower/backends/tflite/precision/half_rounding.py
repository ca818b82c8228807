"""Finds where a model rounds to half precision for the sake of the rounding, and not for speed."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.tflite.precision.kinds import MOVERS, ROUNDERS
from tflower.backends.tflite.precision.retyping import dtype_of
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.types import ScalarType
from tflower.ops.core.names import tf_ops

_STEPS = ROUNDERS | tf_ops("""Bucketize Equal FloorDiv FloorMod Greater GreaterEqual IsFinite IsInf
    IsNan Less LessEqual Mod NotEqual Sign Unique""")
_ARITHMETIC = _STEPS | tf_ops("""Abs AddV2 ClipByValue Exp Log Max Maximum Min Minimum Mul Neg Pow
    RealDiv Sqrt Square Sub""")


def visible_roundings(ops: Sequence[Op]) -> dict[Value, ScalarType]:
    """Those that are cast straight back, and those in the formula that feeds a step function."""
    cast_back, stepped = set[Value](), set[Value]()
    found: dict[Value, ScalarType] = {}
    for op in reversed(ops):
        halves = [x for x in op.operands if _is_half(x)]
        results = [x for x in op.results if _is_half(x)]
        if not (halves or results) or op.info.constant:
            continue
        is_cast, is_mover = op.name == "tf.Cast", op.name in MOVERS
        is_stepped = not stepped.isdisjoint(results)
        is_cast_back = not cast_back.isdisjoint(results)
        is_step = op.name in _STEPS or (is_cast and not op.result.dtype.is_float)
        if is_step or (is_stepped and (is_cast or is_mover or op.name in _ARITHMETIC)):
            stepped.update(halves)
        elif is_cast or (is_mover and is_cast_back):
            cast_back.update(halves)
        if is_cast and op.operands[0].dtype is types.i1:
            continue
        if (is_stepped and not is_mover) or (is_cast and is_cast_back):
            found |= {x: x.dtype for x in results}
    return found


def _is_half(x: Value) -> bool:
    return dtype_of(x) in (types.f16, types.bf16)
