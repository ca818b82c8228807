"""Which input or output of one model is which of the other, and how their values compare."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tflower.ir.types import Array, TensorType
from tflower.verify.distance import is_exact_kind

BY_NAME, BY_SHAPE, BY_POSITION = "name", "position and shape", "position"


class Match(NamedTuple):
    a: str
    b: str
    matched_by: str


def matched(a: Mapping[str, TensorType], b: Mapping[str, TensorType]) -> list[Match]:
    """In A's order. If A has more than B, or fewer, the rest are left out."""
    found: dict[str, Match] = {}
    free = dict(b)
    for how, is_same in (
        (BY_NAME, lambda x, y: x == y),
        (BY_NAME, lambda x, y: _plain(x) == _plain(y)),
        (BY_SHAPE, lambda x, y: a[x].admits(b[y].shape) and a[x].dtype is b[y].dtype),
        (BY_SHAPE, lambda x, y: a[x].admits(b[y].shape)),
        (BY_POSITION, lambda x, y: True),
    ):
        for name in (name for name in a if name not in found):
            if (other := next((y for y in free if is_same(name, y)), None)) is not None:
                found[name] = Match(name, other, how)
                del free[other]
    return [found[name] for name in a if name in found]


def _plain(name: str) -> str:
    """TensorFlow's converter calls the input `x` of the default signature `serving_default_x:0`."""
    return re.sub(r"^serving_default_|:0$", "", name)


def alike(found: Array, expected: Array) -> tuple[Array, Array]:
    """In one type, where they differ only in width: converters narrow int64 and widen float16."""
    kinds = {found.dtype.kind, expected.dtype.kind}
    if found.dtype == expected.dtype and "S" not in kinds:
        return found, expected
    if kinds <= set("OS"):
        common = np.dtype(object)
    elif kinds <= set("iu"):
        common = np.dtype(np.int64)
    elif is_exact_kind(found) or is_exact_kind(expected):
        return found, expected
    else:
        common = np.dtype(np.complex128 if "c" in kinds else np.float64)
    return found.astype(common), expected.astype(common)
