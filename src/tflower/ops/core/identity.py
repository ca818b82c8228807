"""Ops that pass their inputs on, and checks."""

from __future__ import annotations

import numpy as np

from tflower.ir.attributes import ShapeAttr
from tflower.ir.core import Op, Value
from tflower.ir.symbols import FUNCTION
from tflower.ir.types import Array, TensorType
from tflower.ops.core.builder import NO_MATCH, Outcome, Skip, TfBuilder
from tflower.ops.core.registry import (
    Gradients,
    evaluation,
    gradient,
    no_gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import same_shape

FORWARDING = (
    "tf.Identity", "tf.IdentityN", "tf.StopGradient", "tf.PreventGradient", "tf.Snapshot",
    "tf.PlaceholderWithDefault", "tf.GuaranteeConst", "tf.DeepCopy", "tf.DebugGradientIdentity",
    "tf.XlaSharding",
)  # fmt: skip
CHECKS = ("tf.Assert", "tf.CheckNumerics", "tf.CheckNumericsV2")


@shape_rule(*FORWARDING, "tf.CheckNumerics", "tf.CheckNumericsV2")
def forward_types(*operands: Value) -> list[TensorType]:
    return [x.tensor_type for x in operands]


@evaluation(*FORWARDING, "tensor.cast", "tf.XlaClusterOutput")
def forward(*operands: Array) -> list[Array]:
    return list(operands)


shape_rule("tf.Print")(same_shape)


@evaluation("tf.Print")
def print_nothing(x: Array, *shown: Array) -> Array:
    return x


@simplification(*FORWARDING, "tf.Print")
def drop_forwarding(tf: TfBuilder, op: Op) -> Outcome:
    return op.operands[: len(op.results)]


@shape_rule("tf.EnsureShape")
def ensured_type(x: Value, *, shape: ShapeAttr) -> TensorType:
    if not x.tensor_type.admits(shape.shape):
        raise ValueError(f"it must have shape {list(shape.shape or ())}")
    return x.tensor_type.refined(x.tensor_type.with_shape(shape.shape))


@evaluation("tf.EnsureShape")
def ensure_shape(x: Array, *, shape: ShapeAttr, op: Op) -> Array:
    if not op.result.tensor_type.with_shape(shape.shape).admits(x.shape):
        raise ValueError(f"it must have shape {list(shape.shape or ())}")
    return x


@simplification("tf.EnsureShape")
def keep_ensured_shape(tf: TfBuilder, op: Op) -> Outcome:
    """A run that gets past the check had that shape all along."""
    [x] = op.operands
    is_input = x.op is None and op.parent is not None and op.parent.name == FUNCTION
    if (is_input or x.op is not None) and x.parent_block is op.block:
        x.type = op.result.type
    return x


@evaluation("tf.CheckNumerics", "tf.CheckNumericsV2")
def check_numerics(x: Array, *, message: str) -> Array:
    if not np.isfinite(x).all():
        raise ValueError(f"{message}: the tensor has NaN or infinite values")
    return x


@evaluation("tf.Assert")
def assert_true(condition: Array, *data: Array) -> None:
    if not condition.all():
        words = (
            x.item().decode(errors="replace")
            if x.dtype.hasobject and not x.ndim
            else str(x.ravel()[:3])
            for x in data
        )
        raise ValueError(f"assertion failed: {' '.join(words)}"[:300])


@simplification("tf.Assert")
def drop_true_assertion(tf: TfBuilder, op: Op) -> Outcome:
    return [] if op.operands[0].filled_with() else NO_MATCH


no_gradient("tf.StopGradient")


@gradient(
    *(name for name in FORWARDING if name not in ("tf.StopGradient", "tf.PreventGradient")),
    *("tensor.cast", "tf.CheckNumerics", "tf.CheckNumericsV2", "tf.EnsureShape", "tf.Print"),
    zeros=False,
)
def forward_gradient(tf: TfBuilder, op: Op, *cotangents: Value | None) -> Gradients:
    return cotangents


@gradient("tf.PreventGradient")
def refuse_gradient(tf: TfBuilder, op: Op, dy: Value, *, message: str) -> Gradients:
    return Skip(message or "the model forbids it")
