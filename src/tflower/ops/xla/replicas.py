"""How a replicated computation runs before the bridge has formed its cluster: as one replica."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation


@evaluation("tf.TPUReplicatedInput")
def replicated_input(first: Any, *others: Any) -> list[Any]:
    if not all(
        x is first or (isinstance(x, np.ndarray) and np.array_equal(x, first)) for x in others
    ):
        raise ValueError("replicas with different inputs run only once their cluster is formed")
    return [first]


@evaluation("tf.TPUReplicatedOutput")
def replicated_output(x: Any, *, op: Op) -> list[Any]:
    return [x] * len(op.results)


@evaluation("tf.TPUReplicateMetadata")
def replicate_metadata() -> None:
    """It only describes the computation."""


@evaluation("tf.TPUCompilationResult")
def compilation_result() -> Array:
    """An empty message means success."""
    return np.array(b"", object)
