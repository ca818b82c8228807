"""Which values of an input make sense, judging by the ops that consume it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tflower.ir.core import Op, Unknown, Value, reachable

# Ops whose results hold elements of their data operands, so the same limits apply.
_KEEP_VALUES = {
    "tf.Cast", "tf.Reshape", "tf.Squeeze", "tf.ExpandDims", "tf.Transpose", "tf.Slice",
    "tf.StridedSlice", "tf.Split", "tf.SplitV", "tf.Unpack", "tf.Pack", "tf.ConcatV2", "tf.Tile",
    "tf.Pad", "tf.PadV2", "tf.ReverseV2", "tf.BroadcastTo", "tf.SelectV2", "tf.GatherV2",
}  # fmt: skip


class Usage(NamedTuple):
    limit: int | None
    """If it is used as an index: its values must lie in [0, limit)."""
    is_cast_to_float: bool
    """An integer that is, and indexes nothing, is probably a mask."""
    is_sample_rate: bool


def usage_of(argument: Value) -> Usage:
    seen = reachable([argument], _holders)
    uses = [use for value in seen for use in value.uses]
    limits = [limit for use in uses if (limit := _index_limit(*use)) is not None]
    is_cast = any(value.dtype.is_float for value in seen[1:])
    is_rate = any((op.name, position) == ("tf.Mfcc", 1) for op, position in uses)
    return Usage(min(limits, default=None), is_cast, is_rate)


def _holders(value: Value) -> Iterator[Value]:
    for user, position in value.uses:
        if user.name in _KEEP_VALUES and _index_limit(user, position) is None:
            yield from user.results


def _index_limit(op: Op, position: int) -> int | None:
    try:
        match op.name, position:
            case "tf.GatherV2", 1:
                return op.operands[0].size_of(op.operands[2].item())
            case "tf.GatherNd", 1:
                axes = range(max(1, op.operands[1].size_of(-1)))
                return min(map(op.operands[0].size_of, axes))
            case "tf.SparseSoftmaxCrossEntropyWithLogits", 1:
                return op.operands[0].size_of(-1)
            case "tf.OneHot", 0:
                return int(op.operands[1].item())
    except Unknown:
        return 2
    return None
