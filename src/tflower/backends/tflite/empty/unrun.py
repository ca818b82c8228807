"""LiteRT prepares a loop's body and both branches of a conditional, even if they will not run.

An op there may need elements that the condition, or the count of steps, would have assured it of.
"""

from __future__ import annotations

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import is_element_wise
from tflower.backends.tflite.empty.guards import head
from tflower.backends.tflite.empty.limits import IMAGE_LAYERS
from tflower.backends.tflite.empty.sizes import can_be_empty, computed_sizes, shape_of
from tflower.backends.tflite.regions import copy_of
from tflower.dialects.tf import WHILE
from tflower.ir.core import Op, Value
from tflower.ir.dims import Symbol, can_be_zero
from tflower.ops.control.loops import blocks

_UPDATE = "tfl.dynamic_update_slice"
_FIT_THEIR_OPERANDS = ("tfl.concatenation", "tfl.pack", "tfl.reshape", "tfl.split", "tfl.squeeze")
_WINDOWS = {*IMAGE_LAYERS, "tfl.mirror_pad", "tfl.resize_bilinear"}


def guard_regions(function: Op) -> None:
    for op in (op for op in function.body.walk() if op.regions):
        roomy = {_with_room(op, x.index) for x in op.results} if op.name == WHILE else set()
        for inner in [inner for region in op.regions for inner in region.blocks[0]]:
            if inner not in roomy and (index := _needy_operand(inner)) is not None:
                # Preparation stops at a tensor whose shape is known only while running.
                tf = TflBuilder.preceding(inner)
                inner.set_operand(index, copy_of(tf, inner.operands[index], tf.const(0)))


def _needy_operand(op: Op) -> int | None:
    """The position of an operand that can be empty, though the op then cannot be prepared."""
    places = [index for index, x in enumerate(op.operands) if can_be_empty(x)]
    if not places or computed_sizes(op) or not op.results:
        return None
    if op.name == _UPDATE:
        pairs = zip(op.operands[0].shape, op.operands[1].shape, strict=True)
        return 0 if any(can_be_zero(size) and size != part for size, part in pairs) else None
    if op.name in ("tfl.arg_max", "tfl.arg_min"):
        axis = op.operands[1].item()
        return 0 if can_be_zero(op.operands[0].shape[axis]) else None
    # In a loop over images of any size, the delay would cost more than it is likely to save.
    if op.name in _WINDOWS and op.parent and op.parent.name != WHILE:
        sizes = op.operands[0].shape
        return 0 if any(map(can_be_zero, sizes[op.name != "tfl.mirror_pad" :])) else None
    fits = op.name in _FIT_THEIR_OPERANDS or (op.name.startswith("tfl.") and is_element_wise(op))
    if fits and op.results[0].is_static and not can_be_empty(op.results[0]):
        return places[0]
    return None


def _with_room(loop: Op, index: int) -> Op | None:
    """Gives a blank list at least one row during the loop. Returns the op that writes the rows.

    That is quicker than to put off the body's preparation, which is then repeated at each step.
    """
    condition, body = blocks(loop)
    carried, result = body.arguments[index], loop.results[index]
    blank = loop.operands[index].producer("tfl.fill")
    write = body.terminator.operands[index].sole_producer(_UPDATE)
    if not (blank and write and _is_written_by_row(carried, write)):
        return None
    if condition.arguments[index].uses or result.type != blank.result.type or result.rank > 5:
        return None
    tf, [sizes, _] = TflBuilder.preceding(loop), blank.operands
    type, sizes = result.tensor_type, tf.int32(sizes)
    longer = type.with_shape((Symbol(), *result.shape[1:]))
    raised = tf.tfl("maximum", sizes, tf.const([1] + [0] * (result.rank - 1)), like=sizes)
    loop.set_operand(index, tf.revised(blank, {0: raised}, longer))
    result.type = longer
    if result.uses:
        trimmed = head(TflBuilder.following(loop), result, sizes, type)
        trimmed.origin, result.origin = result.origin, None
        result.replace_uses(trimmed, lambda user: user is not trimmed.op)
    if not blank.result.uses:
        blank.erase()
    return write


def _is_written_by_row(carried: Value, write: Op) -> bool:
    whole, row, _ = write.operands
    return (
        whole is carried
        and all(user is write or user.name == "tfl.gather" for user in carried.users)
        and shape_of(row) == (1, *shape_of(whole)[1:])
        and can_be_zero(whole.shape[0])
    )
