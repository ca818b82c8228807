"""Rewrites the rarer forms of control flow as those that the rest of the compiler knows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from tflower.dialects.tf import WHILE
from tflower.dialects.tf_device import CLUSTER, LAUNCH
from tflower.ir.attributes import SymbolRef, symbols_in
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, error
from tflower.ir.rewrite import replace_op
from tflower.ir.symbols import RETURN, functions
from tflower.ir.types import TensorType
from tflower.ops.control.control_flow import build_case, build_while
from tflower.ops.core.builder import TfBuilder
from tflower.passes.control_flow.forms import CASE, passes_on_other_values
from tflower.passes.device_regions import unwrap

_SYNONYMS = {
    f"tf.{prefix}{name}": f"tf.{name}"
    for name in ("If", "While", "Case")
    for prefix in ("Stateless", "Xla", "_")
}


def unify_control_flow(module: Op) -> None:
    """Leaves functions of one block, with calls, If, Case, While, IfRegion and WhileRegion."""
    for function in functions(module):
        _join_blocks(function)
        for op in reversed(function.body.walk()):
            if rewrite := _REWRITES.get(op.name):
                rewrite(op)


def _refusal(op: Op, message: str) -> Error:
    hint = "write it with tf.If and tf.While"
    return error("unsupported-control-flow", message, op.location, hint=hint, op=op.name)


def _join_blocks(function: Op) -> None:
    entry, *others = function.regions[0].blocks
    unvisited = set(others)
    while (branch := entry.terminator).successors:
        if branch.name != "cf.br" or (target := branch.successors[0]) not in unvisited:
            raise _refusal(branch, "this branch between blocks is conditional, or never ends")
        unvisited.remove(target)
        for argument, value in zip(target.arguments, branch.operands, strict=True):
            argument.replace_uses(value)
        branch.erase()
        for op in target:
            entry.insert(op.detach())
    if entry.terminator.name != RETURN:
        raise error("invalid-ir", f"this function does not end with a {RETURN}", function.location)
    for op in (op for block in others for op in block):
        op.erase()
    function.regions[0].blocks = [entry]


def _rename(op: Op) -> None:
    replace_op(op, _SYNONYMS[op.name], op.operands, op.attrs)


def _chain_branches(case: Op) -> None:
    branches = [partial(TfBuilder.copy_of, block=region.blocks[0]) for region in case.regions]
    case.replace_with(build_case(TfBuilder.preceding(case), case.operands[0], branches).results)


def _yield_only_verdict(loop: Op) -> None:
    if passes_on_other_values(loop):
        raise _refusal(loop, "its condition changes the values that it passes to the body")
    end = loop.body.terminator
    end.set_operands(end.operands[:1])


def _count_in_loop(op: Op) -> None:
    start, limit, delta, *initial = op.operands
    callee = {"f": SymbolRef(symbols_in(op.attrs["body"])[0])}
    carried = [TensorType(None, value.tensor_type.element) for value in initial]

    def goes_on(tf: TfBuilder, index: Value, *state: Value) -> Sequence[Value]:
        return [tf.SelectV2(tf.Greater(delta, 0), tf.Less(index, limit), tf.Greater(index, limit))]

    def step(tf: TfBuilder, index: Value, *state: Value) -> Sequence[Value]:
        call = tf.create("tf.LegacyCall", [index, *state], carried, dict(callee))
        return [tf.AddV2(index, delta), *call.results]

    loop = build_while(TfBuilder.preceding(op), [start, *initial], goes_on, step)
    op.replace_with(loop.results[1:])


_REWRITES = {
    **dict.fromkeys(_SYNONYMS, _rename),
    CASE: _chain_branches,
    WHILE: _yield_only_verdict,
    "tf.For": _count_in_loop,
    **dict.fromkeys((CLUSTER, LAUNCH), unwrap),
}
