"""Writes a checkpoint of one shard, a tensor at a time."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflower.formats import protos
from tflower.formats.sstable import masked_crc, table_bytes, varint


def write_checkpoint(prefix: Path, tensors: Iterable[tuple[str, int, NDArray[Any]]]) -> None:
    """Each tensor comes with its key, and the number of its data type."""
    header = protos.new("BundleHeaderProto", num_shards=1, version={"producer": 1})
    index = {b"": header.SerializeToString()}
    with prefix.with_name(f"{prefix.name}.data-00000-of-00001").open("wb") as shard:
        for key, dtype, tensor in tensors:
            stored, crc = _strings(tensor) if tensor.dtype.hasobject else _numbers(tensor)
            shape = {"dim": [{"size": size} for size in tensor.shape]}
            entry = protos.new("BundleEntryProto", dtype=dtype, shape=shape, crc32c=crc)
            entry.offset, entry.size = shard.tell(), shard.write(stored)
            index[key.encode()] = entry.SerializeToString()
    prefix.with_name(f"{prefix.name}.index").write_bytes(table_bytes(index))


def _numbers(tensor: NDArray[Any]) -> tuple[Any, int]:
    data = np.ascontiguousarray(tensor).reshape(-1).view(np.uint8)
    return data, masked_crc([data])


def _strings(tensor: NDArray[Any]) -> tuple[Any, int]:
    """Lengths are stored as varints, but checksums cover them at a fixed width."""
    lengths = [len(item) for item in tensor.flat]
    widened = struct.pack(f"<{len(lengths)}I", *lengths)
    rest = b"".join([struct.pack("<I", masked_crc([widened])), *tensor.flat])
    return b"".join(map(varint, lengths)) + rest, masked_crc([widened, rest])
