"""The passes that leave only float32, or the integers that stand for float64."""

from __future__ import annotations

from collections.abc import Iterable

from tflower.analysis.nesting import values_defined_by
from tflower.backends.tflite.precision.half_rounding import visible_roundings
from tflower.backends.tflite.precision.retyping import (
    KEEP_THEIR_TYPES,
    SINGLES,
    dtype_of,
    retype,
    retyped,
)
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder

_HALVES = {types.f16: types.f32, types.bf16: types.f32}


def keep_float64(module: Op) -> list[Diagnostic]:
    if _first_in_double(module) is None:
        return []
    from tflower.backends.tflite.precision.doubles import keep_precision

    return keep_precision(module)


def narrow_float64(module: Op) -> list[Diagnostic]:
    """For a user who accepts float32."""
    if (op := _first_in_double(module)) is None:
        return []
    retype(module, SINGLES, KEEP_THEIR_TYPES)
    message = "the model computes in float64; the converted model does so in float32"
    return [
        Diagnostic(
            "precision-narrowed", message, severity="note", op=op.name, _location=op.location
        )
    ]


def compute_in_float32(module: Op) -> None:
    """For half precision, and for the complex128 that holds no more than complex64 does."""
    ops = module.walk()
    new_types = _HALVES | {types.complex128: types.complex64}
    held = (x.type for x in _one_of_each_type(ops))
    elements = {type.element if isinstance(type, TensorType) else type for type in held}
    if all(retyped(element, new_types) == element for element in elements):
        return
    roundings = visible_roundings(ops)
    retype(module, new_types, KEEP_THEIR_TYPES)
    for x, half in roundings.items():
        if x.dtype is not half and x.op and x.op.block:
            tf, users = TfBuilder.following(x.op), list(x.uses)
            rounded = tf.cast(tf.cast(x, half), types.f32)
            rounded.origin, x.origin = x.origin, None
            for user, index in users:
                user.set_operand(index, rounded)


def _first_in_double(module: Op) -> Op | None:
    ops = module.walk()
    if not any(dtype_of(x) in SINGLES for x in _one_of_each_type(ops)):
        return None
    ops = [op for op in ops if not op.info.constant]
    return next(
        (op for op in ops if any(dtype_of(x) in SINGLES for x in (*op.operands, *op.results))), None
    )


def _one_of_each_type(ops: list[Op]) -> Iterable[Value]:
    """Types are interned, so there are few."""
    values = [x for op in ops for x in (values_defined_by(op) if op.regions else op.results)]
    return {id(x.type): x for x in values}.values()
