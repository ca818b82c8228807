"""Turns protobuf's text format into its binary one, which the library then reads in C.

The library's own reader of text is Python. It is several times slower than this, and takes some
150 bytes of memory for each character of a weight.
"""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf import text_encoding, text_format
from google.protobuf.descriptor import FieldDescriptor

from tflower.formats.sstable import varint

_SPACE = r"\s*+(?:#[^\n]*+\s*+)*+"
_STRING = re.compile(r""""[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'""")
_NAME = rf"(\w++|\[[\w./-]++\]){_SPACE}(?::{_SPACE}|(?=[{{<\[]))"
_VALUE = rf"((?:{_STRING.pattern})(?:\s*+(?:{_STRING.pattern}))*+|[\w.+-]++|.|\Z)"
# A field's name, if any, with its value or bracket. Every character is part of some step.
_STEP = re.compile(rf"{_SPACE}(?:{_NAME})?{_VALUE}(?:\s*+[,;])?", re.ASCII)
_CLOSERS = {"{": "}", "<": ">"}
_ANY = "google.protobuf.Any"
_LONGEST_REMEMBERED = 40
_length = functools.lru_cache(maxsize=1024)(varint)

_VARINT, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5


class _Field(NamedTuple):
    tag: bytes
    slot: str | None
    """Two fields of one slot exclude each other. A repeated field has none."""
    message_type: Any
    encode: Callable[[str], bytes]


def to_binary(descriptor: Any, text: str) -> bytes:
    """Raises ValueError, with the line and column."""
    return _Reader(text).message(descriptor, "")


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self._steps = text, _STEP.finditer(text)
        self._scalars: dict[tuple[Callable[[str], bytes], str], bytes] = {}

    def message(self, descriptor: Any, closer: str) -> bytes:
        fields, parts, filled = _fields(descriptor), list[bytes](), set[str]()
        for step in self._steps:
            name, value = step.groups()
            if name is None:
                if value != closer:
                    raise self._unexpected(step, f"a field or '{closer}'" if closer else "a field")
                break
            if (field := fields.get(name)) is None:
                parts.append(self._packed_any(descriptor, step))
            elif field.slot is None and value == "[":
                while (item := next(self._steps))[2] != "]":
                    if item[1]:
                        raise self._unexpected(item, "']'")
                    parts.append(self._value(field, item))
            elif field.slot in filled:
                raise self._error(step, f"{descriptor.name} already has its '{field.slot}'")
            else:
                parts.append(self._value(field, step))
                if field.slot:
                    filled.add(field.slot)
        return b"".join(parts)

    def _value(self, field: _Field, step: re.Match[str]) -> bytes:
        if field.message_type is not None:
            return field.tag + self._nested(field.message_type, step)
        key = field.encode, step[2]
        if (data := self._scalars.get(key)) is None:
            try:
                data = field.encode(step[2])
            except ValueError as fault:
                raise self._error(step, str(fault)) from None
            if len(data) <= _LONGEST_REMEMBERED:
                self._scalars[key] = data
        return field.tag + data

    def _nested(self, descriptor: Any, step: re.Match[str]) -> bytes:
        if (closer := _CLOSERS.get(step[2])) is None:
            raise self._unexpected(step, "'{'")
        return _sized(self.message(descriptor, closer))

    def _packed_any(self, descriptor: Any, step: re.Match[str]) -> bytes:
        """`[type.googleapis.com/tensorflow.AssetFileDef] { ... }`"""
        if descriptor.full_name != _ANY or "/" not in step[1]:
            raise self._error(step, f"{descriptor.name} has no field '{step[1]}'")
        url, fields = step[1][1:-1], _fields(descriptor)
        try:
            packed = descriptor.file.pool.FindMessageTypeByName(url.rpartition("/")[2])
        except KeyError:
            raise self._error(step, f"'{url}' is not a known type") from None
        head = fields["type_url"].tag + _sized(url.encode())
        return head + fields["value"].tag + self._nested(packed, step)

    def _unexpected(self, step: re.Match[str], wanted: str) -> ValueError:
        found = step[1] or step[2]
        return self._error(step, f"expected {wanted}, not {repr(found) if found else 'the end'}")

    def _error(self, step: re.Match[str], message: str) -> ValueError:
        start = step.start(1 if step[1] else 2)
        line, column = (
            self._text.count("\n", 0, start) + 1,
            start - self._text.rfind("\n", 0, start),
        )
        return ValueError(f"{line}:{column}: {message}")


@functools.cache
def _fields(descriptor: Any) -> dict[str, _Field]:
    found = {}
    for field in descriptor.fields:
        wire_type, encode = _ENCODINGS.get(field.type) or (_VARINT, functools.partial(_enum, field))
        is_repeated = isinstance(field.default_value, list)
        slot = None if is_repeated else (field.containing_oneof or field).name
        tag = varint(field.number << 3 | wire_type)
        found[field.name] = _Field(tag, slot, field.message_type, encode)
    return found


def _sized(data: bytes) -> bytes:
    return _length(len(data)) + data


def _string(text: str) -> bytes:
    if not (pieces := _STRING.findall(text)):
        raise ValueError(f"expected a string, not {text!r}")
    return _sized(b"".join(_unescaped(piece[1:-1]) for piece in pieces))


def _unescaped(text: str) -> bytes:
    return text_encoding.CUnescape(text) if "\\" in text else text.encode()


def _integer(is_signed: bool, is_long: bool, text: str) -> bytes:
    return varint(text_format.ParseInteger(text, is_signed, is_long) % 2**64)


def _enum(field: Any, text: str) -> bytes:
    return varint(text_format.ParseEnum(field, text) % 2**64)


def _zigzag(text: str) -> bytes:
    number = text_format.ParseInteger(text, True, True)
    return varint(number << 1 ^ number >> 63)


def _fixed(size: int, text: str) -> bytes:
    return text_format.ParseInteger(text, False, size == 8).to_bytes(size, "little")


def _double(text: str) -> bytes:
    return struct.pack("<d", text_format.ParseFloat(text))


def _float(text: str) -> bytes:
    number = text_format.ParseFloat(text)
    try:
        return struct.pack("<f", number)
    except OverflowError:
        return struct.pack("<f", number * float("inf"))


# By the types of field that TensorFlow's messages have, enums aside.
_ENCODINGS: dict[int, tuple[int, Callable[[str], bytes]]] = {
    FieldDescriptor.TYPE_MESSAGE: (_SIZED, _string),
    FieldDescriptor.TYPE_STRING: (_SIZED, _string),
    FieldDescriptor.TYPE_BYTES: (_SIZED, _string),
    FieldDescriptor.TYPE_BOOL: (_VARINT, lambda text: varint(text_format.ParseBool(text))),
    FieldDescriptor.TYPE_INT32: (_VARINT, functools.partial(_integer, True, False)),
    FieldDescriptor.TYPE_INT64: (_VARINT, functools.partial(_integer, True, True)),
    FieldDescriptor.TYPE_UINT32: (_VARINT, functools.partial(_integer, False, False)),
    FieldDescriptor.TYPE_UINT64: (_VARINT, functools.partial(_integer, False, True)),
    FieldDescriptor.TYPE_SINT64: (_VARINT, _zigzag),
    FieldDescriptor.TYPE_FLOAT: (_FOUR_BYTES, _float),
    FieldDescriptor.TYPE_DOUBLE: (_EIGHT_BYTES, _double),
    FieldDescriptor.TYPE_FIXED32: (_FOUR_BYTES, functools.partial(_fixed, 4)),
    FieldDescriptor.TYPE_FIXED64: (_EIGHT_BYTES, functools.partial(_fixed, 8)),
}
