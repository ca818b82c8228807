"""What generated wrappers call. Those that users have generated rely on these names."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from tflower.building.graph import (
    Tensor,
    TensorLike,
    apply,
)
from tflower.dialects import op_defs

__all__ = ["ArrayLike", "DTypeLike", "Shape", "Tensor", "TensorLike", "apply", "define"]

Shape: TypeAlias = Sequence[int | None] | None


def define(op_type: str, signature: str) -> None:
    """Adds a custom op to the registry."""
    op_defs.define(op_type, json.loads(signature))
