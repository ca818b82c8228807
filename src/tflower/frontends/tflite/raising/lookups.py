"""The builtins of early text models: sparse embeddings, sorted tables, hashes and n-grams."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.formats.flatbuffer import enum_names
from tflower.frontends.tflite.raising.rules import raising
from tflower.ir import types
from tflower.ir.core import Unknown, Value
from tflower.ops.core.builder import TfBuilder

_MOST_GRAMS = 1000
_SPACED_WORD = r"[\t-\r ][^\t-\r ]*"


def _per_row(tf: TfBuilder, x: Value, like: Value) -> Value:
    return tf.Reshape(x, [-1] + [1] * (like.rank - 1))


@raising("embedding_lookup_sparse")
def sparse_embeddings(
    tf: TfBuilder,
    ids: Value,
    indices: Value,
    sizes: Value,
    weights: Value,
    table: Value,
    *,
    combiner: int,
) -> Value:
    """Combines along the last axis of the sparse tensor. A row with no id gives zeros."""
    bags = tf.StridedSlice(sizes, [0], [-1], [1])
    places = tf.StridedSlice(indices, [0, 0], [0, -1], [1, 1], end_mask=1)
    bag = tf.Sum(tf.Mul(places, tf.Cumprod(bags, 0, exclusive=True, reverse=True)), 1)

    def totals(x: Value) -> Value:
        return tf.UnsortedSegmentSum(x, bag, tf.Prod(bags, 0))

    result = totals(tf.Mul(tf.GatherV2(table, ids, 0), _per_row(tf, weights, table)))
    if (kind := enum_names("CombinerType")[combiner]) != "SUM":
        divisor = totals(weights) if kind == "MEAN" else tf.Sqrt(totals(tf.Square(weights)))
        divisor = tf.SelectV2(tf.Equal(totals(tf.OnesLike(ids)), 0), 1.0, divisor)
        result = tf.RealDiv(result, _per_row(tf, divisor, table))
    return tf.Reshape(result, tf.ConcatV2([bags, tf.sizes(table)[1:]], 0))


@raising("hashtable_lookup")
def sorted_lookup(tf: TfBuilder, wanted: Value, keys: Value, values: Value) -> list[Value]:
    """Each key's row, or zeros; and whether it was found."""
    places = tf.LowerBound(tf.ExpandDims(keys, 0), tf.ExpandDims(wanted, 0))
    places = tf.Minimum(tf.Reshape(places, [-1]), tf.Sub(tf.size(keys, 0), 1))
    hits = tf.Equal(tf.GatherV2(keys, places, 0), wanted)
    blank = tf.const(b"" if values.dtype is types.string else 0, values.dtype)
    return [tf.SelectV2(_per_row(tf, hits, values), tf.GatherV2(values, places, 0), blank), hits]


@raising("lsh_projection")
def hashed_projection(
    tf: TfBuilder, seeds: Value, x: Value, weights: Value | None = None, *, type: int
) -> Value:
    """A seed's bit is the sign of the weighted sum of its fingerprints with each row."""
    if x.dtype is types.string:
        raise Unknown("the kernel hashes how strings are stored, and not their text")
    (functions, width), rows = seeds.static_shape, tf.size(x, 0)
    count, x = functions * width, tf.cast(x, types.ui8) if x.dtype is types.i1 else x
    heads = tf.Reshape(tf.Bitcast(seeds, type=types.ui8), [count, 1, 4])
    tails = tf.Reshape(tf.Bitcast(x, type=types.ui8), [1, rows, -1])
    keys = tf.ConcatV2([tf.Tile(heads, [1, rows, 1]), tf.Tile(tails, [count, 1, 1])], 2)
    hashes = tf.Fingerprint(tf.Reshape(keys, [tf.product([count, rows]), -1]), b"farmhash64")
    terms = tf.Reshape(tf.cast(tf.Bitcast(hashes, type=types.i64), types.f64), [count, rows])
    terms = terms if weights is None else tf.Mul(terms, tf.cast(weights, types.f64))
    bits = tf.cast(tf.Greater(tf.Sum(terms, 1), 0), types.i64)
    if {"DENSE": True, "SPARSE": False}[enum_names("LSHProjectionType")[type]]:
        return bits
    places = [1 << bit for bit in reversed(range(width))]
    signatures = tf.Sum(tf.Mul(tf.Reshape(bits, [functions, width]), places), 1)
    return tf.AddV2(signatures, [number << width for number in range(functions)])


@raising("skip_gram")
def skip_grams(
    tf: TfBuilder, text: Value, *, ngram_size: int, max_skip_size: int, include_all_ngrams: bool
) -> Value:
    """From each word in turn, every choice of later words that fits in the text."""
    if ngram_size > _MOST_GRAMS**0.5 or (max_skip_size + 1) ** (ngram_size - 1) > _MOST_GRAMS:
        raise Unknown("each word starts too many n-grams")

    def choices(*offsets: int) -> Iterator[tuple[int, ...]]:
        for gap in range(1, max_skip_size + 2) if len(offsets) < ngram_size else ():
            yield from choices(*offsets, offsets[-1] + gap)
        if include_all_ngrams or len(offsets) == ngram_size:
            yield offsets

    words, grams = _words(tf, tf.Slice(tf.Reshape(text, [-1]), [0], [1])), list(choices(0))
    count = tf.size(words, 0)
    starts, last = tf.Range(0, count, 1), tf.Sub(count, 1)
    later = [
        tf.GatherV2(words, tf.Minimum(tf.AddV2(starts, offset), last), 0)
        for offset in range(max(gram[-1] for gram in grams) + 1)
    ]
    joined = [tf.StringJoin([later[offset] for offset in gram], separator=" ") for gram in grams]
    fits = tf.Less(tf.AddV2(tf.ExpandDims(starts, 1), [gram[-1] for gram in grams]), count)
    fits = tf.LogicalAnd(fits, tf.GreaterEqual(count, int(ngram_size)))
    return tf.GatherNd(tf.Pack(joined, axis=1), tf.Where(fits))


def _words(tf: TfBuilder, text: Value) -> Value:
    """The kernel takes a leading space as part of the first word, which it drops unless alone."""
    is_alone = tf.StaticRegexFullMatch(text, pattern=_SPACED_WORD)
    rest = tf.StaticRegexReplace(text, pattern=f"^{_SPACED_WORD}", rewrite="")
    words = tf.call("StringSplit", rest, b" \t\n\v\f\r")[1]
    return tf.ConcatV2([tf.GatherNd(text, tf.Where(is_alone)), words], 0)
