"""Kinds of ops, by what they do to the digits of a number."""

from __future__ import annotations


def names(text: str) -> frozenset[str]:
    return frozenset(f"tf.{name}" for name in text.split())


MOVERS = names("""BatchToSpaceND BroadcastTo ConcatV2 DepthToSpace Diag DiagPart DynamicPartition
    DynamicStitch EnsureShape ExpandDims Fill GatherNd GatherV2 Identity MatrixBandPart
    MatrixDiagPartV3 MatrixDiagV3 MatrixSetDiagV3 MirrorPad OneHot Pack Pad PadV2 Reshape
    ReverseSequence ReverseV2 Roll SelectV2 Slice SpaceToBatchND SpaceToDepth Split SplitV Squeeze
    StridedSlice TensorScatterUpdate TensorStridedSliceUpdate Tile Transpose Unpack
    XlaDynamicUpdateSlice ZerosLike""")
"""Each element of a result is one of an operand's, or zero."""
CHOOSERS = names("ClipByValue Max Maximum Min Minimum Relu TopKV2")
"""The same holds of these, but they compare to choose."""
ROUNDERS = names("Ceil Floor Rint Round")
