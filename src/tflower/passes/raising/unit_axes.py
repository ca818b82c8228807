"""Takes an idle axis out of attention.

`jax.nn.dot_product_attention` has an axis for groups of heads even when its size is 1. That makes
five axes, where delegates and many kernels stop at four.
"""

from __future__ import annotations

from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome, RuleSet, Skip
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.ops.core.shapes import replaced
from tflower.ops.stablehlo.sizes import arranged
from tflower.passes.raising.layout import terms_of

UNIT_AXES: RuleSet[TfBuilder] = RuleSet()
"""These come after the raisings, whose formulas they would cut in pieces."""
USUAL_AXES = 4


@UNIT_AXES.on("tf.Einsum")
def product_without_unit_axes(tf: TfBuilder, op: Op) -> Outcome:
    if op.result.rank <= USUAL_AXES or any(x.constant is not None for x in op.operands):
        return Skip("")
    left, right, result = terms = terms_of(op)
    sizes = dict(zip(result, op.result.shape, strict=True))
    idle = next((c for c in result if sizes[c] == 1 and (c in left) != (c in right)), None)
    if idle is None:
        return Skip("")
    kept = [term.replace(idle, "") for term in terms]
    operands = [arranged(tf, *each) for each in zip(op.operands, terms, kept, strict=False)]
    return arranged(tf, tf.Einsum(operands, equation="{},{}->{}".format(*kept)), kept[2], result)


def _added_axis(x: Value) -> int | None:
    """Where a reshape has put one axis of size 1 too many."""
    if x.rank <= USUAL_AXES or (reshape := x.producer(*RESHAPES)) is None:
        return None
    before = reshape.operands[0].shape
    units = (axis for axis, size in enumerate(x.shape) if size == 1)
    return next((axis for axis in units if replaced(x.shape, axis) == before), None)


def _without(tf: TfBuilder, x: Value, axis_from_end: int) -> Value:
    return tf.Squeeze(x, squeeze_dims=[x.rank + axis_from_end]) if x.rank >= -axis_from_end else x


@UNIT_AXES.on(*ELEMENT_WISE, "tf.Softmax")
def before_unit_axis(tf: TfBuilder, op: Op) -> Outcome:
    rank = op.result.rank
    for axis in (_added_axis(x) for x in op.operands if x.shape == op.result.shape):
        if axis is not None and axis < rank - 1:
            [y] = tf.rebuild(op, *(_without(tf, x, axis - rank) for x in op.operands))
            return tf.ExpandDims(y, axis)
    return Skip("")


@UNIT_AXES.on("tf.Transpose")
def transpose_before_unit_axis(tf: TfBuilder, op: Op) -> Outcome:
    x, order = op.operands[0], op.operands[1].ints()
    if (axis := _added_axis(x)) is None:
        return Skip("")
    return arranged(tf, _without(tf, x, axis - x.rank), replaced(range(x.rank), axis), order)
