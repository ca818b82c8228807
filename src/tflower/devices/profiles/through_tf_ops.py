"""Rewrites that need no formula: an op as what it is raised to, and control flow unrolled."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects import tfl
from tflower.frontends.tflite.raising.recurrent import STATES
from tflower.frontends.tflite.raising.rules import RAISINGS, activated
from tflower.ir import types
from tflower.ir.core import Block, Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, Skip
from tflower.ops.core.names import tfl_ops
from tflower.ops.core.registry import bind

_MOST_UNROLLED_OPS = 4000
_MAY_FAIL = tfl_ops("div floor_div floor_mod gather gather_nd pow slice strided_slice")


def by_meaning(tf: TflBuilder, op: Op) -> list[Value] | Skip:
    """The tf ops that it is raised to. Lowering them afresh may give simpler builtins."""
    if op.name not in RAISINGS or op.name in STATES or not op.info.pure:
        return NO_MATCH
    if any(map(quantization_of, (*op.operands, *op.results))):
        return NO_MATCH
    operands = [None if x.type is types.none else x for x in tfl.true_operands(op)]
    outcome = bind(RAISINGS[op.name], op)(tf, *operands)
    results = [outcome] if isinstance(outcome, Value) else outcome
    activation = op.attrs.get(tfl.ACTIVATION, "NONE")
    pairs = zip(results, op.results, strict=True)
    return [tf.cast(activated(tf, x, activation), old.dtype) for x, old in pairs]


def unrolled(tf: TflBuilder, loop: Op) -> Outcome:
    """For a loop whose condition depends only on constants, such as its counter."""
    (condition, body), state = (region.blocks[0] for region in loop.regions), loop.operands
    if not all(op.info.pure and not op.regions for op in loop.walk()[1:]):
        return Skip("it has state or control flow inside")
    # The turns are counted too, since one may create no op.
    for _ in range(_MOST_UNROLLED_OPS):
        if len(tf.created) >= _MOST_UNROLLED_OPS:
            break
        if not _copy_of(tf, condition, state)[0].item():
            return state
        state = _copy_of(tf, body, state)
    return Skip("it is too long")


def decomposed(tf: TflBuilder, composite: Op) -> Outcome:
    body = tfl.callee(composite, "decomposition_subgraph_index").body
    ops = body.walk()
    if len(ops) > _MOST_UNROLLED_OPS or any(op.name == tfl.TENSOR or op.regions for op in ops):
        return Skip("it is too long, or has special tensors or control flow inside")
    return _copy_of(tf, body, composite.operands)


def both_branches(tf: TflBuilder, conditional: Op) -> Outcome:
    """Computes both, and picks. An index or an integer divisor may be bad in the one not taken."""
    condition, *passed = conditional.operands
    for op in conditional.walk()[1:]:
        may_fail = op.name in _MAY_FAIL and op.operands[1].constant is None
        if not op.info.pure or op.regions or (may_fail and op.operands[1].dtype.is_integer):
            return Skip("it has state, control flow or an op that may fail inside")
    first, second = (_copy_of(tf, block, passed) for block in conditional.blocks)
    if any(a.static_shape != b.static_shape for a, b in zip(first, second, strict=True)):
        return Skip("its branches give different shapes")
    scalar = tf.reshape(condition, ())
    return [tf.tfl("select_v2", scalar, a, b, like=a) for a, b in zip(first, second, strict=True)]


def _copy_of(tf: TflBuilder, block: Block, arguments: Sequence[Value]) -> list[Value]:
    """What the block yields, with whatever depends only on constants folded."""
    mapping = dict(zip(block.arguments, arguments, strict=True))
    for op in list(block)[:-1]:
        copy = tf.insert(op.clone(mapping))
        copy.attrs = tfl.without_records(copy.attrs)
        given = [x for x in copy.operands if x.type is not types.none]
        if (
            given
            and all(x.constant for x in given)
            and not isinstance(folded := by_meaning(tf, copy), Skip)
        ):
            mapping.update(zip(op.results, folded, strict=True))
    return [mapping[value] for value in block.terminator.operands]
