"""Splitting strings into tokens, and joining tokens into n-grams."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tflower.ir.core import Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.literals import to_bytes
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.rows import as_sparse, cut, flattened, sparse_shapes, splits_of
from tflower.ops.core.shapes import with_rank


@shape_rule("tf.StringSplit", "tf.StringSplitV2")
def split_shapes(x: Value, separator: Value) -> list[Shape]:
    with_rank(x, 1)
    return sparse_shapes(2)


def _split_each(split: Callable[[bytes], list[bytes]], x: Array) -> list[Array]:
    if x.ndim != 1:
        raise ValueError("the strings must be a vector")
    return as_sparse(*flattened([split(text) for text in x], object))


@evaluation("tf.StringSplit")
def split_at_any_byte(x: Array, delimiter: Array, *, skip_empty: bool) -> list[Array]:
    delimiters: bytes = delimiter.item()
    first = delimiters[:1]
    to_first = bytes.maketrans(delimiters, first * len(delimiters))

    def split(text: bytes) -> list[bytes]:
        if not text or not delimiters:
            return [text[index : index + 1] for index in range(len(text))]
        return [token for token in text.translate(to_first).split(first) if token or not skip_empty]

    return _split_each(split, x)


@evaluation("tf.StringSplitV2")
def split_at_separator(x: Array, separator: Array, *, maxsplit: int) -> list[Array]:
    def split(text: bytes) -> list[bytes]:
        if maxsplit == 0:
            return [text]
        tokens = text.split(separator.item() or None, maxsplit)
        # Unlike Python, TensorFlow keeps an empty remainder after the last split on white space.
        return [*tokens, b""] if len(tokens) == maxsplit and not separator.item() else tokens

    return _split_each(split, x)


@shape_rule("tf.StringNGrams")
def ngram_shapes(tokens: Value, splits: Value) -> list[Shape]:
    return [(ANY,), with_rank(splits, 1)]


@evaluation("tf.StringNGrams")
def ngrams(
    tokens: Array,
    splits: Array,
    *,
    separator: str,
    ngram_widths: Sequence[int],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[Array]:
    if min(ngram_widths, default=1) < 1:
        raise ValueError("an n-gram's width must be positive")
    if not tokens.size:
        return [tokens, splits * 0]
    glue, left, right = map(to_bytes, (separator, left_pad, right_pad))

    def of_row(row: list[bytes]) -> list[bytes]:
        found: list[bytes] = []
        for width in ngram_widths:
            pads = width - 1 if pad_width < 0 else min(pad_width, width - 1)
            padded = [left] * pads + row + [right] * pads
            found += (glue.join(padded[i : i + width]) for i in range(len(padded) - width + 1))
        if preserve_short_sequences and row and not found:
            return [glue.join([left] * pad_width + row + [right] * pad_width)]
        return found

    values, lengths = flattened([of_row(row.tolist()) for row in cut(tokens, splits)], object)
    return [values, splits_of(lengths)]
