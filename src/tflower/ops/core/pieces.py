"""Lets a formula of many steps work within the processor's cache."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflower.ir.types import Array
from tflower.ops.core.threads import share

_PIECE = 1 << 16


def in_pieces(function: Callable[[Array], Array], x: Array, along_rows: bool = False) -> Array:
    """`function` keeps the shape and type, and treats each element, or each last axis, alone."""
    if x.size <= _PIECE:
        return function(x)
    rows = x.reshape(-1, x.shape[-1] if along_rows else 1)
    result, count = np.empty(rows.shape, x.dtype), max(1, _PIECE // rows.shape[1])

    def compute(start: int) -> None:
        result[start : start + count] = function(rows[start : start + count])

    share(compute, range(0, len(rows), count))
    return result.reshape(x.shape)
