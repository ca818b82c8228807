"""A flatbuffer builder that writes a whole table or vector at once.

The library's writes a number at a time, in a dozen calls each, which for a graph of 100,000 nodes
was a fifth of the conversion.
"""

from __future__ import annotations

import functools
import itertools
import operator
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

_OFFSET = "UOffsetTRelative"
_CODES = {_OFFSET: "I", "Uint32": "I", "Int32": "i", "Int8": "b", "Uint8": "B", "Bool": "?"}


class _Field(NamedTuple):
    name: str
    kind: str
    slot: int
    default: int


class _Layout(NamedTuple):
    form: struct.Struct
    fields: list[tuple[str, int]]
    """Each name, with the field's place in the table if it holds an offset, and else 0."""
    vtable: bytes


@functools.cache
def _field(table: str, name: str) -> _Field:
    """Learnt from the call that the schema's own code makes to store the field."""
    found = []

    class Listener:
        def __getattr__(self, method: str) -> Any:
            kind = method.removeprefix("Prepend").removesuffix("Slot")
            return lambda slot, value, default: found.append(_Field(name, kind, slot, default))

    getattr(schema, f"{table}Add{name}")(Listener(), 0)
    return found[0]


@functools.cache
def _defaults(table: str, *names: str) -> list[int]:
    return [_field(table, name).default for name in names]


@functools.cache
def _layout(table: str, names: tuple[str, ...]) -> _Layout:
    fields = [_field(table, name) for name in names]
    fields.sort(key=lambda field: -struct.calcsize(_CODES[field.kind]))
    form, placed, places = "<i", [], [0] * max((field.slot + 1 for field in fields), default=0)
    for field in fields:
        places[field.slot] = struct.calcsize(form)
        placed.append((field.name, places[field.slot] if field.kind == _OFFSET else 0))
        form += _CODES[field.kind]
    vtable = struct.pack(
        f"<{len(places) + 2}H", 2 * len(places) + 4, struct.calcsize(form), *places
    )
    return _Layout(struct.Struct(form), placed, vtable)


class Builder(flatbuffers.Builder):  # type: ignore[misc]
    """Like the library's methods, each of ours returns an offset from the end of the buffer."""

    head: int

    def __init__(self) -> None:
        super().__init__(1 << 16)
        self.minalign = 4
        self._vtables: dict[bytes, int] = {}

    def table(self, table: str, **values: Any) -> int:
        """One of the schema's, with no field wider than 32 bits."""
        defaults = _defaults(table, *values)
        is_stored = map(operator.ne, values.values(), defaults)
        form, fields, vtable = _layout(table, tuple(itertools.compress(values, is_stored)))
        if vtable not in self._vtables:
            self._vtables[vtable] = self._prepend(vtable)
        start = self._make_room(form.size)
        stored = [start - place - values[name] if place else values[name] for name, place in fields]
        form.pack_into(self.Bytes, self.head, self._vtables[vtable] - start, *stored)
        return start

    def offsets(self, targets: Sequence[int]) -> int:
        start = self._make_room(4 + 4 * len(targets))
        stored = [start - 4 * place - target for place, target in enumerate(targets, 1)]
        struct.pack_into(f"<{len(targets) + 1}I", self.Bytes, self.head, len(targets), *stored)
        return start

    def integers(self, numbers: Sequence[Any]) -> int:
        return self._prepend(struct.pack(f"<I{len(numbers)}i", len(numbers), *numbers))

    def string(self, text: bytes) -> int:
        return self._prepend(struct.pack("<I", len(text)) + text + b"\0")

    def _prepend(self, data: bytes) -> int:
        start = self._make_room(len(data))
        self.Bytes[self.head : self.head + len(data)] = data
        return start

    def _make_room(self, size: int) -> int:
        """The buffer's length is a multiple of four, and it starts as zeros, so padding is free."""
        if self.head < size + 4:
            self.Prep(4, size)
        self.head = head = (self.head - size) & ~3
        return int(len(self.Bytes) - head)
