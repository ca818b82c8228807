"""Gradients that a model's author defined, with tf.custom_gradient or by overriding an op's."""

from __future__ import annotations

from tflower.dialects.gradient_marks import CAPTURES, CARRIER, FUNCTION, MARK, RECEIVERS
from tflower.ir.attributes import Attributes
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.rewrite import Builder
from tflower.ops.builder import TfBuilder
from tflower.ops.cotangents import zeros_like
from tflower.ops.identity import forward_types
from tflower.ops.registry import shape_rule

_IDENTITY = "tf.IdentityN"

shape_rule(CARRIER)(forward_types)


def protect_gradients(module: Op) -> None:
    """Many passes remove an identity."""
    for op in module.walk():
        if op.name == _IDENTITY and FUNCTION in op.attrs:
            _replace(op, CARRIER, op.attrs)


def forget_gradients(module: Op) -> None:
    """The mark stays, so that differentiating the result again gives a warning."""
    for op in module.walk():
        if op.name == CARRIER:
            _replace(op, _IDENTITY, op.pick(MARK))


def _replace(op: Op, name: str, attrs: Attributes) -> None:
    new = Builder.preceding(op).create(name, op.operands, [x.type for x in op.results], attrs)
    op.replace_with(new.results)


def receivers(op: Op) -> list[Value]:
    return [op.operands[index] for index in op.attrs[RECEIVERS]]


def call_gradient(
    tf: TfBuilder, op: Op, cotangents: list[Value | None]
) -> list[tuple[Value, Value]]:
    own = len(op.operands) - op.attrs[CAPTURES]
    given = [dy or zeros_like(tf, y) for y, dy in zip(op.results[:own], cotangents, strict=False)]
    result_types = [x.tensor_type.with_shape(None) for x in receivers(op)]
    arguments, attrs = [*given, *op.operands[own:]], {"f": op.attrs[FUNCTION]}
    call = tf.create("tf.LegacyCall", arguments, result_types, attrs)
    return list(zip(receivers(op), call.results, strict=True))


def missing_gradients(function: Op) -> list[Diagnostic]:
    """Calls must have been inlined: TensorFlow marks those too, for its own purposes."""
    return [
        Diagnostic(
            "custom-gradient",
            "it had a custom gradient that the model does not carry in a usable form,"
            " so the ordinary one is taken",
            hint="to carry it, save with tf.saved_model.SaveOptions"
            "(experimental_custom_gradients=True), and let it capture no variable",
            severity="warning",
            op=op.name,
            _location=op.location,
        )
        for op in function.walk()
        if MARK in op.attrs and op.name != CARRIER and not op.regions
    ]
