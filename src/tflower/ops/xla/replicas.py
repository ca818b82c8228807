"""How a replicated computation runs before the bridge has formed its cluster: as one replica."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.ir.attributes import ShapeAttr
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


@evaluation("tf.TPUDummyInput")
def dummy_input(*, shape: ShapeAttr) -> Array:
    """What the other replicas add to a value that the first is to share with them."""
    if shape.shape is None or not all(isinstance(size, int) for size in shape.shape):
        raise ValueError("its shape is not fixed")
    sizes: Any = shape.shape
    return np.zeros(sizes, np.float32)


@evaluation("tf.TPUReplicateMetadata")
def replicate_metadata() -> None:
    """It only describes the computation."""


@evaluation("tf.TPUCompilationResult")
def compilation_result() -> Array:
    """An empty message means success."""
    return np.array(b"", object)
