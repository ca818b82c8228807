"""Brings a module to the form that is differentiated: simplified, with only tensors as values."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tflower.autodiff import custom
from tflower.autodiff.variables import route_reads
from tflower.ir.core import Block, Op
from tflower.ir.pass_manager import PassManager
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import entry_functions, update_type
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.passes import pipeline
from tflower.passes.freeze_variables import freeze_variables
from tflower.passes.lower_lists import LIST_RULES
from tflower.passes.simplify import in_signature, simplifier, simplify_with
from tflower.passes.track_list_lengths import track_list_lengths
from tflower.passes.unpack_ragged_variants import unpack_with

# The first two only pass their inputs on, but they change the gradient. The others would have their
# operands swapped, which changes the winner of a tie.
_SIMPLIFICATIONS = SIMPLIFICATIONS.without(
    ["tf.StopGradient", "tf.PreventGradient", "tf.Maximum", "tf.Minimum"]
)
_FLATTENING = pipeline.PASSES[: pipeline.PASSES.index(freeze_variables)]


def prepare(module: Op, variables: Collection[str] = (), functions: Sequence[Op] = ()) -> None:
    """`functions`, by default all, will be differentiated with respect to `variables`."""
    functions = functions or entry_functions(module)
    PassManager().run(module, [custom.protect_gradients, *_FLATTENING])
    freeze_variables(module, kept=variables)
    simplify_with(module, _SIMPLIFICATIONS, TfBuilder)
    unpack_with(module, _SIMPLIFICATIONS)
    track_list_lengths(module)
    for function in functions:
        with in_signature(function):
            route_reads(module, function, variables)
            simplify_block(function.body)
        update_type(function)


def simplify_block(block: Block) -> None:
    """Also stores each list as a tensor, so that lists need no gradient rules of their own."""
    simplifier(RuleSet(_SIMPLIFICATIONS, LIST_RULES), TfBuilder).run(block)
