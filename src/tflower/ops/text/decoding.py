"""Data packed in strings: Base64, raw numbers and CSV records."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Shape
from tflower.ir.literals import to_bytes
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, no_gradient, shape_rule
from tflower.ops.core.shapes import same_shape, sizes_in
from tflower.ops.text.formatting import parse_number
from tflower.ops.text.strings import each, object_array, quoted

_WEB_SAFE_BASE64 = re.compile(rb"(?:[\w-]{4})*+(?:[\w-]{2}(?:==)?|[\w-]{3}=?)?")

shape_rule("tf.DecodeBase64", "tf.EncodeBase64")(same_shape)


@evaluation("tf.EncodeBase64")
def encode_base64(x: Array, *, pad: bool) -> Array:
    return each(lambda data: base64.urlsafe_b64encode(data).rstrip(b"" if pad else b"="), x)


@evaluation("tf.DecodeBase64")
def decode_base64(x: Array) -> Array:
    def decoded(text: bytes) -> bytes:
        if not _WEB_SAFE_BASE64.fullmatch(text):
            raise ValueError(f"{quoted(text)} is not Base64 with the web-safe digits - and _")
        return base64.urlsafe_b64decode(text + b"=" * (-len(text) % 4))

    return each(decoded, x)


@shape_rule("tf.DecodeRaw")
def raw_shape(x: Value) -> Shape:
    return (*x.shape, ANY)


@evaluation("tf.DecodeRaw")
def decode_raw(x: Array, *, op: Op, little_endian: bool) -> Array:
    length, *others = {len(data) for data in x.flat} or {0}
    if others:
        raise ValueError("the strings differ in length")
    return _numbers(x, length, op.result.dtype.numpy, little_endian)


@shape_rule("tf.DecodePaddedRaw")
def padded_raw_shape(x: Value, length: Value, *, op: Op) -> Shape:
    return (*x.shape, sizes_in(length)[0] // op.result.dtype.numpy.itemsize)


@evaluation("tf.DecodePaddedRaw")
def decode_padded_raw(x: Array, length: Array, *, op: Op, little_endian: bool) -> Array:
    size = length.item()
    if size < 1:
        raise ValueError("the fixed length must be positive")
    padded = each(lambda data: data[:size].ljust(size, b"\0"), x)
    return _numbers(padded, size, op.result.dtype.numpy, little_endian)


def _numbers(x: Array, length: int, dtype: np.dtype[Any], little_endian: bool) -> Array:
    if length % dtype.itemsize:
        raise ValueError(f"{length} bytes are not a whole number of {dtype.name} values")
    numbers = np.frombuffer(b"".join(x.flat), dtype).reshape(*x.shape, length // dtype.itemsize)
    return numbers if little_endian else numbers.byteswap()


@shape_rule("tf.DecodeCSV")
def csv_shapes(records: Value, *defaults: Value) -> list[Shape]:
    return [records.shape] * len(defaults)


@evaluation("tf.DecodeCSV")
def decode_csv(
    records: Array,
    *defaults: Array,
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: Sequence[int],
) -> list[Array]:
    field_pattern = _field_pattern(to_bytes(field_delim), use_quote_delim)
    missing = (b"", to_bytes(na_value))

    def values_in(record: bytes) -> Iterator[Any]:
        fields = _selected(_fields(record, field_pattern), select_cols)
        if len(fields) != len(defaults):
            raise ValueError(f"{quoted(record)} has {len(fields)} fields, not {len(defaults)}")
        for column, (field, default) in enumerate(zip(fields, defaults, strict=True)):
            if field not in missing:
                yield field if default.dtype.hasobject else parse_number(field, default.dtype)
            elif default.size:
                yield default.item()
            else:
                raise ValueError(f"{quoted(record)} lacks field {column}, which has no default")

    values = (value for record in records.flat for value in values_in(record))
    table = object_array(values, (*records.shape, len(defaults)))
    return [table[..., column] for column in range(len(defaults))]


def _field_pattern(delimiter: bytes, has_quotes: bool) -> re.Pattern[bytes]:
    """Python's csv module is more lenient than TensorFlow about quotes, and reads only text."""
    if len(delimiter) != 1:
        raise ValueError("the delimiter must be one byte")
    end = re.escape(delimiter)
    field = rb'"((?:[^"]|"")*+)"|([^"\r\n%s]*+)' if has_quotes else rb"()([^\r\n%s]*+)"
    return re.compile(rb"[\r\n]*+(?:%s)(%s|\Z)" % (field % end, end))


def _fields(record: bytes, field_pattern: re.Pattern[bytes]) -> Iterator[bytes]:
    position, has_more = 0, bool(record)
    while has_more:
        if (match := field_pattern.match(record, position)) is None:
            raise ValueError(f"{quoted(record)} has a stray quote or line break")
        if match[0] and not match[0].strip(b"\r\n"):  # Line breaks alone are no field.
            return
        in_quotes, plain, delimiter = match.groups(b"")
        yield in_quotes.replace(b'""', b'"') + plain
        position, has_more = match.end(), bool(delimiter)


def _selected(fields: Iterator[bytes], columns: Sequence[int]) -> list[bytes]:
    """What follows the last selected field is not read, and so may be malformed."""
    if not columns:
        return list(fields)
    numbered = zip(range(max(columns) + 1), fields, strict=False)
    return [field for column, field in numbered if column in columns]


no_gradient("tf.DecodeCSV")
