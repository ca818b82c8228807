"""TensorFlow's protobuf messages, in a private pool so that TensorFlow can share the process."""

from __future__ import annotations

import functools
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, EncodeError

from tflower.formats import most_unpacked, require_fetched, too_large
from tflower.ir.diagnostics import Error, error

Message: TypeAlias = Any
"""The classes are made at run time, so a type checker cannot see their fields."""

_TEXT_SUFFIXES = (".pbtxt", ".pbtext", ".txt", ".textproto")
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1f]")


@functools.cache
def _pool() -> descriptor_pool.DescriptorPool:
    data = (Path(__file__).parent / "data/tensorflow.descriptors").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(data).file:
        pool.AddSerializedFile(file.SerializeToString())
    return pool


def new(name: str, /, **fields: Any) -> Message:
    """`name` is in the package `tensorflow`, unless it starts with `xla.`."""
    descriptor = _pool().FindMessageTypeByName(
        name if name.startswith("xla.") else f"tensorflow.{name}"
    )
    return message_factory.GetMessageClass(descriptor)(**fields)


def from_bytes(name: str, data: bytes, source: Path | str) -> Message:
    message = new(name)
    try:
        message.ParseFromString(data)
    except DecodeError:
        require_fetched(data, source)
        cause = "it is truncated, damaged or in another format"
        raise error("bad-file", f"{source} is not a {name}: {cause}") from None
    return message


def from_text(name: str, text: str, source: Path | str) -> Message:
    from tflower.formats.text_proto import to_binary

    message = new(name)
    try:
        message.ParseFromString(to_binary(message.DESCRIPTOR, text))
    except (ValueError, RecursionError, DecodeError) as fault:
        why = str(fault)[:200]
        raise error("bad-file", f"{source} is not a text {name}: {why}") from None
    return message


@contextmanager
def embedded() -> Iterator[None]:
    """A message in an attribute is no file: its fault is a ValueError, for the caller to place."""
    try:
        yield
    except Error as fault:
        raise ValueError(fault.diagnostics[0].message) from None


def from_either(name: str, data: bytes, source: str) -> Message:
    """Binary or text, as the bytes show: a binary message has control characters."""
    if _CONTROL_CHARACTER.search(data):
        return from_bytes(name, data, source)
    return from_text(name, decode_text(data, source), source)


def to_bytes(message: Message) -> bytes:
    """The same message always gives the same bytes."""
    try:
        return bytes(message.SerializeToString(deterministic=True))
    except EncodeError:
        name = message.DESCRIPTOR.name
        raise error("too-large", f"a {name} cannot be larger than 2 GiB") from None


def to_text(message: Message, *, one_line: bool = False) -> str:
    """As TensorFlow prints it: maps are sorted, and their entries show even a zero."""
    from google.protobuf import text_format

    def whole_entry(entry: Message, indent: int, as_one_line: bool) -> str | None:
        if not entry.DESCRIPTOR.GetOptions().map_entry or len(entry.ListFields()) == 2:
            return None
        lines = io.StringIO()
        for field in entry.DESCRIPTOR.fields:
            value = getattr(entry, field.name)
            text_format.PrintField(field, value, lines, indent, as_one_line=as_one_line)
        return lines.getvalue().strip()

    return text_format.MessageToString(
        message, as_utf8=False, as_one_line=one_line, message_formatter=whole_entry
    )


def data_type_number(name: str) -> int:
    """Of a name such as `DT_FLOAT`. Raises ValueError for any other."""
    known = _pool().FindEnumTypeByName("tensorflow.DataType").values_by_name
    if name not in known:
        raise ValueError(f"'{name}' is not a data type such as DT_FLOAT")
    return int(known[name].number)


def _form_of(path: Path) -> tuple[bool, bool]:
    """Whether it is gzipped, and whether it is text."""
    name = path.name.lower()
    return name.endswith(".gz"), name.removesuffix(".gz").endswith(_TEXT_SUFFIXES)


def read(name: str, path: Path) -> Message:
    """Binary or text, and gzipped or not, as the file's name says."""
    data, (is_gzipped, is_text) = path.read_bytes(), _form_of(path)
    if is_gzipped:
        room = most_unpacked(len(data))
        try:
            if len(data := gzip.GzipFile(fileobj=io.BytesIO(data)).read(room + 1)) > room:
                raise too_large(path)
        except (gzip.BadGzipFile, EOFError, zlib.error) as fault:
            raise error("bad-file", f"{path} is not a whole gzip file: {fault}") from None
    if is_text:
        return from_text(name, decode_text(data, path), path)
    return from_bytes(name, data, path)


def write(message: Message, path: Path) -> None:
    """In the form that `read` expects of the file's name."""
    is_gzipped, is_text = _form_of(path)
    data = to_text(message).encode() if is_text else to_bytes(message)
    path.write_bytes(gzip.compress(data, mtime=0) if is_gzipped else data)


def decode_text(data: bytes, source: Path | str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as fault:
        raise error("bad-file", f"{source} is not UTF-8 text (at byte {fault.start})") from None
