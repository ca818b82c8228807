"""Runs an op in pieces, where the whole would not stay in the processor's cache."""

from __future__ import annotations

import math

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.fuse.layers import window_of
from tflower.backends.tflite.speedups.unread import is_float_map, source_axes
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, NearMiss, Outcome, RuleSet
from tflower.ir.types import TensorType

PIECES: RuleSet[TflBuilder] = RuleSet()

_MOST_JOINED = 5
"""XNNPACK takes no concatenation of more tensors."""
_SMALL_WINDOW = 9
"""Larger depthwise windows share one kernel, which reads 25 pixels and 25 weights a channel."""
_CACHED_CHANNELS, _CHANNELS_PER_PIECE = 256, 192
"""With more, that kernel's operands leave the first cache before the next pixel can reuse them."""
_FEWEST_PIXELS = 25
_LANES = 16
_SCORES_PER_PIECE = 1 << 20
_FEWEST_QUERIES = 256
"""Each piece packs all the keys and values again."""
_MOST_PIECES = 32


def _spans(size: int, step: int) -> list[range]:
    return [range(start, min(start + step, size)) for start in range(0, size, step)]


def _resized(x: Value, axis: int, size: int) -> TensorType:
    return x.tensor_type.with_shape((*x.shape[:axis], size, *x.shape[axis + 1 :]))


def _cut(tf: TflBuilder, x: Value, axis: int, span: range) -> Value:
    starts, sizes = [0] * x.rank, [-1] * x.rank
    starts[axis], sizes[axis] = span.start, len(span)
    return tf.Slice(x, starts, sizes)


def _joined(tf: TflBuilder, pieces: list[Value], axis: int) -> Value:
    if len(pieces) > _MOST_JOINED:
        count = min(_MOST_JOINED, len(pieces) - _MOST_JOINED + 1)
        first = _joined(tf, pieces[:count], axis)
        return _joined(tf, [first, *pieces[count:]], axis)
    like = _resized(pieces[0], axis, sum(x.size_of(axis) for x in pieces))
    return tf.tfl("concatenation", *pieces, like=like, axis=axis, **NO_ACTIVATION)


@PIECES.on("tfl.depthwise_conv_2d")
def split_channels(tf: TflBuilder, conv: Op) -> Outcome:
    """Before: depthwise(%x, %w)
    After:  concatenation(depthwise(some channels of %x and %w), depthwise(the others))
    """
    x, weights, bias = conv.operands
    _, height, width, channels = weights.static_shape
    if height * width <= _SMALL_WINDOW or channels <= _CACHED_CHANNELS:
        return NO_MATCH
    if x.shape[3] != channels or weights.constant is None or bias.constant is None:
        return NearMiss("the depthwise kernels would not run the pieces")
    pixels = conv.result.size_of(1) * conv.result.size_of(2)
    if pixels < _FEWEST_PIXELS or max(window_of(conv).strides) > 2:
        return NearMiss("too little is read again to pay for the copies")
    count, pieces = math.ceil(channels / _CHANNELS_PER_PIECE), []
    for span in _spans(channels, math.ceil(channels / count / _LANES) * _LANES):
        operands = dict(enumerate(_cut(tf, y, y.rank - 1, span) for y in conv.operands))
        pieces.append(tf.revised(conv, operands, _resized(conv.result, 3, len(span))))
    return _joined(tf, pieces, 3)


def _attention_ending_in(last: Op) -> list[Op]:
    """A product, a softmax among element-wise ops, and `last`. Nothing else reads their scores."""
    chain, scores = [last], last.operands[0]
    while (op := scores.op) and scores.sole_producer(op.name):
        chain.insert(0, op)
        if op.name == "tfl.batch_matmul":
            return chain if any(step.name == "tfl.softmax" for step in chain) else []
        whole = [x for x in op.operands if x.shape == scores.shape]
        if len(whole) != 1 or not (op.name == "tfl.softmax" or is_float_map(op)):
            break
        [scores] = whole
    return []


def _in_turns(tf: TflBuilder, chain: list[Op], axis: int, step: int) -> Outcome:
    last, pieces = chain[-1].result, []
    if len(spans := _spans(last.size_of(axis), step)) > _MOST_PIECES:
        return NearMiss("it would take too many ops")
    for span in spans:
        made: dict[Value, Value] = {}
        for op in chain:
            sources = enumerate(zip(op.operands, source_axes(op, axis), strict=False))
            operands = {
                index: made.get(x) or _cut(tf, x, source, span)
                for index, (x, source) in sources
                if source is not None
            }
            made[op.result] = tf.revised(op, operands, _resized(op.result, axis, len(span)))
        pieces.append(made[last])
    return _joined(tf, pieces, axis)


@PIECES.on("tfl.batch_matmul")
def split_attention(tf: TflBuilder, last: Op) -> Outcome:
    """By heads, and a single head by its queries.

    Before: softmax(%q @ %k) @ %v
    After:  concatenation(the same for some heads or queries, the same for the others)
    """
    if not (chain := _attention_ending_in(last)):
        return NO_MATCH
    scores, rank = last.operands[0], last.result.rank
    if last.attrs["adj_x"]:
        return NearMiss("the scores are transposed")
    if scores.rank != rank or scores.shape[-3:-1] != last.result.shape[-3:-1]:
        return NearMiss("the scores serve several heads")
    heads, queries = scores.size_of(-3) if rank > 2 else 1, scores.size_of(-2)
    each = queries * scores.size_of(-1)
    if heads * each < 2 * _SCORES_PER_PIECE:
        return NearMiss("the scores are few")
    if heads > 1:
        return _in_turns(tf, chain, rank - 3, max(_SCORES_PER_PIECE // each, 1))
    if (count := min(each // _SCORES_PER_PIECE, queries // _FEWEST_QUERIES)) < 2:
        return NearMiss("the queries are few")
    return _in_turns(tf, chain, rank - 2, math.ceil(queries / count))
