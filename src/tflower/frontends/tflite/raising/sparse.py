"""The dense value of a tensor that a file stores sparsely."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.backends.tflite.buffers import to_constant
from tflower.dialects import tfl
from tflower.formats import flatbuffer, most_unpacked
from tflower.ir.constants import Constant
from tflower.ir.core import Unknown, Value
from tflower.ir.literals import to_bytes
from tflower.ir.types import Array

_DENSE_LEVEL = 0
_MOST_GROWTH = 10_000


def densified(tensor: Value) -> Constant:
    """Raises Unknown if it is not sparse, and ValueError or IndexError if its layout is damaged."""
    record, type = tfl.record_of(tensor), tensor.tensor_type
    layout = "rest" in record and flatbuffer.unpacked("Tensor", to_bytes(record["rest"])).sparsity
    if not layout or "data" not in record:
        raise Unknown("the file does not hold its elements")
    data = record["data"].array()
    most = min(_MOST_GROWTH * data.size, most_unpacked(data.size))
    if np.prod(tensor.static_shape, dtype=float) > most:
        raise ValueError("it is absurdly large for its data")
    places = _places(layout, tensor.rank, 8 * data.size)
    dense = np.zeros(tensor.static_shape, type.dtype.numpy)
    dense[places] = to_constant(data, type.with_shape([len(places[0])])).array()
    return Constant.of(dense, type.element)


def _places(layout: Any, rank: int, most: int) -> tuple[Array, ...]:
    """Each level of the layout is an axis, or a position within the blocks that cut an axis."""
    by_level: list[Array] = []
    count = 1
    for level in layout.dimMetadata:
        if level.format == _DENSE_LEVEL:
            if not 0 <= count * level.denseSize <= most:
                raise ValueError("its layout has more elements than its data")
            repeats, positions = level.denseSize, np.tile(np.arange(level.denseSize), count)
        else:
            repeats = np.diff(level.arraySegments.values.astype(np.int64))
            positions = level.arrayIndices.values.astype(np.int64)
            if repeats.sum() != len(positions):
                raise ValueError("its segments do not match its indices")
        by_level = [*(np.repeat(outer, repeats) for outer in by_level), positions]
        count = len(positions)
    levels = {int(axis): level for level, axis in enumerate(layout.traversalOrder)}
    places = [by_level[levels[axis]] for axis in range(rank)]
    for block, axis in enumerate(() if layout.blockMap is None else layout.blockMap):
        inner = levels[rank + block]
        places[axis] = places[axis] * layout.dimMetadata[inner].denseSize + by_level[inner]
    return tuple(places)
