"""Small ops that TensorFlow's own rewrites leave in a graph, and hints to XLA."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.attributes import ShapeAttr
from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.identity import forward
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import operand_shapes, same_shape

_PASS_ON = ("tf.XlaOptimizationBarrier", "tf._ArrayToList", "tf._ListToArray")

shape_rule("tf.XlaAllReduce", "tf.XlaClusterOutput", "tf.XlaSetBound")(same_shape)
shape_rule(*_PASS_ON)(operand_shapes)
evaluation(*_PASS_ON, "tf._EagerConst")(forward)
evaluation("tf.XlaSetBound")(lambda x, bound: x)


@decomposition(*_PASS_ON, "tf._EagerConst", "tf.XlaSetBound")
def pass_on(tf: TfBuilder, op: Op) -> Outcome:
    return op.operands[: len(op.results)]


def _unused_sizes(shape: ShapeAttr) -> list[int]:
    return [size if isinstance(size, int) else 0 for size in shape.shape or ()]


@evaluation("tf.FakeParam")
def filler(*, op: Op, shape: ShapeAttr) -> Array:
    """One branch gives it in place of a value that only the other computes. Nothing reads it."""
    dtype = op.result.dtype
    return np.full(_unused_sizes(shape), b"" if dtype is types.string else 0, dtype.numpy)


@decomposition("tf.FakeParam")
def filler_as_zeros(tf: TfBuilder, op: Op) -> Outcome:
    zero = tf.const(b"" if op.result.dtype is types.string else 0, op.result.dtype)
    return tf.Fill(_unused_sizes(op.attrs["shape"]), zero)


@evaluation("tf.DeviceIndex")
def index_of_cpu(*, op: Op) -> int:
    """It chooses among functions that compute the same. The last is for any other device."""
    return [*op.attrs["device_names"], "CPU"].index("CPU")


@decomposition("tf.DeviceIndex")
def known_device(tf: TfBuilder, op: Op) -> Outcome:
    return tf.const(index_of_cpu(op=op))
