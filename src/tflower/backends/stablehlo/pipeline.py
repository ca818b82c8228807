"""From simplified tf ops to stablehlo ops."""

from __future__ import annotations

import itertools

from tflower.backends.stablehlo import call_module as _call_module  # noqa: F401
from tflower.backends.stablehlo import lower as _lowerings  # noqa: F401
from tflower.backends.stablehlo import precision as _precision  # noqa: F401
from tflower.backends.stablehlo.attention import loop_over_attention_heads
from tflower.backends.stablehlo.builder import LOWERINGS, PREPARATIONS, HloBuilder
from tflower.backends.stablehlo.constants import lower_stablehlo_constants
from tflower.backends.stablehlo.counted_loops import COUNTED_LOOPS
from tflower.backends.stablehlo.gates import approximate_gates
from tflower.backends.stablehlo.interface import order_interface
from tflower.backends.stablehlo.lists import concatenate_even_lists
from tflower.backends.stablehlo.pixel_groups import group_pixels
from tflower.backends.stablehlo.size_arithmetic import PACK_EXPANSION, SIZE_RULES
from tflower.backends.stablehlo.state import lift_state, require_steady_state
from tflower.backends.stablehlo.tuning import TUNINGS, unroll_dynamic_loops
from tflower.backends.stablehlo.unread import skip_unread_work_for_xla
from tflower.backends.stablehlo.unsupported import is_beyond_xla, unsupported
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import Before, Pass, check_order, with_options
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet, Skip
from tflower.ops.core.registry import DECOMPOSITIONS, SIMPLIFICATIONS
from tflower.passes.drop_checks import drop_checks
from tflower.passes.lower_lists import LIST_RULES
from tflower.passes.merge_batch_norms import merge_batch_norms
from tflower.passes.search_tables import search_tables
from tflower.passes.simplify import rewrite_signatures, simplifier, simplify_with
from tflower.passes.track_list_lengths import track_list_lengths


def _decompose(tf: HloBuilder, op: Op) -> Outcome:
    """An op that XLA can never run stays whole: for the interpreter, or for the error message."""
    outcome: Outcome = NO_MATCH
    for rule in () if is_beyond_xla(op) else DECOMPOSITIONS.rules_for(op.name):
        if not isinstance(outcome := rule(tf, op), Skip):
            break
    return outcome


def tf_rules() -> RuleSet[HloBuilder]:
    rules: RuleSet[HloBuilder] = RuleSet(SIMPLIFICATIONS, COUNTED_LOOPS, LIST_RULES, PREPARATIONS)
    rules.on(*DECOMPOSITIONS.roots - LOWERINGS.roots)(_decompose)
    return rules


def prepare_for_stablehlo(module: Op) -> None:
    """Stores lists as tensors, and decomposes the ops that have no lowering."""
    simplify_with(module, tf_rules(), HloBuilder)


def lower_to_stablehlo(module: Op, *, tuning: str = "") -> None:
    tuned = [TUNINGS[tuning]] if tuning in TUNINGS else []
    rewriter = simplifier(RuleSet(tf_rules(), SIZE_RULES, *tuned, LOWERINGS), HloBuilder)
    rewrite_signatures(module, rewriter)
    if faults := unsupported(module, rewriter.reasons):
        raise Error(*faults)
    rewrite_signatures(module, Rewriter(PACK_EXPANSION, HloBuilder, merge_duplicates=True))


STATE: list[Pass] = [search_tables, lift_state]
PREPARATION: list[Pass] = [
    drop_checks,
    concatenate_even_lists,
    track_list_lengths,
    merge_batch_norms,
    prepare_for_stablehlo,
]
_TUNING_PASSES: dict[str | None, list[Pass]] = {
    "cpu": [skip_unread_work_for_xla, approximate_gates, group_pixels, loop_over_attention_heads],
    "iree": [unroll_dynamic_loops],
}


def lowering(tuning: str | None) -> list[Pass]:
    """`tuning` is a compiler or a platform. One that has no rules gets the canonical forms."""
    lower = with_options(lower_to_stablehlo, tuning=tuning) if tuning else lower_to_stablehlo
    return [*_TUNING_PASSES.get(tuning, ()), lower, lower_stablehlo_constants]


def passes(tuning: str | None = None) -> list[Pass]:
    return [*STATE, *PREPARATION, *lowering(tuning), require_steady_state]


ALL_PASSES = [order_interface, *passes(), *itertools.chain(*_TUNING_PASSES.values())]
ORDER = [
    Before(skip_unread_work_for_xla, group_pixels, "no stride can pass into a tiled convolution"),
    Before(approximate_gates, group_pixels, "a gate must see the layers around it"),
    Before(drop_checks, merge_batch_norms, "an assertion's operands would look like second uses"),
    Before(lift_state, prepare_for_stablehlo, "a list or a loop must see the values of variables"),
    Before(concatenate_even_lists, track_list_lengths, "it would make each length data"),
    Before(
        track_list_lengths,
        prepare_for_stablehlo,
        "lowering a list pads its elements, and forgets lengths",
    ),
    Before(
        prepare_for_stablehlo,
        lower_stablehlo_constants,
        "new weights are computed by folding tf ops",
    ),
]

check_order(passes("cpu"), ORDER)
