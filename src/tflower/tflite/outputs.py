"""Keeps a signature's outputs readable when they turn out empty."""

from __future__ import annotations

from collections.abc import Set

from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim
from tflower.ir.symbols import entry_functions
from tflower.tflite.builder import TflBuilder
from tflower.tflite.empty_batches import input_sizes
from tflower.tflite.regions import copy_of

_SIZED_BY_DATA = ("tfl.if", "tfl.segment_sum", "tfl.unique", "tfl.where", "tfl.while")


def copy_resized_outputs(module: Op) -> None:
    """LiteRT's Python API refuses to read an empty tensor that its op sized while running.

    A copy is sized before it runs.
    """
    for function in entry_functions(module):
        end, given = function.body.terminator, input_sizes(function.body)
        for index, value in enumerate(end.operands):
            if value.op and _is_sized_while_running(value) and not _regroups(value, given):
                copy = copy_of(TflBuilder(function.body, end, value.op.location), value)
                end.set_operand(index, copy)


def _is_sized_while_running(value: Value) -> bool:
    """Its op may take a size from an operand that is computed. A needless copy does no harm."""
    if value.op is None or value.is_static or not value.has_rank:
        return False
    computed = [x for x in value.op.operands if x.constant is None and x.has_rank]
    if value.op.name in _SIZED_BY_DATA or all(x.is_static for x in computed):
        return True
    keeps_shape = any(x.shape == value.shape for x in computed)
    return not keeps_shape and any(x.is_static and x.dtype.is_integer for x in computed)


def _regroups(value: Value, given: Set[Dim]) -> bool:
    """Many models end in a reshape to their inputs' sizes, which is empty only if an input is."""
    unknown = {size for size in value.shape if not isinstance(size, int)}
    return value.producer("tfl.reshape") is not None and unknown <= given
