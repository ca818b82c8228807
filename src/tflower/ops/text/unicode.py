"""Encoded strings to code points, and back."""

from __future__ import annotations

import codecs
from typing import cast

import numpy as np

from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape, Symbol, product
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.rows import cut, splits_of
from tflower.ops.core.shapes import same_shape, with_rank
from tflower.ops.text.strings import each, object_array, quoted

# The encodings on which Python and TensorFlow's library, ICU, agree byte for byte.
_CODECS = {
    "ascii": "ascii", "usascii": "ascii", "latin1": "latin-1", "iso88591": "latin-1",
    "utf8": "utf-8", "utf16be": "utf-16-be", "utf16le": "utf-16-le",
    "utf32be": "utf-32-be", "utf32le": "utf-32-le",
}  # fmt: skip
_FIRST_SURROGATE, _LAST_SURROGATE, _LAST_CODE = 0xD800, 0xDFFF, 0x10FFFF
_LAST_CONTROL = 0x1F
_MARK_FAULTS = "tflower.mark"


def _mark_fault(fault: UnicodeError) -> tuple[str, int]:
    """Sound text holds no surrogate, so one can stand for malformed bytes and say how many."""
    span = cast(UnicodeDecodeError, fault)
    return chr(_FIRST_SURROGATE + span.end - span.start), span.end


codecs.register_error(_MARK_FAULTS, _mark_fault)


def _codec(encoding: str) -> str:
    name = "".join(filter(str.isalnum, encoding.lower()))
    if name not in _CODECS:
        raise ValueError(
            f"the encoding {encoding!r} is not supported, only UTF-8, ASCII, Latin-1, "
            "and UTF-16 or UTF-32 with its byte order (-BE or -LE)"
        )
    return _CODECS[name]


def _code_points(text: bytes, encoding: str) -> Array:
    marked = text.decode(_codec(encoding), _MARK_FAULTS)
    return np.frombuffer(marked.encode("utf-32-le", "surrogatepass"), "<i4")


def _byte_starts(codes: Array, encoding: str) -> Array:
    codec = _codec(encoding)
    distinct, places = np.unique(codes, return_inverse=True)
    widths = [
        code - _FIRST_SURROGATE if is_fault else len(chr(code).encode(codec))
        for code, is_fault in zip(distinct.tolist(), _is_invalid(distinct), strict=True)
    ]
    return splits_of(np.array(widths, np.int64)[places])[:-1]


def _is_invalid(codes: Array) -> Array:
    is_surrogate = (codes >= _FIRST_SURROGATE) & (codes <= _LAST_SURROGATE)
    return is_surrogate | (codes < 0) | (codes > _LAST_CODE)


def _repaired(codes: Array, is_bad: Array, errors: str, replacement: int) -> Array:
    return codes[~is_bad] if errors == "ignore" else np.where(is_bad, replacement, codes)


def _encoded(codes: Array, encoding: str) -> bytes:
    return codes.astype("<i4").tobytes().decode("utf-32-le").encode(_codec(encoding))


@shape_rule("tf.UnicodeDecode", "tf.UnicodeDecodeWithOffsets")
def decode_shapes(x: Value) -> list[Shape]:
    count = Symbol()
    return [(product(x.shape) + 1 if x.has_rank else Symbol(),), (count,), (count,)]


@evaluation("tf.UnicodeDecode", "tf.UnicodeDecodeWithOffsets")
def decode(
    x: Array,
    *,
    op: Op,
    input_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
) -> list[Array]:
    has_offsets = op.name == "tf.UnicodeDecodeWithOffsets"
    rows, offsets = [], []
    for text in x.flat:
        codes = _code_points(text, input_encoding)
        is_bad = _is_invalid(codes)
        if errors == "strict" and is_bad.any():
            raise ValueError(f"{quoted(text)} is not valid {input_encoding}")
        is_bad |= replace_control_characters & (codes <= _LAST_CONTROL)
        rows.append(_repaired(codes, is_bad, errors, replacement_char))
        if has_offsets:
            starts = _byte_starts(codes, input_encoding)
            offsets.append(starts[~is_bad] if errors == "ignore" else starts)
    results = [splits_of([len(row) for row in rows]), np.concatenate(rows or [np.empty(0)])]
    return [*results, np.concatenate(offsets or [np.empty(0)])] if has_offsets else results


@shape_rule("tf.UnicodeEncode")
def encode_shape(codes: Value, splits: Value) -> Shape:
    return (with_rank(splits, 1)[0] - 1,)


@evaluation("tf.UnicodeEncode")
def encode(
    codes: Array, splits: Array, *, errors: str, output_encoding: str, replacement_char: int
) -> Array:
    if errors == "strict" and (is_bad := _is_invalid(codes)).any():
        raise ValueError(f"{codes[is_bad][0]} is not the code point of a character")
    rows = (
        _repaired(row, _is_invalid(row), errors, replacement_char) for row in cut(codes, splits)
    )
    return object_array(_encoded(row, output_encoding) for row in rows)


shape_rule("tf.UnicodeTranscode")(same_shape)


@evaluation("tf.UnicodeTranscode")
def transcode(
    x: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
) -> Array:
    def transcoded(text: bytes) -> bytes:
        codes = _code_points(text, input_encoding)
        is_bad = _is_invalid(codes) | replace_control_characters & (codes <= _LAST_CONTROL)
        if errors == "strict" and is_bad.any():
            raise ValueError(f"{quoted(text)} is not valid {input_encoding}")
        return _encoded(_repaired(codes, is_bad, errors, replacement_char), output_encoding)

    return each(transcoded, x)
