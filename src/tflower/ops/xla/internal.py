"""Hints to XLA, and the ops that TensorFlow's own rewrites leave in a graph."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from tflower.dialects.op_defs import attribute, op_def
from tflower.ir import types
from tflower.ir.attributes import ShapeAttr
from tflower.ir.core import Block, Op
from tflower.ir.types import Array
from tflower.ops.core import semantics
from tflower.ops.core.builder import Outcome, Skip, TfBuilder
from tflower.ops.core.identity import forward
from tflower.ops.core.registry import (
    ELEMENT_WISE,
    EVALUATIONS,
    bind,
    decomposition,
    evaluation,
    shape_rule,
)
from tflower.ops.core.shapes import operand_shapes, same_shape
from tflower.ops.nn import normalization

_NOT_UNARY = "it names an op that is not an element-wise function of one tensor"
_PASS_ON = ("tf.XlaOptimizationBarrier", "tf._ArrayToList", "tf._ListToArray")

shape_rule("tf.XlaAllReduce", "tf.XlaClusterOutput", "tf.XlaSetBound", "tf._UnaryOpsComposition")(
    same_shape
)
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


def _are_unary(names: Sequence[str]) -> bool:
    definitions = (op_def(name) if f"tf.{name}" in ELEMENT_WISE else None for name in names)
    return all(
        found and [x.type_attr for x in (*found.inputs, *found.outputs)] == ["T", "T"]
        for found in definitions
    )


@evaluation("tf._UnaryOpsComposition")
def compose(x: Array, *, op: Op, op_names: Sequence[str]) -> Array:
    if not _are_unary(op_names):
        raise ValueError(_NOT_UNARY)
    for name in op_names:
        step = Op(f"tf.{name}", Block([op.result.type]).arguments, [op.result.type])
        x = np.asarray(bind(EVALUATIONS[step.name], step)(x))
    return x


@decomposition("tf._UnaryOpsComposition")
def one_by_one(tf: TfBuilder, op: Op) -> Outcome:
    if not _are_unary(names := op.attrs["op_names"]):
        return Skip(_NOT_UNARY)
    return functools.reduce(lambda x, name: tf.call(name, x)[0], names, op.operands[0])


shape_rule("tf._FusedBatchNormEx")(normalization.batch_norm_shape)


@evaluation("tf._FusedBatchNormEx")
def norm_add_activate(*operands: Array, op: Op, activation_mode: str) -> list[Array]:
    y, *statistics = bind(normalization.batch_norm, op)(*operands[:5])
    y = sum(operands[5:], y)
    return [np.maximum(y, 0) if activation_mode == "Relu" else y, *statistics]


@decomposition("tf._FusedBatchNormEx")
def norm_then_add_then_activate(tf: TfBuilder, op: Op) -> Outcome:
    attrs = op.pick("epsilon", "exponential_avg_factor", "data_format", "is_training")
    y, *statistics = tf.call("FusedBatchNormV3", *op.operands[:5], **attrs)
    y = functools.reduce(tf.AddV2, op.operands[5:], y)
    return [tf.Relu(y) if attribute(op, "activation_mode") == "Relu" else y, *statistics]


@decomposition(*semantics.NEVER_ALONE)
def say_why_it_cannot_convert(tf: TfBuilder, op: Op) -> Outcome:
    return Skip(semantics.NEVER_ALONE[op.name])
