"""Reads and writes the sorted table that indexes a checkpoint."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import google_crc32c

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
_PLAIN, _SNAPPY = 0, 1
_MOST_EXPANSION = 400
"""Snappy expands at most 22 times, and TensorFlow writes every 16th key in full."""


def masked_crc(chunks: Iterable[Any]) -> int:
    """TensorFlow stores its CRC-32C values rotated and offset."""
    crc = 0
    for chunk in chunks:
        crc = google_crc32c.extend(crc, chunk)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """The numbers, and the position after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for shift in range(0, 70, 7):
            if position >= len(data):
                raise ValueError("it ends in the middle of a number")
            byte, position = data[position], position + 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        numbers.append(number)
    return numbers, position


def read_table(data: bytes) -> dict[bytes, bytes]:
    """Raises ValueError, with the cause, for a damaged table."""
    if len(data) < _FOOTER_SIZE or not data.endswith(_MAGIC):
        raise ValueError("it is truncated, or not a checkpoint index")
    (_, _, offset, size), _ = read_varints(data, len(data) - _FOOTER_SIZE, 4)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _entries(data, offset, size):
        (start, length), _ = read_varints(handle, 0, 2)
        if start < end:
            raise ValueError("its blocks overlap")
        table.update(_entries(data, start, length))
        end = start + length
    return table


def _entries(data: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    room = _MOST_EXPANSION * size
    block, trailer = data[offset : offset + size], data[offset + size : offset + size + 5]
    if size < 4 or len(trailer) < 5:
        raise ValueError("a block lies outside the file")
    if masked_crc([block, trailer[:1]]) != int.from_bytes(trailer[1:], "little"):
        raise ValueError("a block fails its checksum")
    block = _decompressed(block, trailer[0])
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    position, key = 0, b""
    while position < end:
        (shared, unshared, length), position = read_varints(block, position, 3)
        key = key[:shared] + block[position : position + unshared]
        if (room := room - len(key)) < 0:
            raise ValueError("a block's keys are far larger than the block")
        position += unshared + length
        yield key, block[position - length : position]


def _decompressed(block: bytes, method: int) -> bytes:
    if method == _PLAIN:
        return block
    if method != _SNAPPY:
        raise ValueError("a block is compressed by an unknown method")
    import cramjam

    if read_varints(block, 0, 1)[0][0] > _MOST_EXPANSION * len(block):
        raise ValueError("a compressed block claims an impossible size")
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        raise ValueError("a compressed block is malformed") from None


def varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def table_bytes(table: Mapping[bytes, bytes]) -> bytes:
    """The entries in one block, then an empty metaindex, the index and the footer."""
    file = bytearray()

    def add_block(entries: Mapping[bytes, bytes]) -> bytes:
        block, restarts = bytearray(), []
        for key in sorted(entries):
            restarts.append(len(block))
            block += b"".join(
                [b"\0", varint(len(key)), varint(len(entries[key])), key, entries[key]]
            )
        restarts = restarts or [0]
        block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
        handle, block = varint(len(file)) + varint(len(block)), block + bytes([_PLAIN])
        file.extend(block + struct.pack("<I", masked_crc([bytes(block)])))
        return handle

    index = {max(table): add_block(table)}
    handles = add_block({}) + add_block(index)
    return bytes(file) + handles.ljust(_FOOTER_SIZE - len(_MAGIC), b"\0") + _MAGIC
