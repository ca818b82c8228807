"""LiteRT prepares a loop's body and both branches of a conditional, even if they will not run.

An op there may need elements, or a certain size, that the condition or the count of steps would
have assured it of.
"""

from __future__ import annotations

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import is_element_wise
from tflower.backends.tflite.empty.guards import head
from tflower.backends.tflite.empty.limits import IMAGE_LAYERS
from tflower.backends.tflite.empty.sizes import can_be_empty, columns, computed_sizes, shape_of
from tflower.backends.tflite.regions import copy_of
from tflower.dialects.tf import WHILE
from tflower.ir.core import Op, Value
from tflower.ir.dims import Symbol, can_be_zero, product, total
from tflower.ops.control.loops import blocks
from tflower.ops.core.names import tfl_ops

_UPDATE = "tfl.dynamic_update_slice"
_FIT_THEIR_OPERANDS = ("tfl.concatenation", "tfl.pack", "tfl.reshape", "tfl.split", "tfl.squeeze")
_REGROUP = tfl_ops("reshape split squeeze unpack")
_NEED_CHANNELS = tfl_ops("conv_2d conv_3d depthwise_conv_2d fully_connected")
_WINDOWS = {*IMAGE_LAYERS, "tfl.mirror_pad", "tfl.resize_bilinear"}


def guard_regions(function: Op) -> None:
    for op in (op for op in function.body.walk() if op.regions):
        roomy = {_with_room(op, x.index) for x in op.results} if op.name == WHILE else set()
        late: set[Op | None] = set()
        for inner in [inner for region in op.regions for inner in region.blocks[0]]:
            if any(x.op in late for x in inner.operands):
                late.add(inner)
            elif inner not in roomy and (index := _delayed_operand(inner)) is not None:
                # Preparation stops at a tensor whose shape is known only while running.
                tf = TflBuilder.preceding(inner)
                inner.set_operand(index, copy_of(tf, inner.operands[index], tf.const(0)))
                late.add(inner)


def _delayed_operand(op: Op) -> int | None:
    if computed_sizes(op) or not op.results:
        return None
    if op.name == "tfl.broadcast_args":  # It is computed during preparation, and aborts.
        return int(op.operands[0].constant is not None)
    if (index := _needy_operand(op)) is not None:
        return index
    tensors = [(i, x) for i, x in enumerate(op.operands) if x.has_rank]
    index = next((i for i, x in tensors if not x.is_static), None)
    return index if index is not None and _ties_sizes(op, op.operands[index]) else None


def _ties_sizes(op: Op, x: Value) -> bool:
    """Whether the op fails for some values of its operands' unknown sizes, zero aside."""
    if op.name in _REGROUP:
        return product(x.shape) != total(product(shape_of(y)) for y in op.results)
    if op.name in _NEED_CHANNELS:
        return not isinstance(x.shape[-1], int)
    if op.name == "tfl.space_to_batch_nd":
        return not all(isinstance(size, int) for size in x.shape[1:-1])
    # In a loop, unknown sizes that meet are mostly one batch, and a delay would slow every step.
    is_in_loop = op.parent is not None and op.parent.name == WHILE
    for column, are_equal in columns(op):
        sizes = {size for size in column if are_equal or size != 1}
        if len(sizes) > 1 and (not is_in_loop or any(isinstance(size, int) for size in sizes)):
            return True
    return False


def _needy_operand(op: Op) -> int | None:
    """The position of an operand that can be empty, though the op then cannot be prepared."""
    places = [index for index, x in enumerate(op.operands) if can_be_empty(x)]
    if not places:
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
