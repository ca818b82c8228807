"""The module that the page shows: the user's own nodes, with all that is known of their shapes."""

from __future__ import annotations

import contextlib

from tflower.frontends.flattening import flattened
from tflower.frontends.selection import Selection
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import PassManager
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.passes.lower_lists import LIST_RULES
from tflower.passes.prune import remove_dead_ops
from tflower.passes.simplify import simplify_with
from tflower.quantize.modules import copied


def with_shapes(model: Selection) -> Op:
    """A faulty model is the one most worth seeing, so a step that fails is left out."""
    with contextlib.suppress(Error):
        passes = [infer_and_fold, see_through_lists, remove_dead_ops]
        PassManager().run(module := flattened(model), passes)
        return module
    with contextlib.suppress(Error):
        return flattened(model)
    return model.import_module()


def infer_and_fold(module: Op) -> None:
    """With no rules, the nodes stay the user's."""
    simplify_with(module, RuleSet(), TfBuilder)


def see_through_lists(module: Op) -> None:
    """What comes out of a tensor list has a shape once the list is lowered, so a copy's is."""
    ops = (op for function in entry_functions(module) for op in function.body)
    if not (stacks := [op.result for op in ops if op.name == "tf.TensorListStack"]):
        return
    lowered, _ = copied(module)
    simplify_with(lowered, RuleSet(SIMPLIFICATIONS, LIST_RULES), TfBuilder)
    found = {x.origin: x for op in lowered.walk() for x in op.results if x.origin}
    for x in stacks:
        if x.origin and x.origin in found and not x.has_rank:
            x.type = found[x.origin].type.erased
    infer_and_fold(module)
