"""Einsum, as sums, transposes and one matrix product."""

from __future__ import annotations

import string
from collections.abc import Sequence

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import broadcast, inserted, merged


def _labels(equation: str, ranks: Sequence[int]) -> tuple[list[str], str, str]:
    """The labels of each operand and of the result, and those that stand for the ellipsis."""
    left, _, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    if any(
        count < 0 or (count and "..." not in term)
        for count, term in zip(hidden, terms, strict=True)
    ):
        raise ValueError(f"the ranks do not fit the equation {equation}")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[
        : max(hidden)
    ]
    operands = [
        term.replace("...", spare[len(spare) - n :]) for term, n in zip(terms, hidden, strict=True)
    ]
    return operands, result.replace("...", spare), spare


@shape_rule("tf.Einsum")
def einsum_shape(*operands: Value, equation: str) -> Shape:
    terms, result, broadcasting = _labels(equation, [x.rank for x in operands])
    sizes: dict[str, Dim] = {}
    for term, x in zip(terms, operands, strict=True):
        for label, size in zip(term, x.shape, strict=True):
            other = sizes.get(label, size)
            sizes[label] = (
                broadcast((other,), (size,))[0] if label in broadcasting else merged(other, size)
            )
    return tuple(sizes[label] for label in result)


@evaluation("tf.Einsum")
def einsum(*operands: Array, equation: str) -> Array:
    terms, result, _ = _labels(equation, [x.ndim for x in operands])
    sizes: dict[str, int] = {}
    for label, size in zip("".join(terms), (n for x in operands for n in x.shape), strict=True):
        # NumPy would broadcast any axis, and TensorFlow only those of an ellipsis.
        if sizes.setdefault(label, size) != size and label in equation:
            raise ValueError(f"the axes labelled '{label}' differ in size")
    distinct = _distinct(result)
    values = np.asarray(np.einsum(f"{','.join(terms)}->{distinct}", *operands, optimize=True))
    if distinct == result:
        return values
    # A label that the result repeats puts the values on a diagonal.
    spread = np.zeros([values.shape[distinct.index(label)] for label in result], values.dtype)
    np.einsum(f"{result}->{distinct}", spread)[...] = values
    return spread


def _distinct(labels: str) -> str:
    return "".join(dict.fromkeys(labels))


def _without_repeats(tf: TfBuilder, x: Value, labels: str) -> Value:
    """Takes diagonals, until the axes are those of the distinct labels."""
    for second in reversed(range(len(labels))):
        if (first := labels.index(labels[second])) < second:
            others = [axis for axis in range(x.rank) if axis != second]
            x = tf.Transpose(x, inserted(others, first + 1, second))
            sizes, side = tf.sizes(x), tf.size(x, first)
            x = tf.Reshape(x, [*sizes[:first], tf.product([side, side]), *sizes[first + 2 :]])
            x = tf.GatherV2(x, tf.Mul(tf.Range(0, side, 1), tf.AddV2(side, 1)), first)
    return x


def _with_repeats(tf: TfBuilder, x: Value, labels: str) -> Value:
    """The inverse of `_without_repeats`, with zeros off the diagonals."""
    for second, label in enumerate(labels):
        if (first := labels.index(label)) < second:
            places, x = tf.Range(0, tf.size(x, first), 1), tf.ExpandDims(x, second)
            along = (
                tf.Reshape(places, [-1] + [1] * (x.rank - 1 - axis)) for axis in (first, second)
            )
            x = tf.SelectV2(tf.Equal(*along), x, 0)
    return x


def _arranged(tf: TfBuilder, x: Value, labels: str, wanted: str) -> Value:
    """Sums over the labels that are not wanted, and orders the rest."""
    if summed := [axis for axis, label in enumerate(labels) if label not in wanted]:
        x, labels = tf.Sum(x, summed), "".join(label for label in labels if label in wanted)
    return x if labels == wanted else tf.Transpose(x, [labels.index(label) for label in wanted])


@decomposition("tf.Einsum")
def einsum_as_matmul(tf: TfBuilder, op: Op) -> Outcome:
    terms, result, _ = _labels(op.attrs["equation"], [x.rank for x in op.operands])
    factors = [
        (_without_repeats(tf, x, term), _distinct(term))
        for x, term in zip(op.operands, terms, strict=True)
    ]
    if len(factors) == 1:
        return _with_repeats(tf, _arranged(tf, *factors[0], _distinct(result)), result)
    # Constant weights go on the right, where a dense layer has them.
    first, second = sorted(factors, key=lambda factor: factor[0].constant is not None)
    return _with_repeats(tf, _contracted(tf, *first, *second, _distinct(result)), result)


def _contracted(tf: TfBuilder, a: Value, left: str, b: Value, right: str, result: str) -> Value:
    batch = "".join(label for label in result if label in left and label in right)
    rows = "".join(label for label in result if label in left and label not in right)
    columns = "".join(label for label in result if label in right and label not in left)
    inner = "".join(label for label in left if label in right and label not in result)

    def matrices(x: Value, labels: str, *groups: str) -> tuple[Value, list[Size]]:
        """With each group of labels as one axis; also the sizes from before they were joined."""
        x = _arranged(tf, x, labels, "".join(groups))
        sizes, joined, start = tf.sizes(x), [], 0
        for group in groups:
            joined.append(tf.product(sizes[start : start + len(group)]))
            start += len(group)
        return x if all(len(group) == 1 for group in groups) else tf.Reshape(x, joined), sizes

    # With no batch, the rows may stay apart: the product broadcasts over them.
    a, a_sizes = matrices(a, left, *batch, *(rows if rows and not batch else [rows]), inner)
    b, b_sizes = matrices(b, right, *batch, inner, columns)
    product = tf.BatchMatMulV2(a, b)
    leading = [tf.size(product, axis) for axis in range(len(batch))]
    sizes = [*leading, *a_sizes[len(batch) : len(batch + rows)], *b_sizes[len(batch + inner) :]]
    return _arranged(tf, tf.Reshape(product, sizes), batch + rows + columns, result)
