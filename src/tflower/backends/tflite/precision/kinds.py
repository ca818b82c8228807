"""Kinds of ops, by what they do to the digits of a number."""

from __future__ import annotations

from tflower.ops.core.names import tf_ops

MOVERS = tf_ops("""BatchToSpaceND BroadcastTo ConcatV2 DepthToSpace Diag DiagPart DynamicPartition
    DynamicStitch EnsureShape ExpandDims Fill GatherNd GatherV2 Identity MatrixBandPart
    MatrixDiagPartV3 MatrixDiagV3 MatrixSetDiagV3 MirrorPad OneHot Pack Pad PadV2 Reshape
    ReverseSequence ReverseV2 Roll SelectV2 Slice SpaceToBatchND SpaceToDepth Split SplitV Squeeze
    StridedSlice TensorScatterUpdate TensorStridedSliceUpdate Tile Transpose Unpack
    XlaDynamicUpdateSlice ZerosLike""")
"""Each element of a result is one of an operand's, or zero."""
CHOOSERS = tf_ops("ClipByValue Max Maximum Min Minimum Relu TopKV2")
"""The same holds of these, but they compare to choose."""
ROUNDERS = tf_ops("Ceil Floor Rint Round")
