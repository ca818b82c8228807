"""What a loop carries, and the simplifications that leave it carrying only what it must."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tflower.dialects.tf import WHILE
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Block, Op, Value, reachable
from tflower.ops.control.control_flow import all_inputs
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.registry import simplification
from tflower.ops.core.semantics import has_effect


def blocks(loop: Op) -> tuple[Block, Block]:
    """The condition and the body."""
    return loop.regions[0].blocks[0], loop.regions[1].blocks[0]


def through_identities(value: Value) -> Value:
    while op := value.producer("tf.Identity", "tf.IdentityN"):
        value = op.operands[value.index]
    return value


def invariants(loop: Op) -> dict[int, Value]:
    """The carried values that stay as they began, by position."""
    body = blocks(loop)[1]
    steps = zip(loop.operands, body.arguments, body.terminator.operands, strict=True)
    return {
        argument.index: initial
        for initial, argument, following in steps
        if through_identities(following) in (argument, initial)
    }


def without_addends(x: Value) -> tuple[Value, int]:
    """An integer scalar as another plus a constant, before or after it is lowered to TFLite."""
    total = 0
    while op := x.producer("tf.AddV2", "tf.Sub", "tfl.add", "tfl.sub"):
        if op.operands[1].constant is None or op.attrs.get(ACTIVATION, "NONE") != "NONE":
            break
        x, addend = op.operands[0], int(op.operands[1].item())
        total += -addend if op.name in ("tf.Sub", "tfl.sub") else addend
    return x, total


def stride(loop: Op, index: int) -> int:
    """What each iteration adds to a carried integer scalar, or 0 if it is no such counter."""
    body = blocks(loop)[1]
    counter, following = body.arguments[index], body.terminator.operands[index]
    if not counter.dtype.is_integer or any(x.tensor_type.shape != () for x in (counter, following)):
        return 0
    before, step = without_addends(following)
    return step if before is counter else 0


def without_carried(tf: TfBuilder, loop: Op, removed: Mapping[int, Value | int]) -> list[Value]:
    """The results of a loop that takes this one's regions, less some carried values.

    Each is replaced by an outer value, or by the carried value at another position.
    """
    kept = [index for index in range(len(loop.operands)) if index not in removed]
    end = blocks(loop)[1].terminator
    end.set_operands(end.operands[index] for index in kept)
    for block in blocks(loop):
        for index, other in removed.items():
            block.arguments[index].replace_uses(
                block.arguments[other] if isinstance(other, int) else other
            )
        block.remove_arguments([block.arguments[index] for index in removed])
    initial, result_types = [loop.operands[i] for i in kept], [loop.results[i].type for i in kept]
    new = tf.create(WHILE, initial, result_types, loop.attrs, loop.take_regions())
    results = dict(zip(kept, new.results, strict=True))
    stand_ins = {
        i: results[other] if isinstance(other, int) else other for i, other in removed.items()
    }
    return [(results | stand_ins)[index] for index in range(len(loop.results))]


@simplification(WHILE)
def drop_invariants(tf: TfBuilder, loop: Op) -> Outcome:
    return without_carried(tf, loop, found) if (found := invariants(loop)) else NO_MATCH


@simplification(WHILE)
def drop_unneeded(tf: TfBuilder, loop: Op) -> Outcome:
    """A carried value that reaches no result, condition or effect, though it may feed itself."""
    condition, body = blocks(loop)
    roots = [body.arguments[result.index] for result in loop.results if result.uses]
    for op in (op for block in (condition, body) for op in block):
        if op is condition.terminator or (not op.info.terminator and has_effect(op)):
            roots += all_inputs(op)

    def sources(x: Value) -> Sequence[Value]:
        if x.parent_block not in (condition, body):
            return ()
        return all_inputs(x.op) if x.op else [body.terminator.operands[x.index]]

    needed = {x.index for x in reachable(roots, sources) if x.block in (condition, body)}
    removed = {index: x for index, x in enumerate(loop.operands) if index not in needed}
    if not removed:
        return NO_MATCH
    results = without_carried(tf, loop, removed)
    for op in reversed([*condition, *body]):
        if not op.info.terminator and not has_effect(op) and not any(x.uses for x in op.results):
            op.erase()
    return results


@simplification(WHILE)
def merge_counters(tf: TfBuilder, loop: Op) -> Outcome:
    """TensorFlow adds a counter of its own to each loop, which usually repeats the user's."""
    first = dict[object, int]()
    for index, initial in enumerate(loop.operands):
        if initial.constant and (step := stride(loop, index)):
            twin = first.setdefault((initial.constant.key, step), index)
            if twin != index:
                return without_carried(tf, loop, {index: twin})
    return NO_MATCH


@simplification(WHILE)
def run_at_most_once(tf: TfBuilder, loop: Op) -> Outcome:
    """As a streaming RNN's loop does."""
    (condition, body), state = blocks(loop), list(loop.operands)
    for is_last in (False, True):
        [goes_on] = tf.inline(condition, state)
        if goes_on.rank:
            break
        if not goes_on.item():
            return state
        state = state if is_last else tf.inline(body, state)
    return NO_MATCH
