"""Keeps a signature's outputs readable when they turn out empty."""

from __future__ import annotations

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.empty.sizes import (
    NEVER_EMPTY,
    SIZED_BY_DATA,
    can_be_empty,
    computed_sizes,
)
from tflower.backends.tflite.regions import copy_of
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ir.symbols import entry_functions
from tflower.ops.core.names import tfl_ops

_SIZED_LATE = {
    *SIZED_BY_DATA,
    *("tfl.read_variable", "tfl.slice", "tfl.topk_v2"),
    *(f"tfl.unsorted_segment_{kind}" for kind in ("max", "min", "prod", "sum")),
}
_EVALUATED_EARLY = tfl_ops("""broadcast_args concatenation gather mul range reduce_prod reshape
    strided_slice tile""")


def copy_resized_outputs(module: Op) -> None:
    """LiteRT's Python API reads an empty tensor only if it has a place in the planned memory.

    A copy always has.
    """
    for function in entry_functions(module):
        end = function.body.terminator
        if NEVER_EMPTY in function.attrs or not any(map(can_be_empty, end.operands)):
            continue
        early = _known_while_planning(function.body)
        for index, value in enumerate(end.operands):
            if value.op and can_be_empty(value) and _has_own_memory(value.op, early):
                copy = _copy(TflBuilder(function.body, end, value.op.location), value)
                end.set_operand(index, copy)


def _known_while_planning(block: Block) -> set[Value]:
    found: set[Value] = set()
    for op in block:
        is_folded = op.name in _EVALUATED_EARLY and found.issuperset(op.operands)
        if is_folded or op.info.constant or op.name == "tfl.shape":
            found.update(op.results)
    return found


def _has_own_memory(op: Op, early: set[Value]) -> bool:
    return (
        op.name in _SIZED_LATE
        or op.results[0] in early
        or not early.issuperset(computed_sizes(op).values())
    )


def _copy(tf: TflBuilder, value: Value) -> Value:
    """A reshape may share its operand's memory, so it is the second choice."""
    try:
        return tf.tfl("transpose", value, tf.const(list(range(value.rank))), like=value)
    except Unknown:
        return copy_of(tf, value)
