"""Attention over long sequences, one head at a time, for XLA's CPU back end.

That back end allocates the scores of all heads afresh on each call, and spends longer on
faulting their pages in than on the arithmetic. In a loop, each head reuses the last one's memory.
"""

from __future__ import annotations

import math

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome, Rewriter, RuleSet
from tflower.ops.control.repetition import repeat
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.passes.simplify import rewrite_signatures

_PRODUCT, _SOFTMAX, _RESHAPE = "tf.BatchMatMulV2", "tf.Softmax", "tf.Reshape"
_FEWEST_SCORES = 8 << 20
"""From 32 MiB on, glibc hands a freed block back to the system."""
_FEWEST_SCORES_OF_A_HEAD = 512 * 512
"""The steps run in turn, so each must have enough work to share among cores."""

_RULES: RuleSet[TfBuilder] = RuleSet()


def loop_over_attention_heads(module: Op) -> None:
    rewrite_signatures(module, Rewriter(_RULES, TfBuilder))


@_RULES.on(_PRODUCT)
def _attention_as_loop(tf: TfBuilder, op: Op) -> Outcome:
    weights, result = op.operands[0], op.result
    if weights.dtype is not types.f32 or not weights.sole_producer(_SOFTMAX):
        return NO_MATCH
    heads, scores = _matrix_count(weights), math.prod(weights.static_shape[-2:])
    is_large = heads > 1 and scores >= _FEWEST_SCORES_OF_A_HEAD and heads * scores >= _FEWEST_SCORES
    if not is_large or _matrix_count(result) != heads:
        return NearMiss("the scores are too few for a loop over the heads to pay")
    steps = [*_scoring(weights), op]
    is_static = all(x.is_static for step in steps for x in step.operands)
    if not is_static or not any(step.name == _PRODUCT for step in steps[:-1]):
        return NearMiss("the scores are not a product of fixed shapes with this one use")

    def attend(tf: TfBuilder, head: Value, done: Value) -> list[Value]:
        update = tf.ExpandDims(_for_one_head(tf, steps, head), 0)
        return [tf.XlaDynamicUpdateSlice(done, update, [head, 0, 0])]

    blank = tf.const(np.zeros([heads, *result.static_shape[-2:]], np.float32))
    [stacked] = repeat(tf, heads, [blank], attend)
    return tf.Reshape(stacked, list(result.static_shape))


def _matrix_count(x: Value) -> int:
    return math.prod(x.static_shape[:-2])


def _scoring(weights: Value) -> list[Op]:
    """The ops that serve only to compute the weights, matrix by matrix. Each follows its inputs."""
    layout = _matrix_count(weights), weights.static_shape[-2:]
    steps, pending = list[Op](), [weights]
    while pending:
        x = pending.pop()
        step = x.sole_producer(_PRODUCT, _SOFTMAX, _RESHAPE, *ELEMENT_WISE)
        if not step or (_matrix_count(x), x.static_shape[-2:]) != layout:
            continue
        if step.name == _RESHAPE and step.operands[0].shape[-2:] != x.shape[-2:]:
            continue
        steps.append(step)
        if step.name != _PRODUCT:
            pending += step.operands
    return steps[::-1]


def _for_one_head(tf: TfBuilder, steps: list[Op], head: Value) -> Value:
    matrices: dict[Value, Value] = {}

    def matrix(x: Value, like: Value) -> Value:
        return matrices[x] if x in matrices else _matrix_at(tf, x, like.static_shape[:-2], head)

    for step in steps:
        if step.name == _RESHAPE:
            matrices[step.result] = matrix(step.operands[0], step.operands[0])
        else:
            operands = (matrix(x, step.result) for x in step.operands)
            [matrices[step.result]] = tf.rebuild(step, *operands)
    return matrices[steps[-1].result]


def _matrix_at(tf: TfBuilder, x: Value, batch: tuple[int, ...], place: Value) -> Value:
    """The matrix that would be at this flat place if x were broadcast to the batch."""
    own, sizes = x.static_shape[:-2], list(x.static_shape[-2:])
    if math.prod(own) > 1:
        corner: list[Value | int] = [0, 0]
        for size, full_size in zip(own[::-1], batch[::-1], strict=False):
            corner.insert(0, tf.Mod(place, full_size) if size > 1 else 0)
            place = tf.Div(place, full_size)
        x = tf.Slice(x, tf.Pack(corner), [1] * len(own) + sizes)
    return tf.Reshape(x, sizes)
