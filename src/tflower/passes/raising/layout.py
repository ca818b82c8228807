"""Splits, mirrored padding, and the transposes around a product."""

from __future__ import annotations

import re

from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import LATE, Outcome, Skip
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.shapes import inverse_permutation
from tflower.ops.stablehlo.patterns import RAISINGS

_MOST_PARTS = 16
_DEEPEST_MIRROR = 6


def terms_of(einsum: Op) -> tuple[str, str, str]:
    operands, _, result = einsum.attrs["equation"].partition("->")
    if not re.fullmatch(r"\w*,\w*->\w*", einsum.attrs["equation"]):
        raise Unknown("")
    left, right = operands.split(",")
    return left, right, result


@RAISINGS.on("tf.Transpose")
def transpose_in_product(tf: TfBuilder, op: Op) -> Outcome:
    """dot_general fixes the order of its result's axes, so an einsum ends in a transpose."""
    if (einsum := op.operands[0].sole_producer("tf.Einsum")) is None:
        return Skip("")
    left, right, result = terms_of(einsum)
    result = "".join(result[axis] for axis in op.operands[1].ints())
    # The operand that has the last axis goes on the right, as in a product of matrices.
    if result[-1] in left and result[-1] not in right:
        return tf.Einsum(einsum.operands[::-1], equation=f"{right},{left}->{result}")
    return tf.Einsum(einsum.operands, equation=f"{left},{right}->{result}")


@RAISINGS.on("tf.Einsum")
def product_of_transpose(tf: TfBuilder, op: Op) -> Outcome:
    operands, terms = list(op.operands), list(terms_of(op))
    for index, x in enumerate(op.operands):
        if transpose := x.sole_producer("tf.Transpose"):
            operands[index], axes = transpose.operands
            terms[index] = "".join(terms[index][i] for i in inverse_permutation(axes.ints()))
    if operands == op.operands:
        return Skip("")
    return tf.Einsum(operands, equation="{},{}->{}".format(*terms))


def _cut_of(op: Op) -> tuple[int, int, int] | None:
    """The axis, start and length of a slice that is fixed, and cuts only one axis."""
    if op.name != "tf.Slice" or op.operands[1].constant is None:
        return None
    x, shape = op.operands[0], op.result.shape
    cut = [axis for axis in range(x.rank) if shape[axis] != x.shape[axis]]
    if len(cut) != 1 or not isinstance(length := shape[cut[0]], int):
        return None
    return cut[0], op.operands[1].ints()[cut[0]], length


@RAISINGS.on("tf.Slice")
def split(tf: TfBuilder, op: Op) -> Outcome:
    """Each of the slices that part an axis evenly becomes the same Split, and those merge."""
    if (cut := _cut_of(op)) is None or not cut[2]:
        return Skip("")
    x, (axis, start, length) = op.operands[0], cut
    count, spare = divmod(x.size_of(axis), length)
    if spare or start % length or count > _MOST_PARTS:
        return Skip("")
    is_split = any(
        user.name == "tf.Split" and (user.operands[0].item(), len(user.results)) == (axis, count)
        for user in x.users
    )
    parts = {(axis, index * length, length) for index in range(count)}
    if not is_split and not parts <= set(map(_cut_of, x.users)):
        return Skip("")
    return tf.call("Split", axis, x, num_split=count)[start // length]


def _picks(value: Value, x: Value, axis: int, depth: int = _DEEPEST_MIRROR) -> list[int]:
    """The places in x that a value is made of, if it only rearranges that axis."""
    if value is x:
        return list(range(x.size_of(axis)))
    if depth and (op := value.op):
        if (cut := _cut_of(op)) and cut[0] == axis:
            return _picks(op.operands[0], x, axis, depth - 1)[cut[1] : cut[1] + cut[2]]
        if op.name == "tf.ReverseV2" and op.operands[1].ints() == [axis]:
            return _picks(op.operands[0], x, axis, depth - 1)[::-1]
        if op.name == "tf.ConcatV2" and op.operands[-1].item() == axis:
            return [i for part in op.operands[:-1] for i in _picks(part, x, axis, depth - 1)]
    raise Unknown("")


@RAISINGS.on("tf.ConcatV2", priority=LATE)
def mirror_pad(tf: TfBuilder, op: Op) -> Outcome:
    """`jnp.pad` joins a reversed slice to the front of an axis, and then one to its end."""
    *parts, axis_value = op.operands
    front, axis = parts[0].producer("tf.ConcatV2"), axis_value.item()
    if len(parts) != 2 or front is None or len(front.operands) != 3:
        return Skip("")
    x, before, after = front.operands[1], front.operands[0].size_of(axis), parts[1].size_of(axis)
    size, picks = x.size_of(axis), _picks(op.result, x, axis)
    for mode, edge in (("REFLECT", 1), ("SYMMETRIC", 0)):
        inner = list(range(size))
        if picks == inner[edge : edge + before][::-1] + inner + inner[::-1][edge : edge + after]:
            amounts = [[before, after] if i == axis else [0, 0] for i in range(x.rank)]
            earlier = x.producer("tf.MirrorPad")
            if (
                earlier
                and earlier.attrs["mode"] == mode
                and not earlier.operands[1].array()[axis].any()
            ):
                x, amounts = earlier.operands[0], (earlier.operands[1].array() + amounts).tolist()
            return tf.MirrorPad(x, amounts, mode=mode)
    return Skip("")
