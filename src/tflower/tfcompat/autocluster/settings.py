"""What TF_XLA_FLAGS and the session's options decide in TensorFlow."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class ClusterSettings:
    auto_jit: bool = True
    """Without it, only the nodes that ask with `_XlaCompile` are clustered."""
    cpu_jit: bool = False
    min_size: int = 4
    """Constants and Identity nodes do not count towards it."""
    max_size: int = 0
    """Every node counts towards it. Zero is no limit."""
    only_ops: Collection[str] = ()
    exclude_ops: Collection[str] = ()
