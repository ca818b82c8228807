"""Casts that change only what a type says of a tensor's shape, for ops that need an exact type."""

from __future__ import annotations

from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Builder
from tflower.ir.types import Type


def dialect_of(op: Op) -> str:
    return op.name.partition(".")[0]


def cast_to(builder: Builder, value: Value, type: Type) -> Value:
    if value.type.erased == type.erased:
        return value
    return builder.create("tf.Cast", [value], [type.erased], {"Truncate": False}).result
