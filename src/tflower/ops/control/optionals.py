"""Optional values, in which a conditional hands its intermediate results to its gradient."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tflower.dialects.tf import IF
from tflower.ir.core import Op, Value
from tflower.ir.types import Array
from tflower.ops.control.control_flow import yielded
from tflower.ops.core.builder import NO_MATCH, NearMiss, Outcome, TfBuilder
from tflower.ops.core.registry import evaluation, simplification
from tflower.ops.core.semantics import HANDLES
from tflower.ops.core.size_sources import SizeSources


@dataclass(frozen=True)
class Optional:
    element: Sequence[Array] | None


@evaluation("tf.OptionalFromValue")
def optional_of(*components: Array) -> Optional:
    return Optional(components)


@evaluation("tf.OptionalNone")
def empty_optional() -> Optional:
    return Optional(None)


@evaluation("tf.OptionalHasValue")
def has_value(optional: Optional) -> bool:
    return optional.element is not None


@evaluation("tf.OptionalGetValue")
def value_of(optional: Optional) -> list[Array]:
    if optional.element is None:
        raise ValueError("the optional has no value")
    return list(optional.element)


@simplification("tf.OptionalGetValue")
def unwrap(tf: TfBuilder, op: Op) -> Outcome:
    wrap = op.operands[0].producer("tf.OptionalFromValue")
    return wrap.operands if wrap and _fits(wrap, op) else NO_MATCH


@simplification("tf.OptionalGetValue")
def unwrap_from_same_branch(tf: TfBuilder, op: Op) -> Outcome:
    """The earlier conditional yields the contents too. Its other branch yields unread zeros."""
    [optional] = op.operands
    earlier = optional.producer(IF)
    if earlier is None or (taken := _branch_taken(op, earlier.operands[0])) is None:
        return NO_MATCH
    wrap = yielded(earlier)[taken][optional.index].producer("tf.OptionalFromValue")
    sizes = SizeSources.before(earlier)
    # LiteRT prepares the branch that is not taken too, so the zeros must have the true sizes.
    if wrap is None or not _fits(wrap, op) or not all(map(sizes.cover, wrap.operands)):
        return NO_MATCH
    if any(x.dtype in HANDLES for x in wrap.operands):
        return NearMiss("the optional holds a handle")
    own, other = (earlier.regions[index].blocks[0].terminator for index in (taken, 1 - taken))
    for x in wrap.operands:
        own.set_operands([*own.operands, x])
        other.set_operands([*other.operands, sizes.blank(TfBuilder.preceding(other), x)])
        earlier.results.append(Value(x.type, earlier, len(earlier.results)))
    return earlier.results[-len(wrap.operands) :]


def _fits(wrap: Op, read: Op) -> bool:
    return [x.dtype for x in wrap.operands] == [y.dtype for y in read.results]


def _branch_taken(op: Op, condition: Value) -> int | None:
    """Which way every conditional on this condition went, if `op` runs."""
    while (parent := op.parent) is not None:
        if parent.name == IF and parent.operands[0] is condition:
            return int(op.block is not parent.body)
        op = parent
    return None
