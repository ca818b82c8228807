"""Einsum, as sums, transposes and one matrix product."""

from __future__ import annotations

import string
from collections.abc import Sequence

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.types import Array
from tflower.ops.builder import Outcome, Size, Skip, TfBuilder
from tflower.ops.registry import decomposition, evaluation, shape_rule
from tflower.ops.shapes import broadcast, merged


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
    return np.asarray(np.einsum(f"{','.join(terms)}->{result}", *operands, optimize=True))


def _arranged(tf: TfBuilder, x: Value, labels: str, wanted: str) -> Value:
    """Sums over the labels that are not wanted, and orders the rest."""
    if summed := [axis for axis, label in enumerate(labels) if label not in wanted]:
        x, labels = tf.Sum(x, summed), "".join(label for label in labels if label in wanted)
    return x if labels == wanted else tf.Transpose(x, [labels.index(label) for label in wanted])


@decomposition("tf.Einsum")
def einsum_as_matmul(tf: TfBuilder, op: Op) -> Outcome:
    terms, result, _ = _labels(op.attrs["equation"], [x.rank for x in op.operands])
    if any(len(set(term)) < len(term) for term in (*terms, result)):
        return Skip("it takes a diagonal")
    if len(terms) == 1:
        return _arranged(tf, op.operands[0], terms[0], result)
    (a, left), (b, right) = sorted(
        zip(op.operands, terms, strict=True), key=lambda x: x[0].constant is not None
    )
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
