"""What one tfl op gives, found by raising it to tf ops as `convert` does with a whole file."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.dialects import tfl
from tflower.frontends.tflite.raising import raised
from tflower.frontends.tflite.raising.recurrent import STATES
from tflower.frontends.tflite.raising.rules import RAISINGS
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import Error
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import new_function, new_module
from tflower.ir.types import TensorType, none
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.inference import MALFORMED
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.passes.simplify import simplifier
from tflower.tfcompat.passes.canonical_forms import NEUTRAL_OPERANDS


def raised_results(op: Op, operands: Sequence[Value]) -> list[Value] | None:
    """Values outside the IR, with the shapes and constants that follow from `operands`."""
    tensors = [x for x in (*operands, *op.results) if x.type is not none]
    if op.name in STATES or op.name not in RAISINGS:
        return None
    if not all(isinstance(x.type, TensorType) for x in tensors):
        return None
    body = Block()

    def copy(x: Value) -> Value:
        if x.type is none:
            return body.insert(Op(tfl.NO_VALUE, (), [none])).result
        value, is_variable = x.constant, x.op and tfl.IS_VARIABLE in x.op.attrs
        if value is None or is_variable or value.type.element != x.tensor_type.element:
            return body.add_argument(x.type.erased)
        return body.insert(Op(tfl.CONST, (), [value.type], {"value": value})).result

    unranked = [x.tensor_type.with_shape(None) for x in op.results]
    twin = body.insert(Op(op.name, list(map(copy, operands)), unranked, dict(op.attrs)))
    (module := new_module()).body.insert(new_function("twin", body, twin.results))
    try:
        found = raised(module).values
    except (Error, *MALFORMED):
        return None
    return [found[x] for x in twin.results]


def passes_on(op: Op) -> bool:
    """Whether the op simplifies to its one operand that is no constant."""
    results = raised_results(op, op.operands)
    if not results or (body := results[0].parent_block) is None:
        return False
    simplifier(RuleSet(SIMPLIFICATIONS, NEUTRAL_OPERANDS), TfBuilder).run(body)
    return body.terminator.operands == body.arguments
