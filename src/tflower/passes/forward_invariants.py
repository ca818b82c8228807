"""Lets regions use outer values directly, where a loop or a conditional only passed them along."""

from __future__ import annotations

from tflower.dialects.tf import IF, WHILE
from tflower.ir import types
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions, update_type
from tflower.ops.control.control_flow import drop_idle_results, yielded
from tflower.ops.control.loops import invariants, through_identities, without_carried
from tflower.ops.core.builder import TfBuilder

_IDENTITIES = ("tf.Identity", "tf.IdentityN")


def forward_invariants(module: Op) -> None:
    """Afterwards every use of a variable, a table or an array names its handle itself."""
    for function in entry_functions(module):
        # Inner ops first: an outer loop's value may be invariant only once theirs are seen through.
        for op in reversed(function.body.walk()):
            if op.name == WHILE and op.block and (found := invariants(op)):
                op.replace_with(without_carried(TfBuilder.preceding(op), op, found))
            elif op.name == IF:
                _forward_results(op)
        for op in function.body.walk():
            if op.name in _IDENTITIES and any(x.dtype is types.resource for x in op.results):
                op.replace_with(op.operands)
        update_type(function)


def _forward_results(op: Op) -> None:
    assert op.block is not None
    for result, *values in zip(op.results, *yielded(op), strict=True):
        if len(sources := set(map(through_identities, values))) == 1:
            result.replace_uses(sources.pop())
    results = drop_idle_results(TfBuilder.preceding(op), op)
    if isinstance(results, list):
        op.replace_with(results)
