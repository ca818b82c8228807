"""The operands and results of an op that has several lists of them, by their registered names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflower.dialects.op_defs import Arg, OpDef, op_def, split
from tflower.ir.core import Op


def definition_of(op: Op) -> OpDef:
    definition = op_def(op.name.removeprefix("tf."))
    assert definition is not None
    return definition


def inputs_by_name(op: Op, operands: Sequence[Any]) -> dict[str, Sequence[Any]]:
    """`operands` are the op's own, or the arrays that they hold."""
    return _by_name(definition_of(op).inputs, operands, op)


def outputs_by_name(op: Op) -> dict[str, Sequence[Any]]:
    return _by_name(definition_of(op).outputs, op.results, op)


def _by_name(args: Sequence[Arg], values: Sequence[Any], op: Op) -> dict[str, Sequence[Any]]:
    return dict(zip((arg.name for arg in args), split(args, values, op.attrs), strict=True))
