"""Gradients that a model's author defined, with tf.custom_gradient or by overriding an op's."""

from __future__ import annotations

from collections.abc import Mapping

from tflower.dialects.gradient_marks import CAPTURES, CARRIER, FUNCTION, MARK, RECEIVERS
from tflower.ir.attributes import Attributes, symbols_in
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, Error, problem
from tflower.ir.rewrite import Builder, replace_op
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.cotangents import zeros_like
from tflower.ops.core.identity import forward_types
from tflower.ops.core.registry import shape_rule

_IDENTITY = "tf.IdentityN"
_CODE = "custom-gradient"

shape_rule(CARRIER)(forward_types)


def mark_overrides(module: Op, overridden: Mapping[str, str], ordinary: bool) -> list[Diagnostic]:
    """Puts each gradient that has a name but no function on an IdentityN of its own.

    `overridden` has the functions that TensorFlow 1 gave a gradient. With `ordinary`, those
    that cannot be followed are instead forgotten, and there is a warning for each.
    """
    warnings = []
    for op in module.walk():
        if FUNCTION in op.attrs or not (name := _override(op, overridden)):
            continue
        op.attrs.pop(MARK, None)
        if ordinary and not _passes_straight(op, name):
            message = f"{_missing(name)}, so the ordinary one is taken"
            warnings.append(
                Diagnostic(_CODE, message, severity="warning", op=op.name, _location=op.location)
            )
        elif op.name == _IDENTITY:
            op.attrs[MARK] = name
        else:
            _add_identity(op, name)
    return warnings


def _override(op: Op, overridden: Mapping[str, str]) -> str | None:
    """TensorFlow marks calls and control flow too, for its own purposes."""
    if (callees := symbols_in(op.attrs)) or op.regions:
        return overridden.get(callees[0]) if op.info.callee else None
    name = op.attrs.get(MARK)
    return None if f"tf.{name}" == op.name else name


def _passes_straight(op: Op, name: str) -> bool:
    """As a rounding does whose gradient was overridden with that of Identity."""
    return name == "Identity" and (len(op.operands), len(op.results)) == (1, 1)


def _add_identity(op: Op, name: str) -> None:
    """As tf.custom_gradient does, it takes the results and then what they were computed from."""
    attrs: Attributes = {MARK: name} | ({RECEIVERS: (1,)} if _passes_straight(op, name) else {})
    values = [x for x in (*op.results, *op.operands) if isinstance(x.type, TensorType)]
    builder = Builder.following(op)
    identity = builder.create(_IDENTITY, values, [x.type for x in values], attrs)
    for old, new in zip(values, identity.results, strict=True):
        if old.op is op:
            old.replace_uses(new, lambda user: user is not identity)


def _missing(name: str) -> str:
    return f"the model does not carry its custom gradient '{name}' in a usable form"


def protect_gradients(module: Op) -> None:
    """Many passes remove an identity."""
    for op in module.walk():
        if op.name == _IDENTITY and not op.attrs.keys().isdisjoint([FUNCTION, MARK]):
            replace_op(op, CARRIER, op.operands, op.attrs)


def forget_gradients(module: Op) -> None:
    """The mark stays, so that differentiating the result again does not overlook it."""
    for op in module.walk():
        if op.name == CARRIER:
            replace_op(op, _IDENTITY, op.operands, op.pick(MARK))


def receivers(op: Op) -> list[Value]:
    return [op.operands[index] for index in op.attrs.get(RECEIVERS, range(len(op.operands)))]


def call_gradient(
    tf: TfBuilder, op: Op, cotangents: list[Value | None]
) -> list[tuple[Value, Value]]:
    if RECEIVERS not in op.attrs:
        hint = (
            "save with tf.saved_model.SaveOptions(experimental_custom_gradients=True) and let it"
            " capture no variable, or say --ordinary-gradients to differentiate the forward ops"
        )
        raise Error(problem(_CODE, _missing(op.attrs[MARK]), op.location, hint=hint))
    if FUNCTION not in op.attrs:
        return [(x, cotangents[0] or zeros_like(tf, x)) for x in receivers(op)]
    own = len(op.operands) - op.attrs[CAPTURES]
    given = [dy or zeros_like(tf, y) for y, dy in zip(op.results[:own], cotangents, strict=False)]
    result_types = [x.tensor_type.with_shape(None) for x in receivers(op)]
    arguments, attrs = [*given, *op.operands[own:]], {"f": op.attrs[FUNCTION]}
    call = tf.create("tf.LegacyCall", arguments, result_types, attrs)
    return list(zip(receivers(op), call.results, strict=True))
