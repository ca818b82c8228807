"""Reads XLA's shardings, which an attribute holds as a serialized OpSharding or as HLO text."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tflower.formats import protos
from tflower.ir.core import Op

SHARDING, SHARDING_V2 = "_XlaSharding", "_XlaShardingV2"
REPLICATED, MAXIMAL, TUPLE, TILED, MANUAL = range(5)
"""The values of OpSharding.Type."""
ON_EVERY_CORE = ""
_MOST_CORES = 1 << 20
_TEXT = re.compile(
    r"\{\s*(?:(?P<word>replicated|manual)|maximal device=(?P<core>\d+)"
    r"|devices=\[(?P<tiles>[\d,]+)\]"
    r"(?:<=\[(?P<iota>[\d,]+)\](?:T\((?P<order>[\d,]+)\))?|(?P<cores>[\d,]+))"
    r"(?P<copies> last_tile_dim_replicate)?(?: last_tile_dims=\{(?P<groups>[^}]*)\})?)\s*\}"
)


class Sharding(NamedTuple):
    kind: int
    tiles: tuple[int, ...] = ()
    """How many parts each axis of the tensor is in."""
    cores: tuple[int, ...] = ()
    members: tuple[Sharding, ...] = ()
    """Of a tuple."""


def stated_sharding(op: Op) -> str | None:
    stated = op.attrs.get(SHARDING_V2, op.attrs.get(SHARDING))
    return stated if isinstance(stated, str) else None


def on_core(core: int) -> str:
    fields = {"tile_assignment_dimensions": [1], "tile_assignment_devices": [core]}
    message = protos.new("xla.OpSharding", type=MAXIMAL, **fields)
    return protos.to_bytes(message).decode(errors="surrogateescape")


def decoded(stated: str) -> Sharding | None:
    """None if it is in neither form. The bridge passes such a sharding on for XLA to judge."""
    try:
        if text := _TEXT.fullmatch(stated):
            return _from_text(text)
        with protos.embedded():
            data = stated.encode(errors="surrogateescape")
            return _from_message(protos.from_bytes("xla.OpSharding", data, "a sharding"))
    except ValueError:
        return None


def _from_text(text: re.Match[str]) -> Sharding:
    def numbers(name: str) -> tuple[int, ...]:
        return tuple(map(int, text[name].split(","))) if text[name] else ()

    if text["word"]:
        return Sharding(MANUAL if text["word"] == "manual" else REPLICATED)
    if text["core"]:
        return Sharding(MAXIMAL, cores=numbers("core"))
    groups = bool(text["copies"]) + len(re.findall(r"\w+", text["groups"] or ""))
    cores = numbers("cores") or _iota(numbers("iota"), numbers("order"))
    return _tiled(numbers("tiles"), groups, cores)


def _from_message(message: protos.Message) -> Sharding:
    cores = tuple(message.tile_assignment_devices)
    if message.type != TILED:
        return Sharding(message.type, (), cores, tuple(map(_from_message, message.tuple_shardings)))
    groups = message.replicate_on_last_tile_dim + len(message.last_tile_dims)
    cores = cores or _iota(message.iota_reshape_dims, message.iota_transpose_perm)
    return _tiled(message.tile_assignment_dimensions, groups, cores)


def _tiled(counts: Sequence[int], groups: int, cores: tuple[int, ...]) -> Sharding:
    """The last `groups` counts are of cores that share a tile, and belong to no axis."""
    return Sharding(TILED, tuple(counts[: len(counts) - groups]), cores)


def _iota(shape: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    if (count := math.prod(shape)) > _MOST_CORES:
        raise ValueError("too many cores")
    cores = np.arange(count).reshape(shape).transpose(tuple(order or range(len(shape))))
    return tuple(cores.ravel().tolist())
