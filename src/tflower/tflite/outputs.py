"""Keeps a signature's outputs readable when they turn out empty."""

from __future__ import annotations

from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions
from tflower.tflite.builder import TflBuilder
from tflower.tflite.regions import copy_of

_SIZED_BY_DATA = ("tfl.if", "tfl.segment_sum", "tfl.unique", "tfl.where", "tfl.while")
_SIZED_BY_OPERANDS = ("tfl.fill", "tfl.range", "tfl.slice", "tfl.strided_slice", "tfl.tile")


def copy_resized_outputs(module: Op) -> None:
    """LiteRT's Python API refuses to read an empty tensor that its op sized while running.

    A copy is sized before it runs.
    """
    for function in entry_functions(module):
        end = function.body.terminator
        for index, value in enumerate(end.operands):
            if value.op and _is_sized_while_running(value):
                copy = copy_of(TflBuilder(function.body, end, value.op.location), value)
                end.set_operand(index, copy)


def _is_sized_while_running(value: Value) -> bool:
    if value.is_static or not value.has_rank:
        return False
    op = value.producer(*_SIZED_BY_OPERANDS)
    if op is None:
        return value.producer(*_SIZED_BY_DATA) is not None
    sizes = op.operands if op.name in ("tfl.fill", "tfl.range") else op.operands[1:]
    return any(size.constant is None for size in sizes)
