"""Puts the ops that only XLA runs back in functions that TensorFlow must compile.

Keras, for one, wraps a grouped convolution in such a function, and inlining has removed it.
"""

from __future__ import annotations

import itertools

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim
from tflower.ir.symbols import functions
from tflower.ops.core.windows import channels_last, is_channels_first
from tflower.passes.outline import Outliner

_WITHOUT_KERNEL = (
    "tf.Xla", "tf.ApproxTopK", "tf.SegmentSumV2", "tf.SegmentProdV2", "tf.SegmentMaxV2",
    "tf.SegmentMinV2",
)  # fmt: skip
_TRANSPOSED = ("tf.Conv2DBackpropInput", "tf.Conv3DBackpropInputV2")
_BROADCASTING = """Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Div DivNoNan Equal FloorDiv
    FloorMod Greater GreaterEqual LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod
    Mul MulNoNan NotEqual Pow RealDiv RightShift SquaredDifference Sub TruncateDiv TruncateMod
    Xdivy Xlog1py Xlogy Complex Igamma Igammac NextAfter Polygamma Zeta""".split()
_MOST_BROADCAST_AXES = 5
_Repeats = tuple[bool, bool]
_MUST_COMPILE = "_XlaMustCompile"


def compile_xla_only_ops(module: Op) -> None:
    outliner = Outliner(module)
    for op in [op for function in functions(module) for op in function.walk() if _needs_xla(op)]:
        attrs = {"config": "", "config_proto": "", "executor_type": "", _MUST_COMPILE: True}
        call = "tf.PartitionedCall" if op.info.pure else "tf.StatefulPartitionedCall"
        outlined = outliner.outline_ops([op], f"compiled_{op.name[3:]}", call, attrs)
        outlined.function.attrs[f"tf.{_MUST_COMPILE}"] = True


def _needs_xla(op: Op) -> bool:
    if op.name == "tf.Conv3D":
        return _is_grouped(op, op.operands[0])
    if op.name in _TRANSPOSED:
        return max(op.attrs.get("dilations", [1])) > 1 or _is_grouped(op, op.result)
    if op.name.removeprefix("tf.") in _BROADCASTING:
        return _broadcast_axes(*op.operands) > _MOST_BROADCAST_AXES
    if op.name == "tf.BroadcastTo":
        return _broadcast_axes(op.operands[0], op.result) > _MOST_BROADCAST_AXES
    return op.name.startswith(_WITHOUT_KERNEL)


def _broadcast_axes(x: Value, y: Value) -> int:
    """The most axes that the kernel may see.

    It merges neighbours along which the same side repeats, and an unknown size may be 1.
    """
    if not (x.has_rank and y.has_rank) or x.dtype is types.string:
        return 0
    # By which sides repeat along the latest axis.
    counts: dict[_Repeats | None, int] = {None: 0}
    for a, b in itertools.zip_longest(x.shape[::-1], y.shape[::-1], fillvalue=1):
        ways = [(p, q) for p in _may_be_one(a) for q in _may_be_one(b) if p == q or a != b]
        later: dict[_Repeats | None, int] = {
            way: max(count + (way != last) for last, count in counts.items())
            for way in ways
            if not all(way)
        }
        counts = counts | later if (True, True) in ways else later
    return max(counts.values())


def _may_be_one(size: Dim) -> list[bool]:
    return [size == 1] if isinstance(size, int) else [False, True]


def _is_grouped(op: Op, image: Value) -> bool:
    weights = op.operands[1]
    if not (image.has_rank and weights.has_rank):
        return False
    sizes = channels_last(image.shape, is_channels_first(op))[-1], weights.shape[-2]
    return all(isinstance(size, int) for size in sizes) and sizes[0] != sizes[1]
