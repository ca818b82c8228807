"""Follows a tensor list forward, through the ops that change it and through loops and branches."""

from __future__ import annotations

from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.ir import types
from tflower.ir.core import Op, Value

# The operand of each op that holds what it writes, and whether that is several elements.
WRITERS = {
    "tf.TensorListSetItem": (2, False),
    "tf.TensorListPushBack": (1, False),
    "tf.TensorListScatterIntoExistingList": (1, True),
}
# What these give may be a variant too, but it is not the list.
_READERS = ("tf.TensorListGather", "tf.TensorListGetItem", "tf.TensorListStack")
_ARRAY_WRITERS = ("tf.TensorArrayWriteV3", "tf.TensorArrayScatterV3", "tf.TensorArraySplitV3")


def versions(start: Value) -> list[Value]:
    """The value and every later state of the same list, or of the same tensor array's flow."""
    found, pending = {start: None}, [start]
    while pending:
        for user, position in pending.pop().uses:
            new = [value for value in successors(user, position) if value not in found]
            found.update(dict.fromkeys(new))
            pending += new
    return list(found)


def users(start: Value) -> list[Op]:
    return list(dict.fromkeys(user for value in versions(start) for user in value.users))


def successors(user: Op, position: int) -> list[Value]:
    """The next states of the list that is this operand."""
    owner = user.parent if user.name == YIELD else user
    if owner is not None and owner.name == WHILE:
        return [*(block.arguments[position] for block in owner.blocks), owner.results[position]]
    if owner is not None and (
        owner.name in ("tf.Identity", "tf.IdentityN", "tf.StopGradient")
        or (owner.name in (IF, "tf.CaseRegion") and owner is not user)
    ):
        return [owner.results[position]]
    if user.name in _ARRAY_WRITERS:
        return user.results if position == len(user.operands) - 1 else []
    takes_list = position == 0 and user.name.startswith("tf.TensorList")
    gives_list = takes_list and user.name not in _READERS
    return [x for x in user.results[:1] if gives_list and x.dtype is types.variant]
