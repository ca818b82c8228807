"""JAX's checks that the inputs have shapes that the module was exported for."""

from __future__ import annotations

from typing import TypeAlias

from tflower.ir import types
from tflower.ir.core import Block, Op, Value
from tflower.ir.literals import to_bytes
from tflower.ops.stablehlo.patterns import match
from tflower.ops.stablehlo.rules import Imported, Importer, rule, word

Axis: TypeAlias = tuple[Value, int]
_ASSERTION = "shape_assertion"


@rule(f"@{_ASSERTION}")
def shape_assertion(tf: Importer, op: Op, holds: Value, *sizes: Value) -> Imported:
    """Every export asks that its unknown sizes are not zero, which tf ops do not need."""
    if not match(holds, ("GreaterEqual", ("GatherV2", ("Shape", "x"), "axis", 0), 1)):
        message = to_bytes(str(op.attrs.get("error_message", "")))
        tf.call("Assert", holds, [tf.const(message, types.string), *sizes])
    return []


def equal_sizes(body: Block) -> list[tuple[Axis, Axis]]:
    """The axes of arguments that the assertions require to be of one size."""
    pairs = []
    for op in body:
        test = (
            op.name == _ASSERTION and op.operands and op.operands[0].producer("stablehlo.compare")
        )
        if test and word(test, "comparison_direction") == "EQ" and len(test.operands) == 2:
            first, second = map(_axis, test.operands)
            pairs += [(first, second)] if first and second else []
    return pairs


def _axis(size: Value) -> Axis | None:
    while (op := size.producer("stablehlo.convert")) and op.operands:
        size = op.operands[0]
    if (op := size.producer("stablehlo.get_dimension_size")) and op.operands:
        x, axis = op.operands[0], op.attrs["dimension"]
        return (x, axis) if x.op is None and x.has_rank and 0 <= axis < x.rank else None
    return None
