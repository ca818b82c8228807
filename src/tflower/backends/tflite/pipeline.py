"""From simplified tf ops to tfl ops that the writer can store."""

from __future__ import annotations

from tflower.backends.tflite import custom, flex, unranked
from tflower.backends.tflite import fuse as _fusions  # noqa: F401
from tflower.backends.tflite import lower as _lowerings  # noqa: F401
from tflower.backends.tflite.builder import FUSIONS, LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.empty import guard_empty_tensors
from tflower.backends.tflite.extremes.exact_forms import keep_extremes, keep_tested_extremes
from tflower.backends.tflite.fallbacks import FALLBACKS
from tflower.backends.tflite.integers import quantize_marked_ops
from tflower.backends.tflite.lstm import own_lstm_states
from tflower.backends.tflite.outputs import copy_resized_outputs
from tflower.backends.tflite.precision.passes import (
    compute_in_float32,
    keep_float64,
    narrow_float64,
)
from tflower.backends.tflite.regions import isolate_regions, make_conditions_boolean
from tflower.backends.tflite.shared_memory import protect_shared_tensors
from tflower.backends.tflite.speedups.forms import FASTER_FORMS
from tflower.backends.tflite.speedups.loops import HOISTING
from tflower.backends.tflite.speedups.pieces import PIECES
from tflower.backends.tflite.speedups.records import RECORDS
from tflower.backends.tflite.speedups.unread import narrow_to_what_is_read
from tflower.backends.tflite.stale_shapes import refresh_stale_shapes
from tflower.backends.tflite.state import lower_state
from tflower.backends.tflite.unsupported import require_lowered, unlowered
from tflower.dialects import tfl
from tflower.dialects.tf import WHILE
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.pass_manager import Before, Pass, check_order, with_options
from tflower.ir.rewrite import Rewriter, RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ops.core.registry import DECOMPOSITIONS, SIMPLIFICATIONS
from tflower.passes.drop_checks import drop_checks
from tflower.passes.lower_lists import LIST_RULES
from tflower.passes.share_sizes import share_sizes
from tflower.passes.simplify import rewrite_signatures, simplifier, simplify_with
from tflower.passes.track_list_lengths import track_list_lengths
from tflower.passes.unpack_ragged_variants import unpack_ragged_variants

_PARTS_OF_FORMULAS = {"tf.Erf", "tf.Erfc"}


def prepare(module: Op) -> None:
    """Decomposes the ops that have no builtin, and recognizes the formulas that do."""
    _prepare(module, PREPARATIONS)


def prepare_keeping_loops(module: Op) -> None:
    """The ops in a loop have integer and GPU kernels. The fused LSTM has neither."""
    _prepare(module, PREPARATIONS.without([WHILE]))


def _prepare(module: Op, preparations: RuleSet[TflBuilder]) -> None:
    early = DECOMPOSITIONS.without(LOWERINGS.roots | _PARTS_OF_FORMULAS)
    simplify_with(module, RuleSet(SIMPLIFICATIONS, LIST_RULES, preparations, early), TflBuilder)


def _lowering_rules() -> RuleSet[TflBuilder]:
    return RuleSet(SIMPLIFICATIONS, LIST_RULES, LOWERINGS, DECOMPOSITIONS, FALLBACKS)


def lower_to_tfl(module: Op) -> None:
    require_lowered(module, _lower(module))


def lower_to_tfl_or_flex(module: Op) -> list[Diagnostic]:
    return _lower_or_hand_over(module, allow_flex=True, allow_custom_ops=False)


def lower_to_tfl_or_custom(module: Op, *, allow_flex: bool = False) -> list[Diagnostic]:
    return _lower_or_hand_over(module, allow_flex, allow_custom_ops=True)


def _lower_or_hand_over(module: Op, allow_flex: bool, allow_custom_ops: bool) -> list[Diagnostic]:
    """An op that has a builtin form, only not here, is no custom op: its fault can be mended."""
    flex.type_restored_tensors(module)
    reasons, notes = _lower(module), []
    for op in (op for function in entry_functions(module) for op in unlowered(function)):
        if allow_custom_ops and unranked.lower_on_any_rank(op):
            continue
        objections = [reasons[op]] if op in reasons else []
        if allow_flex:
            if not (objection := flex.objection(op)):
                flex.delegate(op)
                continue
            objections.append(objection)
        if allow_custom_ops and op not in reasons:
            if not (objection := custom.objection(op)):
                notes += custom.pass_through(op)
                continue
            objections.append(objection)
        reasons[op] = ", and ".join(objections)
    require_lowered(module, reasons)
    return [*notes, *flex.flex_warnings(module), *custom.custom_warnings(module)]


def _lower(module: Op) -> dict[Op, str]:
    """Returns why each op that remains could not be lowered."""
    rewriter = simplifier(_lowering_rules(), TflBuilder)
    rewrite_signatures(module, rewriter)
    return rewriter.reasons


def fuse(module: Op) -> None:
    rewrite_signatures(module, Rewriter(RuleSet(FUSIONS, _lowering_rules()), TflBuilder))


def skip_unread_work(module: Op) -> None:
    for function in _float_functions(module):
        if narrow_to_what_is_read(function):
            _rewrite(function, RuleSet())


def choose_faster_forms(module: Op) -> None:
    for function in _float_functions(module):
        _rewrite(function, RuleSet(PIECES, FASTER_FORMS, HOISTING))
        # Last, since what is hoisted later would land in the outer loop, and be repeated.
        if any(op.name == WHILE for op in function.walk()):
            _rewrite(function, RECORDS)


def _float_functions(module: Op) -> list[Op]:
    """A model's own quantization ranges belong to the tensors that it has now."""
    return [
        function
        for function in entry_functions(module)
        if not any(op.name == "tfl.dequantize" for op in function.walk())
    ]


def _rewrite(function: Op, rules: RuleSet[TflBuilder]) -> None:
    Rewriter(RuleSet(rules, FUSIONS, _lowering_rules()), TflBuilder).run(function.body)


def lower_constants(module: Op) -> None:
    for function in entry_functions(module):
        for op in function.body.walk():
            if op.info.constant and (value := op.result.constant) is not None:
                new = TflBuilder.preceding(op).create(tfl.CONST, (), [value.type], {"value": value})
                op.replace_with(new.results)


_SPEEDUPS: list[Pass] = [skip_unread_work, choose_faster_forms]
PASSES: list[Pass] = [
    drop_checks,
    keep_float64,
    compute_in_float32,
    lower_state,
    unpack_ragged_variants,
    track_list_lengths,
    unranked.find_ranks,
    prepare,
    share_sizes,
    make_conditions_boolean,
    lower_to_tfl,
    fuse,
    *_SPEEDUPS,
    keep_extremes,
    refresh_stale_shapes,
    guard_empty_tensors,
    quantize_marked_ops,
    own_lstm_states,
    isolate_regions,
    copy_resized_outputs,
    protect_shared_tensors,
    lower_constants,
]


def passes(
    *,
    allow_flex: bool = False,
    allow_custom_ops: bool = False,
    allow_float32: bool = False,
    for_integers: bool = False,
    speedups: bool = True,
    keeps_loops: bool = False,
) -> list[Pass]:
    """A variant takes the place of its pass in `PASSES`, so the order that was checked holds.

    The speed-ups suit float kernels. On integers, each op that they add would round again.
    """
    left_out = _SPEEDUPS if for_integers or not speedups else []
    unneeded = [] if allow_custom_ops else [unranked.find_ranks]
    variants: dict[Pass, Pass] = {lower_to_tfl: lower_to_tfl_or_flex} if allow_flex else {}
    if allow_custom_ops:
        variants[lower_to_tfl] = with_options(lower_to_tfl_or_custom, allow_flex=allow_flex)
    variants |= {keep_float64: narrow_float64} if allow_float32 else {}
    variants |= {prepare: prepare_keeping_loops} if for_integers or keeps_loops else {}
    variants |= {keep_extremes: keep_tested_extremes} if left_out else {}
    return [variants.get(run, run) for run in PASSES if run not in (*left_out, *unneeded)]


ALL_PASSES = [
    *PASSES,
    lower_to_tfl_or_custom,
    *passes(allow_flex=True, allow_float32=True, for_integers=True),
]
ORDER = [
    Before(drop_checks, prepare, "an assertion's operands would look like second uses"),
    Before(
        prepare, lower_to_tfl, "lowering expects channels last, and formulas are matched on tf ops"
    ),
    Before(unranked.find_ranks, prepare, "decompositions need ranks"),
    Before(share_sizes, lower_to_tfl, "its sweep merges the sizes that are now alike"),
    Before(fuse, guard_empty_tensors, "a slice would part a layer from its bias"),
    Before(fuse, skip_unread_work, "the reshapes around a dense layer would hide its rows"),
    Before(skip_unread_work, choose_faster_forms, "it cannot see through an op that is in pieces"),
    Before(choose_faster_forms, guard_empty_tensors, "it makes convolutions"),
    Before(choose_faster_forms, keep_extremes, "a guard would part ops that can fuse"),
    Before(keep_extremes, isolate_regions, "it follows values into regions as tf ops have them"),
    Before(keep_extremes, guard_empty_tensors, "it makes reductions"),
    Before(lower_to_tfl, fuse, "fusions match tfl ops"),
    Before(keep_float64, compute_in_float32, "it would narrow complex128 unasked"),
    Before(compute_in_float32, prepare, "formulas are matched on float32"),
    Before(fuse, quantize_marked_ops, "a bias or an activation cannot join an integer op"),
    Before(compute_in_float32, lower_state, "initial values must have their variables' types"),
    Before(unpack_ragged_variants, track_list_lengths, "it makes lists that are concatenated"),
    Before(track_list_lengths, prepare, "lowering a list pads its elements, and forgets lengths"),
    Before(fuse, isolate_regions, "a value passed into a region hides what made it"),
    Before(choose_faster_forms, refresh_stale_shapes, "a rewrite would remove its detour"),
    Before(fuse, own_lstm_states, "equal ops merge, and two states would become one tensor"),
    Before(fuse, copy_resized_outputs, "a copy is an idle reshape, which would be removed"),
    Before(copy_resized_outputs, protect_shared_tensors, "it must see every reshape"),
    Before(fuse, lower_constants, "fusions compute new weights by folding tf ops"),
]

check_order(PASSES, ORDER)
