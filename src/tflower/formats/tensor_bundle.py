"""Reads checkpoints. Tensors are views of memory-mapped shards, checked on first use."""

from __future__ import annotations

import itertools
import math
import mmap
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflower.formats import protos, require_fetched
from tflower.formats.pieces import MAPPED_AT_ONCE, pieces, release_pages
from tflower.formats.protos import Message
from tflower.formats.sstable import masked_crc, read_table, read_varints
from tflower.ir.diagnostics import Error, error

_RECOPY = "copy or download the model again"
_WORTH_MAPPING = 1 << 16
_CHECKED_WHOLE = 1 << 24


class Checkpoint:
    def __init__(self, prefix: Path) -> None:
        self.prefix, self._index = prefix, prefix.with_name(f"{prefix.name}.index")
        require_fetched(data := self._index.read_bytes(), self._index)
        try:
            self._table = read_table(data)
        except ValueError as fault:
            raise _damaged(self._index, str(fault)) from None
        header = protos.from_bytes("BundleHeaderProto", self._table.pop(b"", b""), self._index)
        if header.endianness:
            raise error("bad-checkpoint", f"{self._index} was saved on a big-endian machine")
        self._shard_count = header.num_shards
        self._shards: dict[int, tuple[Path, mmap.mmap | bytes]] = {}
        self._entries: dict[bytes, Message] = {}
        self._checked: set[bytes] = set()
        self._latest_place: tuple[mmap.mmap, int, int] | None = None

    def __contains__(self, name: str) -> bool:
        return name.encode() in self._table

    def entry(self, name: str) -> Message:
        """Has the tensor's `dtype` and `shape`."""
        return self._entry(name.encode())

    def read(self, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
        """A whole tensor, read-only. `dtype` is NumPy's for its type: object for strings."""
        entry = self.entry(name)
        shape = [dim.size for dim in entry.shape.dim]
        if not entry.slices:
            return self._stored(name, name.encode(), dtype, shape)
        parts = []
        for piece in entry.slices:
            extents = [(e.start, e.length if e.HasField("length") else -1) for e in piece.extent]
            where = tuple(
                slice(start, None if size < 0 else start + size) for start, size in extents
            )
            sizes = [len(range(full)[part]) for full, part in zip(shape, where, strict=False)]
            parts.append((where, self._stored(name, _slice_key(name, extents), dtype, sizes)))
        if sum(piece.size for _, piece in parts) != math.prod(shape):
            raise _damaged(self._index, f"the slices of '{name}' do not cover it")
        whole = np.zeros(shape, dtype)
        for where, piece in parts:
            whole[where] = piece
        return whole

    def _entry(self, key: bytes) -> Message:
        if key not in self._table:
            raise _damaged(self._index, "an entry that it refers to is missing")
        if key not in self._entries:
            self._entries[key] = protos.from_bytes(
                "BundleEntryProto", self._table[key], self._index
            )
        return self._entries[key]

    def _stored(
        self, name: str, key: bytes, dtype: np.dtype[Any], shape: list[int]
    ) -> NDArray[Any]:
        entry = self._entry(key)
        path, shard = self._shard(entry.shard_id)
        if min(entry.offset, entry.size) < 0 or entry.offset + entry.size > len(shard):
            raise _damaged(path, f"it is truncated, and '{name}' lies past its end")
        data = np.frombuffer(shard, np.uint8, entry.size, entry.offset)
        if isinstance(shard, mmap.mmap) and entry.size < _WORTH_MAPPING:
            data = np.frombuffer(data.tobytes(), np.uint8)
            self._release_behind(shard, entry.offset, entry.offset + entry.size)
        elif isinstance(shard, mmap.mmap):
            weakref.finalize(data, release_pages, shard, entry.offset, entry.size).atexit = False
        checked: Iterable[Any] = pieces(data) if entry.size > _CHECKED_WHOLE else [data]
        try:
            if dtype.hasobject:
                tensor, checked = _strings(data.tobytes(), math.prod(shape))
            else:
                tensor = data.view(dtype)
            tensor = tensor.reshape(shape)
        except (ValueError, OverflowError):
            raise _damaged(path, f"the size of '{name}' does not match its shape") from None
        if key not in self._checked:
            if masked_crc(checked) != entry.crc32c:
                raise _damaged(path, f"'{name}' fails its checksum")
            self._checked.add(key)
        return tensor

    def _release_behind(self, shard: mmap.mmap, start: int, end: int) -> None:
        """A layer's small tensors lie together, so their pages stay until another place is read."""
        place = shard, start // MAPPED_AT_ONCE, end // MAPPED_AT_ONCE
        before, self._latest_place = self._latest_place, place
        if before and before != place:
            shard, first, last = before
            release_pages(shard, first * MAPPED_AT_ONCE, (last - first) * MAPPED_AT_ONCE + 1)

    def _shard(self, number: int) -> tuple[Path, mmap.mmap | bytes]:
        if number not in self._shards:
            name = f"{self.prefix.name}.data-{number:05d}-of-{self._shard_count:05d}"
            if not (path := self.prefix.with_name(name)).is_file():
                raise error(
                    "bad-checkpoint", f"the checkpoint shard {path} is missing", hint=_RECOPY
                )
            with path.open("rb") as file:
                require_fetched(start := file.read(64), path)
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if start else b""
            self._shards[number] = path, data
        return self._shards[number]


def _damaged(path: Path, cause: str) -> Error:
    return error("bad-checkpoint", f"{path} is damaged: {cause}", hint=_RECOPY)


def _strings(data: bytes, count: int) -> tuple[NDArray[Any], list[bytes]]:
    """The strings, and the bytes that their checksum covers: there the lengths have fixed width."""
    lengths, start = read_varints(data, 0, count)
    bounds = list(itertools.accumulate(lengths, initial=start + 4))
    strings = np.empty(count, object)
    strings[:] = [data[begin:end] for begin, end in itertools.pairwise(bounds)]
    widened = b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths)
    return strings, [widened, data[start:]]


def _slice_key(name: str, extents: list[tuple[int, int]]) -> bytes:
    """The order-preserving encoding of (0, name, rank, each start and length)."""
    # UTF-8 never holds the other escape, 0xff.
    escaped = name.encode().replace(b"\x00", b"\x00\xff")
    numbers = (_ordered_signed(number) for extent in extents for number in extent)
    rank = len(extents).to_bytes((len(extents).bit_length() + 7) // 8, "big")
    return b"".join([b"\x00", escaped, b"\x00\x01", bytes([len(rank)]), rank, *numbers])


def _ordered_signed(number: int) -> bytes:
    """Two's complement, with as many leading bits flipped as there are bytes."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    header = ((1 << size) - 1) << 7 * size
    return (number % (1 << 8 * size) ^ header).to_bytes(size, "big")
