"""Last resorts for an op whose builtin does not take its type of data."""

from __future__ import annotations

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, RuleSet, Skip
from tflower.ir.types import TensorType
from tflower.tflite.builder import TflBuilder

FALLBACKS: RuleSet[TflBuilder] = RuleSet()

# Ops that give the same result on widened integers, once that is narrowed again.
_EXACT_WHEN_WIDENED = """Abs AddV2 ArgMax ArgMin BatchToSpaceND BroadcastTo ConcatV2 Cumsum
DepthToSpace Div Equal Fill FloorDiv FloorMod GatherNd GatherV2 Greater GreaterEqual Less LessEqual
Max Maximum Min Minimum MirrorPad Mul Neg NotEqual OneHot Pack Pad PadV2 Prod ReverseV2 SelectV2
Sign Slice SpaceToBatchND SpaceToDepth Split SplitV Square StridedSlice Sub Sum Tile TopKV2
Transpose Unpack Where""".split()
_NARROW = (types.i1, types.i8, types.ui8, types.i16, types.ui16)


@FALLBACKS.on(*(f"tf.{name}" for name in _EXACT_WHEN_WIDENED))
def compute_in_int32(tf: TflBuilder, op: Op) -> Outcome:
    narrow = attribute(op, "Tparams" if op.name.startswith("tf.Gather") else "T")
    if narrow not in _NARROW or (narrow is types.i1 and op.name == "tf.SelectV2"):
        return Skip("")
    operands = [tf.int32(x) if x.dtype is narrow else x for x in op.operands]
    wide = [TensorType(x.shape, types.i32) if x.dtype is narrow else x.type for x in op.results]
    results = tf.create(op.name, operands, wide, dict(op.attrs)).results
    return [tf.cast(new, old.dtype) for new, old in zip(results, op.results, strict=True)]
