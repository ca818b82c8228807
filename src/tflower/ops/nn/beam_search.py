"""CTC's prefix search. The blank is the last class."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from itertools import count, groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.types import Array
from tflower.ops.control.repetition import any_of, repeat
from tflower.ops.core.builder import Outcome, Skip, TfBuilder, simplest
from tflower.ops.core.cotangents import part_of, refuse_gradient
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.rows import as_sparse, flattened
from tflower.ops.core.shapes import with_rank
from tflower.ops.nn.ctc import kept_labels, require_lengths, without_repeats
from tflower.ops.nn.softmax import log_softmax

_Labels: TypeAlias = tuple[int, ...]
_Beam: TypeAlias = dict[_Labels, "_Odds"]
_NEVER = -1e37
"""Stands for the logarithm of zero. Two of them have a sum, and a difference."""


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
    """One step of the search. Of equally likely paths, the one that was found first stays."""
    kept: _Beam = {}
    for labels in _best_first(beam):
        odds = beam[labels]
        label, blank = odds.label, odds.total + scores[-1]
        if labels and (parent := beam.get(labels[:-1])):
            label = np.logaddexp(label, parent.before(labels[:-1], labels[-1]))
        label += scores[labels[-1]] if labels else 0
        kept[labels] = _Odds(np.logaddexp(blank, label), blank, label)
    ages = count(0, -1)
    worst_first = sorted((odds.total, next(ages), labels) for labels, odds in kept.items())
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
                del kept[heapq.heappop(worst_first)[-1]]
            kept[longer] = _Odds(total, -np.inf, total)
            heapq.heappush(worst_first, (total, next(ages), longer))
    return kept


def _best_first(beam: _Beam) -> list[_Labels]:
    return sorted(beam, key=lambda labels: -beam[labels].total)


@evaluation("tf.CTCBeamSearchDecoder")
def search_beam(
    logits: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Array]:
    require_lengths(logits, lengths)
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


class _Paths(NamedTuple):
    """The beam in tf ops, best first. Each tensor begins with the axes [batch, width]."""

    total: Value
    blank: Value
    label: Value
    length: Value
    last: Value
    """The blank, for the empty path."""
    labels: Value
    """A blank, the path's labels, and blanks after them."""
    starts_with: Value
    """For each path, which others are its prefixes."""


def _of_each(tf: TfBuilder, x: Value, indices: Value, axis: int = 1) -> Value:
    return tf.GatherV2(x, indices, axis, batch_dims=1)


def _either(tf: TfBuilder, a: Value, b: Value) -> Value:
    """Of two probabilities, as logarithms."""
    rest = tf.Log(tf.AddV2(tf.Exp(tf.Neg(tf.Abs(tf.Sub(a, b)))), 1))
    return tf.AddV2(tf.Maximum(a, b), rest)


def _both(tf: TfBuilder, a: Value, b: Value) -> Value:
    return tf.Maximum(tf.AddV2(a, b), _NEVER)


def _count(tf: TfBuilder, flags: Value, axis: int = -1) -> Value:
    return tf.Sum(tf.cast(flags, types.f32), axis)


def _dropped(
    tf: TfBuilder, totals: Value, offers: Value, best: Value, parents: Value, last: Value
) -> Value:
    """The paths that TensorFlow does not extend, because they are pushed out early in the step.

    It extends one path after another. A path is dropped if a whole beam of better ones has been
    found by the time that its parent, at `parents` or -1, comes to its last label.
    """
    width, own = totals.size_of(1), tf.ExpandDims(totals, 2)
    is_earlier = tf.Less(tf.Range(0, tf.size(offers, 2), 1), tf.ExpandDims(last, 2))
    known = tf.Maximum(parents, 0)
    siblings = tf.LogicalAnd(tf.Greater(_of_each(tf, offers, known), own), is_earlier)
    sure = tf.AddV2(_count(tf, siblings), _count(tf, tf.Greater(tf.ExpandDims(totals, 1), own)))
    by_path = _count(tf, tf.Greater(tf.ExpandDims(best, 1), tf.ExpandDims(own, 3)))
    by_path = tf.SelectV2(tf.Less(np.arange(width), tf.ExpandDims(parents, 2)), by_path, 0)
    can_drop = tf.LogicalAnd(tf.GreaterEqual(parents, 0), tf.Less(parents, np.arange(width)))

    def settle(tf: TfBuilder, _: Value, is_dropped: Value, __: Value) -> list[Value]:
        """A path that is dropped pushes no other out."""
        found = tf.AddV2(sure, tf.Sum(tf.SelectV2(tf.ExpandDims(is_dropped, 1), 0, by_path), 2))
        is_reached = tf.LogicalAnd(can_drop, tf.LogicalNot(_of_each(tf, is_dropped, known)))
        is_out = tf.LogicalAnd(is_reached, tf.GreaterEqual(found, width))
        return [is_out, any_of(tf, tf.NotEqual(is_out, is_dropped))]

    start = [tf.Fill(tf.sizes(totals), False), tf.const(True)]
    return repeat(tf, width, start, settle, goes_on=lambda tf, _, changed: changed)[0]


def _build_advanced(tf: TfBuilder, old: _Paths, scores: Value) -> _Paths:
    """Extends all the paths at once, and keeps the best of the old and the new."""
    (batch, classes), width = tf.sizes(scores), old.total.size_of(1)
    blank_class, is_alive = tf.Sub(classes, 1), tf.Greater(old.total, _NEVER)
    is_parent = tf.Equal(tf.ExpandDims(tf.Sub(old.length, 1), 2), tf.ExpandDims(old.length, 1))
    are_alive = tf.LogicalAnd(tf.ExpandDims(is_alive, 1), tf.ExpandDims(is_alive, 2))
    is_parent = tf.LogicalAnd(tf.LogicalAnd(is_parent, are_alive), old.starts_with)
    parents = tf.Max(tf.SelectV2(is_parent, tf.const(list(range(width))), -1), 2)

    # A label can follow itself only after a blank.
    is_last = tf.Equal(tf.ExpandDims(old.last, 2), tf.Range(0, classes, 1))
    before = tf.SelectV2(is_last, tf.ExpandDims(old.blank, 2), tf.ExpandDims(old.total, 2))
    offers = _both(tf, before, tf.ExpandDims(scores, 1))
    flat = tf.Reshape(offers, [batch, tf.product([width, classes])])
    inherited = _of_each(tf, flat, tf.AddV2(tf.Mul(tf.Maximum(parents, 0), classes), old.last))
    repeated = _both(tf, old.label, _of_each(tf, scores, old.last))
    label = _either(tf, repeated, tf.SelectV2(tf.Less(parents, 0), _NEVER, inherited))
    blank = _both(tf, old.total, part_of(tf, scores, 1, blank_class, 1))
    total = _either(tf, blank, label)

    children = tf.BatchMatMulV2(*(tf.cast(x, types.f32) for x in (is_parent, is_last)), adj_x=True)
    is_blank = tf.Equal(tf.Range(0, classes, 1), blank_class)
    offers = tf.SelectV2(tf.LogicalOr(tf.Greater(children, 0), is_blank), _NEVER, offers)
    most = simplest(tf.Minimum(classes, width))
    best, choices = tf.call("TopKV2", offers, most)
    is_dropped = _dropped(tf, total, offers, best, parents, old.last)
    best = tf.SelectV2(tf.ExpandDims(is_dropped, 2), _NEVER, best)

    def joined(kept: Value, new: Value) -> Value:
        return tf.ConcatV2([kept, tf.Reshape(new, [batch, tf.product([width, most])])], 1)

    total, chosen = tf.call("TopKV2", joined(total, best), width)
    is_new = tf.GreaterEqual(chosen, width)
    sources = tf.SelectV2(is_new, tf.FloorDiv(tf.Sub(chosen, width), most), chosen)
    length = tf.AddV2(_of_each(tf, old.length, sources), tf.cast(is_new, types.i32))
    last = _of_each(tf, joined(old.last, choices), chosen)
    is_end = tf.Equal(tf.ExpandDims(length, 2), tf.Range(0, tf.size(old.labels, 2), 1))
    labels = tf.SelectV2(is_end, tf.ExpandDims(last, 2), _of_each(tf, old.labels, sources))
    starts_with = _of_each(tf, _of_each(tf, old.starts_with, sources), sources, 2)
    continues = tf.Equal(_of_each(tf, labels, length, 2), tf.ExpandDims(last, 1))
    return _Paths(
        total,
        tf.SelectV2(is_new, _NEVER, _of_each(tf, blank, sources)),
        tf.SelectV2(is_new, total, _of_each(tf, label, sources)),
        *(length, last, labels),
        tf.LogicalAnd(starts_with, continues),
    )


@decomposition("tf.CTCBeamSearchDecoder")
def search_in_a_loop(tf: TfBuilder, op: Op) -> Outcome:
    (logits, lengths), width = op.operands, attribute(op, "beam_width")
    if (wanted := attribute(op, "top_paths")) > width:
        return Skip("it asks for more paths than the beam holds")
    steps, batch, classes = tf.sizes(logits)
    blank_class, never = tf.Sub(classes, 1), tf.const(_NEVER, logits.dtype)
    # Past its end, a sequence has blanks for certain, and those change nothing.
    idle = tf.SelectV2(tf.Equal(tf.Range(0, classes, 1), blank_class), 0, never)
    is_inside = tf.Less(tf.ExpandDims(tf.Range(0, steps, 1), 1), tf.Reshape(lengths, [batch]))
    scores = tf.LogSoftmax(tf.Maximum(logits, never))
    scores = tf.SelectV2(tf.ExpandDims(is_inside, 2), tf.Maximum(scores, never), idle)

    def advance(tf: TfBuilder, step: Value, *paths: Value) -> _Paths:
        return _build_advanced(tf, _Paths(*paths), tf.GatherV2(scores, step, 0))

    only_empty = tf.BroadcastTo(tf.SelectV2(np.arange(width) == 0, 0, never), [batch, width])
    start = [
        *(only_empty, only_empty),
        *(tf.Fill([batch, width], x) for x in (never, 0, blank_class)),
        tf.Fill([batch, width, tf.AddV2(steps, 1)], blank_class),
        tf.Fill([batch, width, width], True),
    ]
    paths, found = _Paths(*repeat(tf, steps, start, advance)), []
    for rank in range(wanted):
        labels = tf.GatherV2(paths.labels, rank, 1)
        is_kept = tf.NotEqual(labels, blank_class)
        if attribute(op, "merge_repeated"):
            is_kept = without_repeats(tf, labels, is_kept)
        found.append(kept_labels(tf, labels, is_kept))
    totals = part_of(tf, paths.total, 1, 0, wanted)
    return [*(part for parts in zip(*found, strict=True) for part in parts), totals]


refuse_gradient("tf.CTCBeamSearchDecoder")
