"""Gathers constants at the start of their function, once each, in the order that MLIR gives."""

from __future__ import annotations

from collections.abc import Hashable

from tflower.ir.attributes import attribute_key
from tflower.ir.core import Block, Op

_KEEP_THEIR_CONSTANTS = ("tf_executor.island", "tfl.while")


def hoist_constants(root: Op) -> None:
    hoisted: dict[tuple[Block, Hashable], Op] = {}
    for op in root.walk():
        if op.info.constant:
            home = _home(op)
            attrs = {name: value for name, value in op.attrs.items() if value != ""}
            key = op.name, attribute_key(attrs), op.result.type.erased
            twin = hoisted.setdefault((home, key), op)
            if twin is not op:
                op.replace_with(twin.results)
            elif op.block is not home or (op.previous and not op.previous.info.constant):
                home.insert(op.detach(), home.first)


def _home(op: Op) -> Block:
    """The entry of the nearest region that a constant may not leave."""
    while True:
        assert op.block is not None and op.block.region is not None and op.parent is not None
        region, op = op.block.region, op.parent
        if op.info.isolated or not op.info.is_registered or op.name in _KEEP_THEIR_CONSTANTS:
            return region.blocks[0]
