"""Sorting, and the largest elements."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tflower.ir.attributes import attribute_key
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ops.core.builder import TfBuilder
from tflower.ops.stablehlo.families.binary import comparable
from tflower.ops.stablehlo.rules import Imported, Importer, rule, word
from tflower.ops.stablehlo.sizes import arranged, as_index, settled

_NO_ORDER = "its comparator is not an order by keys"
_DEEPEST_KEY = 12


@rule("chlo.top_k", "mhlo.topk", "stablehlo.dynamic_top_k")
def top_k(tf: Importer, op: Op, x: Value, *given: Value) -> Imported:
    if not op.attrs.get("largest", True):
        raise Unknown("it finds the smallest elements")
    k = settled(as_index(tf, given[0])) if given else int(op.attrs["k"])
    return tf.call("TopKV2", x, k)


@rule("@ApproxTopK", "stablehlo.dynamic_approx_top_k")
def approximate_top_k(tf: Importer, op: Op, *operands: Value) -> Imported:
    """Only a TPU approximates."""
    count, axis = len(op.results), op.attrs["reduction_dim"]
    k = operands[-1] if len(operands) > 2 * count else op.results[0].size_of(axis)
    return _sorted(tf, op.body, operands[:count], axis, k)


@rule("sort")
def sort(tf: Importer, op: Op, *operands: Value) -> Imported:
    axis = op.attrs.get("dimension", -1) % operands[0].rank
    return _sorted(tf, op.body, operands, axis, tf.size(operands[0], axis))


def _sorted(
    tf: Importer, body: Block, operands: tuple[Value, ...], axis: int, count: Value | int
) -> list[Value]:
    """TopKV2 keeps equal elements in their order, so the keys are sorted on from last to first."""
    axes = range(operands[0].rank)
    order, last = [*(other for other in axes if other != axis), axis], len(axes) - 1
    rows = [arranged(tf, x, axes, order) for x in operands]
    places = None
    for number, compare in reversed(
        list(enumerate(_comparisons(body.terminator.operands[0], body)))
    ):
        [key] = tf.apply(body, [x for x in rows for _ in range(2)], compare.operands[:1])
        key = comparable(tf, compare, key)
        key = _reversed(tf, key) if word(compare, "comparison_direction") == "LT" else key
        key = key if places is None else tf.GatherV2(key, places, last, batch_dims=last)
        found = tf.call("TopKV2", key, tf.size(key, last) if number else count)[1]
        places = found if places is None else tf.GatherV2(places, found, last, batch_dims=last)
    return [arranged(tf, tf.GatherV2(x, places, last, batch_dims=last), order, axes) for x in rows]


def _reversed(tf: TfBuilder, key: Value) -> Value:
    if key.dtype.is_float:
        return tf.Neg(key)
    return tf.Sub(np.iinfo(key.dtype.numpy).max if key.dtype.numpy.kind == "u" else -1, key)


def _comparisons(test: Value, body: Block) -> Iterator[Op]:
    """`a1 < b1 or (a1 == b1 and rest)`, where each a and b are one function of the two sides."""
    while either := test.producer("stablehlo.or"):
        first, both = (
            _comparison(either.operands[0], body),
            either.operands[1].producer("stablehlo.and"),
        )
        tie = both and both.operands[0].producer("stablehlo.compare")
        if not (both and tie and tie.operands == first.operands):
            raise Unknown(_NO_ORDER)
        is_alike = word(tie, "compare_type") == word(first, "compare_type")
        if word(tie, "comparison_direction") != "EQ" or not is_alike:
            raise Unknown(_NO_ORDER)
        yield first
        test = both.operands[1]
    yield _comparison(test, body)


def _comparison(test: Value, body: Block) -> Op:
    op = test.producer("stablehlo.compare")
    if not op or word(op, "comparison_direction") not in ("LT", "GT"):
        raise Unknown(_NO_ORDER)
    if not _are_twins(op.operands[0], op.operands[1], body, _DEEPEST_KEY):
        raise Unknown(_NO_ORDER)
    return op


def _are_twins(a: Value, b: Value, body: Block, depth: int) -> bool:
    """Whether b is computed from the second of each pair of arguments as a is from the first."""
    if a.block is body or b.block is body:
        return a.block is b.block and a.index % 2 == 0 and b.index == a.index + 1
    if a is b and (a.parent_block is not body or a.constant is not None):
        return True
    if not (depth and a.op and b.op) or a.op.regions or a.type != b.type:
        return False
    if (a.op.name, attribute_key(a.op.attrs)) != (b.op.name, attribute_key(b.op.attrs)):
        return False
    pairs = zip(a.op.operands, b.op.operands, strict=True)
    return all(_are_twins(x, y, body, depth - 1) for x, y in pairs)
