"""From simplified tf ops to stablehlo ops."""

from __future__ import annotations

from tflower.dialects.stablehlo import CONSTANT
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import Before, Pass, check_order
from tflower.ir.rewrite import Outcome, Rewriter, RuleSet, Skip
from tflower.ir.symbols import entry_functions, update_type
from tflower.ir.types import ScalarType, TensorType
from tflower.ops.registry import DECOMPOSITIONS, SIMPLIFICATIONS
from tflower.passes.drop_checks import drop_checks
from tflower.passes.lower_lists import LIST_RULES
from tflower.passes.merge_batch_norms import merge_batch_norms
from tflower.passes.search_tables import search_tables
from tflower.passes.simplify import rewrite_signatures, simplifier, simplify_with
from tflower.passes.track_list_lengths import track_list_lengths
from tflower.stablehlo import call_module as _call_module  # noqa: F401
from tflower.stablehlo import lower as _lowerings  # noqa: F401
from tflower.stablehlo import precision as _precision  # noqa: F401
from tflower.stablehlo.attention import loop_over_attention_heads
from tflower.stablehlo.builder import LOWERINGS, PREPARATIONS, HloBuilder
from tflower.stablehlo.lists import concatenate_even_lists
from tflower.stablehlo.size_arithmetic import PACK_EXPANSION, SIZE_RULES
from tflower.stablehlo.state import lift_state, require_steady_state
from tflower.stablehlo.tuning import TUNINGS, unroll_dynamic_loops
from tflower.stablehlo.unsupported import is_beyond_xla, unsupported

_MOST_SPELLED_OUT = 100


def _decompose(tf: HloBuilder, op: Op) -> Outcome:
    """An op that XLA can never run stays whole: for the interpreter, or for the error message."""
    outcome: Outcome = Skip("")
    for rule in () if is_beyond_xla(op) else DECOMPOSITIONS.rules_for(op.name):
        if not isinstance(outcome := rule(tf, op), Skip):
            break
    return outcome


def tf_rules() -> RuleSet[HloBuilder]:
    rules: RuleSet[HloBuilder] = RuleSet(SIMPLIFICATIONS, LIST_RULES, PREPARATIONS)
    rules.on(*DECOMPOSITIONS.roots - LOWERINGS.roots)(_decompose)
    return rules


def prepare(module: Op) -> None:
    """Stores lists as tensors, and decomposes the ops that have no lowering."""
    simplify_with(module, tf_rules(), HloBuilder)


def _lowering_pass(tuning: str | None) -> Pass:
    def lower_to_stablehlo(module: Op) -> None:
        tuned = [TUNINGS[tuning]] if tuning in TUNINGS else []
        rewriter = simplifier(RuleSet(tf_rules(), SIZE_RULES, *tuned, LOWERINGS), HloBuilder)
        rewrite_signatures(module, rewriter)
        if faults := unsupported(module, rewriter.reasons):
            raise Error(*faults)
        rewrite_signatures(module, Rewriter(PACK_EXPANSION, HloBuilder, merge_duplicates=True))

    return lower_to_stablehlo


def lower_constants(module: Op) -> None:
    """Also gives TensorFlow's quantized tensors the integer types that store them."""
    for function in entry_functions(module):
        for op in function.walk():
            blocks = (block for region in op.regions for block in region.blocks)
            for value in (*op.results, *(x for block in blocks for x in block.arguments)):
                if isinstance(value.type, TensorType) and value.dtype.name.startswith("!"):
                    value.type = TensorType(value.shape, ScalarType.of(value.dtype.numpy))
            if op.info.constant and (constant := op.result.constant) is not None:
                _lower_constant(op, constant)
        update_type(function)


def _lower_constant(op: Op, constant: Constant) -> None:
    """Versions of MLIR differ on the hex form of booleans, so many are stored as bytes."""
    tf, type = HloBuilder.preceding(op), op.result.tensor_type
    if type.dtype is types.i1 and constant.size > _MOST_SPELLED_OUT:
        constant = Constant.of(constant.array().view("int8"))
    elif constant.type is not type:
        constant = Constant(type, constant.array)
    stored = tf.create(CONSTANT, (), [constant.type], {"value": constant}).result
    op.replace_with([tf.converted(stored, type.dtype)])


STATE: list[Pass] = [search_tables, lift_state]
PREPARATION: list[Pass] = [
    drop_checks,
    concatenate_even_lists,
    track_list_lengths,
    merge_batch_norms,
    prepare,
]
_TUNING_PASSES: dict[str | None, list[Pass]] = {
    "cpu": [loop_over_attention_heads],
    "iree": [unroll_dynamic_loops],
}


def lowering(tuning: str | None) -> list[Pass]:
    """`tuning` is a compiler or a platform. One that has no rules gets the canonical forms."""
    return [*_TUNING_PASSES.get(tuning, ()), _lowering_pass(tuning), lower_constants]


def passes(tuning: str | None = None) -> list[Pass]:
    return [*STATE, *PREPARATION, *lowering(tuning), require_steady_state]


ORDER = [
    Before(drop_checks, merge_batch_norms, "an assertion's operands would look like second uses"),
    Before(lift_state, prepare, "a list or a loop must see the values of variables"),
    Before(concatenate_even_lists, track_list_lengths, "it would make each length data"),
    Before(track_list_lengths, prepare, "lowering a list pads its elements, and forgets lengths"),
    Before(prepare, lower_constants, "new weights are computed by folding tf ops"),
]

check_order(passes(), ORDER)
