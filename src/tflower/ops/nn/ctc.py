"""Decoding the output of a model that was trained with connectionist temporal classification."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.cotangents import refuse_gradient
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.rows import as_sparse, flattened
from tflower.ops.core.shapes import with_rank
from tflower.ops.nn.softmax import log_softmax

_Labels: TypeAlias = tuple[int, ...]
_Beam: TypeAlias = dict[_Labels, "_Odds"]


def _require_lengths(logits: Array, lengths: Array) -> None:
    steps, batch, _ = logits.shape
    if lengths.shape != (batch,) or lengths.max(initial=0) > steps:
        raise ValueError(f"there must be {batch} lengths, none above {steps}")


@shape_rule("tf.CTCGreedyDecoder")
def greedy_shapes(logits: Value, lengths: Value) -> list[Shape]:
    return [(ANY, 2), (ANY,), (2,), (with_rank(logits, 3)[1], 1)]


@evaluation("tf.CTCGreedyDecoder")
def decode_greedily(
    logits: Array, lengths: Array, *, merge_repeated: bool, blank_index: int
) -> list[Array]:
    _require_lengths(logits, lengths)
    steps, batch, classes = logits.shape
    if not -classes <= blank_index < classes:
        raise ValueError(f"there is no class {blank_index}")
    best, is_inside = logits.argmax(2).T, np.arange(steps) < lengths[:, None]
    is_kept = is_inside & (best != blank_index % classes)
    if merge_repeated:
        is_kept &= np.diff(best, prepend=-1) != 0
    counts = is_kept.sum(1)
    indices = np.argwhere(np.arange(steps) < counts[:, None])
    cost = -logits.max(2).T.sum(1, keepdims=True, where=is_inside)
    return [indices, best[is_kept], np.array([batch, counts.max(initial=0)]), cost]


@decomposition("tf.CTCGreedyDecoder")
def greedy_by_masks(tf: TfBuilder, op: Op) -> Outcome:
    logits, lengths = tf.Transpose(op.operands[0], [1, 0, 2]), op.operands[1]
    best, steps = tf.ArgMax(logits, 2, output_type=types.i32), tf.Range(0, tf.size(logits, 1), 1)
    is_inside = tf.Less(steps, tf.ExpandDims(lengths, 1))
    blank = tf.FloorMod(attribute(op, "blank_index"), tf.size(logits, 2))
    is_kept = tf.LogicalAnd(is_inside, tf.NotEqual(best, blank))
    if attribute(op, "merge_repeated"):
        before = tf.Slice(tf.PadV2(best, [[0, 0], [1, 0]], -1), [0, 0], tf.Shape(best))
        is_kept = tf.LogicalAnd(is_kept, tf.NotEqual(best, before))
    counts = tf.Sum(tf.cast(is_kept, types.i32), 1, keep_dims=True)
    return [
        tf.Where(tf.Less(steps, counts)),
        tf.cast(tf.GatherNd(best, tf.Where(is_kept)), types.i64),
        tf.cast(tf.Pack([tf.size(logits, 0), tf.Max(counts, [0, 1])]), types.i64),
        tf.Neg(tf.Sum(tf.SelectV2(is_inside, tf.Max(logits, 2), 0), 1, keep_dims=True)),
    ]


@shape_rule("tf.CTCBeamSearchDecoder")
def beam_shapes(logits: Value, lengths: Value, *, top_paths: int) -> list[Shape]:
    parts: list[Shape] = [(ANY, 2), (ANY,), (2,)]
    return [
        *(part for part in parts for _ in range(top_paths)),
        (with_rank(logits, 3)[1], top_paths),
    ]


class _Odds(NamedTuple):
    """The logarithms of how likely some labels are: in all, with a blank last, and without."""

    total: float
    blank: float
    label: float

    def before(self, labels: _Labels, following: int) -> float:
        """A label can follow itself only after a blank."""
        return self.blank if labels[-1:] == (following,) else self.total


def _advanced(beam: _Beam, scores: list[float], width: int) -> _Beam:
    """One step of the prefix search. The blank is the last class."""
    kept: _Beam = {}
    for labels, odds in beam.items():
        label, blank = odds.label, odds.total + scores[-1]
        if labels and (parent := beam.get(labels[:-1])):
            label = np.logaddexp(label, parent.before(labels[:-1], labels[-1]))
        label += scores[labels[-1]] if labels else 0
        kept[labels] = _Odds(np.logaddexp(blank, label), blank, label)
    worst_first = sorted((odds.total, labels) for labels, odds in kept.items())
    # As in TensorFlow, labels that were pushed out and then turned away are not extended.
    refused = set()
    for labels in _best_first(beam):
        for following, score in enumerate(() if labels in refused else scores[:-1]):
            if (longer := (*labels, following)) in kept:
                continue
            total = beam[labels].before(labels, following) + score
            if total <= (worst_first[0][0] if len(kept) == width else -np.inf):
                refused.add(longer)
                continue
            if len(kept) == width:
                del kept[heapq.heappop(worst_first)[1]]
            kept[longer] = _Odds(total, -np.inf, total)
            heapq.heappush(worst_first, (total, longer))
    return kept


def _best_first(beam: _Beam) -> list[_Labels]:
    return sorted(beam, key=lambda labels: -beam[labels].total)


@evaluation("tf.CTCBeamSearchDecoder")
def search_beam(
    logits: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Array]:
    _require_lengths(logits, lengths)
    paths: list[list[Sequence[int]]] = [[] for _ in range(top_paths)]
    totals = np.empty((len(lengths), top_paths))
    for row, length in enumerate(lengths.tolist()):
        beam: _Beam = {(): _Odds(0, 0, -np.inf)}
        for scores in log_softmax(logits[: max(length, 0), row]).tolist():
            beam = _advanced(beam, scores, beam_width)
        if len(beam) < top_paths:
            raise ValueError(f"there are only {len(beam)} paths, not {top_paths}")
        for rank, labels in enumerate(_best_first(beam)[:top_paths]):
            paths[rank].append([x for x, _ in groupby(labels)] if merge_repeated else labels)
            totals[row, rank] = beam[labels].total
    found = [as_sparse(*flattened(rows, np.int64)) for rows in paths]
    return [*(part for parts in zip(*found, strict=True) for part in parts), totals]


refuse_gradient("tf.CTCBeamSearchDecoder")
