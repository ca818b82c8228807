"""Padding, which in StableHLO may also crop, and lie between elements."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.ir.core import Op, Value
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.core.shapes import replaced
from tflower.ops.core.windows import Window
from tflower.ops.stablehlo.families.slicing import part
from tflower.ops.stablehlo.rules import Imported, Importer, ints, rule
from tflower.ops.stablehlo.sizes import dim_of, entries, fixed, minus, plus, settled

Margins = Sequence[tuple[Size, Size]]


def padded(
    tf: TfBuilder, x: Value, filler: Value | int, margins: Margins, gaps: Sequence[int] = ()
) -> Value:
    margins = list(margins)
    for axis, gap in enumerate(gaps):
        if gap and x.shape[axis] not in (0, 1):
            sizes, amounts = tf.sizes(x), [[0, gap * (i == axis + 1)] for i in range(x.rank + 1)]
            x = tf.PadV2(tf.ExpandDims(x, axis + 1), amounts, filler)
            x = tf.Reshape(x, replaced(sizes, axis, tf.product([sizes[axis], gap + 1])))
            margins[axis] = margins[axis][0], minus(tf, margins[axis][1], gap)
    if all(pair == (0, 0) for pair in margins):
        return x
    sizes = [plus(tf, size, plus(tf, *m)) for size, m in zip(tf.sizes(x), margins, strict=True)]
    added = [[settled(tf.Maximum(amount, 0)) for amount in pair] for pair in margins]
    if any(pair != [0, 0] for pair in added):
        x = tf.PadV2(x, added, filler)
    return part(tf, x, [settled(tf.Maximum(tf.Neg(low), 0)) for low, _ in margins], sizes)


def margins_of(tf: TfBuilder, op: Op, count: int, given: Value | None) -> list[tuple[Size, Size]]:
    """The padding of a window, which the dynamic form of its op has as an operand."""
    flat: Sequence[Size] = entries(tf, given) if given else ints(op, "padding", [0] * 2 * count)
    return list(zip(flat[::2], flat[1::2], strict=True))


def is_same(window: Window, x: Value, margins: Margins) -> bool:
    """Whether the margins are those of SAME padding, for images with their channels last."""
    for size, span, stride, (low, high) in zip(
        x.shape[1:-1], window.spans, window.strides, margins, strict=True
    ):
        needed = (-(-size // stride) - 1) * stride + span - size
        if isinstance(needed, int):
            needed = max(needed, 0)
        elif not isinstance(span, int) or span < stride:
            return False
        if (dim_of(low), dim_of(high)) != (needed // 2, needed - needed // 2):
            return False
    return True


@rule("pad")
def pad(tf: Importer, op: Op, x: Value, filler: Value) -> Imported:
    margins = zip(ints(op, "edge_padding_low"), ints(op, "edge_padding_high"), strict=True)
    return padded(tf, x, filler, list(margins), ints(op, "interior_padding"))


@rule("dynamic_pad")
def pad_by_any_amount(tf: Importer, op: Op, x: Value, filler: Value, *amounts: Value) -> Imported:
    low, high, gaps = (entries(tf, amount) for amount in amounts)
    return padded(tf, x, filler, list(zip(low, high, strict=True)), fixed(gaps, "gaps"))
