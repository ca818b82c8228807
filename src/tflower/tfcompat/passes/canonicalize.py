"""`-canonicalize`: the simplifications of `convert` that suit a graph meant for TensorFlow.

Unlike `convert`, it keeps the types that the IR states, the ops that only mark or forward a value,
and each op's placement.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tflower.analysis.callees import partitioned_call_attrs
from tflower.dialects import tfl
from tflower.dialects.tf import IF, WHILE
from tflower.dialects.tf_device import CLUSTER, LAUNCH
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet, Skip
from tflower.ir.symbols import FUNCTION
from tflower.ir.types import QuantizedType, TensorType, none
from tflower.ops.control.control_flow import (
    branch_index,
    chosen_function,
    varying_results,
    with_results,
)
from tflower.ops.control.loops import blocks, invariants, without_carried
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.inference import MALFORMED, fold, infer
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.passes.casts import cast_to, dialect_of
from tflower.passes.control_flow.forms import CASE, passes_on_other_values, placement_attrs
from tflower.tfcompat.passes.canonical_forms import CANONICAL_FORMS
from tflower.tfcompat.passes.executor.canonicalize import canonicalize_executor
from tflower.tfcompat.passes.hoist_constants import hoist_constants

_Rule = Callable[[TfBuilder, Op], Outcome]

# The other simplifications trade an op for those that a back end has, or drop what TensorFlow's
# runtime would act on.
_SIMPLIFIED = (
    "Add", "AddV2", "Assert", "BatchToSpace", "Bitcast", "BroadcastTo", "Cast", "Concat",
    "ConcatV2", "Conj", "Empty", "Gather", "LogicalNot", "LogicalOr",
    "Mul", "Neg", "Pack", "Pow", "RealDiv", "Reshape", "Sub", "Sum", "Tile", "ToBool",
    "Transpose", "Unpack",
)  # fmt: skip
_MAY_BE_IDLE = (
    "add", "cast", "div", "maximum", "minimum", "mul", "pad", "padv2", "slice", "strided_slice",
    "sub",
)  # fmt: skip
_OF_SHAPES = ("tf.Rank", "tf.Shape", "tf.Size", "tfl.rank", "tfl.shape")
_MOST_READ_BYTES, _FREE_BYTES = 128 << 20, 8 << 10
# Where one of these runs, or that it runs at all, is the point of it.
_NEVER_FOLDED = ("tf.Identity", "tf.Xla", "tf.Stateless", "tf.FakeParam", "tf.DeviceIndex")


@named_pass("canonicalize")
def canonicalize(
    module: Op, *, max_iterations: int = 10, top_down: bool = True, test_convergence: bool = False
) -> None:
    """Fold constants, simplify, remove dead ops, and gather constants at each function's start.

    The sweep is always top down; the option is there for existing command lines.
    With `test_convergence`, it is an error if the last of `max_iterations` sweeps changes anything.
    """
    for function in module.walk():
        if function.name == FUNCTION:
            is_settled = canonicalize_function(function, max_iterations)
            if test_convergence and not is_settled:
                message = f"canonicalization did not converge in {max_iterations} sweeps"
                raise error("no-convergence", message, function.location)


def canonicalize_function(function: Op, max_iterations: int = 10) -> bool:
    """Returns whether nothing was left to do."""
    rewriter = Rewriter(_RULES, TfBuilder, refine=_preserving(_fold))
    for _ in range(max(max_iterations, 1)):
        before = set(function.walk())
        hoist_constants(function)
        for block in function.regions[0].blocks:
            rewriter.run(block)
        if is_settled := not canonicalize_executor(function) and set(function.walk()) == before:
            break
    hoist_constants(function)
    for op in function.walk():
        for result in op.results:
            result.partial = None
    return is_settled


def _fold_builtin(tf: TfBuilder, op: Op) -> Outcome:
    """Quantized values are left to the kernels, which round in their own ways."""
    is_known = op.name in _OF_SHAPES or all(x.constant or x.type is none for x in op.operands)
    if not (is_known and op.operands and op.info.pure) or op.name == "tfl.dequantize":
        return NO_MATCH
    if any(map(_is_quantized, (*op.operands, *op.results))):
        return NO_MATCH
    from tflower.tfcompat.passes.tflite.meaning import raised_results

    constants = [x.constant for x in raised_results(op, op.operands) or ()]
    pairs = zip(constants, op.results, strict=False)
    if not constants or not all(x and y.tensor_type.admits(x.shape) for x, y in pairs):
        return NO_MATCH
    return [_constant_as(tf, x, y) for x, y in zip(constants, op.results, strict=True) if x]


def _drop_idle_builtin(tf: TfBuilder, op: Op) -> Outcome:
    varying = [x for x in op.operands if x.constant is None]
    if [x.type.erased for x in varying] != [op.result.type.erased] or _is_quantized(op.result):
        return NO_MATCH
    from tflower.tfcompat.passes.tflite.meaning import passes_on

    return varying if passes_on(op) else NO_MATCH


def _constant_as(tf: TfBuilder, constant: Constant, old: Value) -> Value:
    """Only tfl's own constant may have a vaguer type than its value."""
    name = "arith.constant" if constant.type == old.type else tfl.CONST
    return tf.create(name, (), [old.type.erased], {"value": constant}).result


def _is_quantized(x: Value) -> bool:
    return isinstance(x.type, TensorType) and isinstance(x.type.element, QuantizedType)


def _fold(tf: TfBuilder, op: Op) -> Outcome:
    if dialect_of(op) == "tfl":
        return _fold_builtin(tf, op)
    if dialect_of(op) != "tf" or op.regions or op.name.startswith(_NEVER_FOLDED):
        return NO_MATCH
    stated = [result.type for result in op.results]
    try:
        return _fold_within_limits(tf, op)
    finally:
        for result, type in zip(op.results, stated, strict=True):
            result.type = type


def _fold_within_limits(tf: TfBuilder, op: Op) -> Outcome:
    """TensorFlow's limits, which are tighter than those of `convert`."""
    infer(op)
    if op.info.pure and op.results and all(map(_is_empty, op.results)):
        return [tf.const(Constant.splat(0, x.tensor_type)) for x in op.results]
    given = sum(x.constant.nbytes for x in op.operands if x.constant)
    is_allowed = given <= _MOST_READ_BYTES or op.name in _OF_SHAPES
    if not is_allowed or _must_fail(op) or (constants := fold(op)) is None:
        return NO_MATCH
    if sum(x.nbytes for x in constants) > max(_FREE_BYTES, 2 * given):
        return NO_MATCH
    return [tf.const(constant) for constant in constants]


def _is_empty(x: Value) -> bool:
    return x.is_static and 0 in x.shape and not x.dtype.numpy.hasobject


def _must_fail(op: Op) -> bool:
    """A constant would hide the kernel's error, which the evaluation does not look for."""
    if op.name != "tf.ConcatOffset" or not all(x.constant for x in op.operands):
        return False
    axis, *shapes = op.operands
    return len({tuple(np.delete(x.array(), axis.item())) for x in shapes}) > 1


def _preserving(rule: _Rule) -> _Rule:
    """The rule, made to keep the op's types and placement, and to pass over a malformed op."""

    def run(tf: TfBuilder, op: Op) -> Outcome:
        try:
            outcome = rule(tf, op)
        except MALFORMED:
            return NO_MATCH
        if isinstance(outcome, Skip):
            return outcome
        values: Sequence[Value] = [outcome] if isinstance(outcome, Value) else outcome
        values = [_standing_in(tf, *pair) for pair in zip(values, op.results, strict=True)]
        cast = values[0].producer("tf.Cast") if op.name == "tf.Cast" else None
        if cast is not None and cast.operands == op.operands:
            return NO_MATCH  # It is there for its type alone.
        placement = placement_attrs(op) if dialect_of(op) == "tf" else {}
        placement.pop("_output_shapes", None)
        for created in tf.created:
            if not created.info.constant:
                created.attrs = placement | created.attrs
        return values

    return run


def _standing_in(tf: TfBuilder, value: Value, old: Value) -> Value:
    """`value`, with a type that the users of `old` can take."""
    if not old.uses or value.type.erased == old.type.erased:
        return value
    is_sharper = value.tensor_type.erased == _sharpest(old.tensor_type, value.tensor_type)
    if is_sharper and all(dialect_of(user) == "tf" for user in old.users):
        return value
    if value.op in tf.created and not value.uses and value.dtype is old.dtype:
        value.type = old.type.erased
        return value
    return cast_to(tf, value, old.type)


def _sharpest(a: TensorType, b: TensorType) -> TensorType | None:
    return a.refined(b).erased if a.admits(b.shape) else None


def _take_known_region(tf: TfBuilder, op: Op) -> Outcome:
    """Its ops are moved out as they are, where `convert` would infer their types afresh."""
    block = op.regions[branch_index(op, op.operands[0].array(), len(op.regions))].blocks[0]
    for inner in list(block)[:-1]:
        tf.block.insert(inner.detach(), op)
    return block.terminator.operands


def _drop_unvarying(tf: TfBuilder, op: Op) -> Outcome:
    return with_results(tf, op, varying_results(op))


def _drop_idle_carried(tf: TfBuilder, loop: Op) -> Outcome:
    """The values that a loop does not change, and those that nothing reads."""
    if passes_on_other_values(loop):
        return NO_MATCH
    condition, body = blocks(loop)
    end, idle = condition.terminator, invariants(loop)
    for index, initial in enumerate(loop.operands):
        is_tested = any(use != (end, index + 1) for use in condition.arguments[index].uses)
        if not (is_tested or body.arguments[index].uses or loop.results[index].uses):
            idle[index] = initial
    if not idle:
        return NO_MATCH
    end.set_operands(x for i, x in enumerate(end.operands) if i - 1 not in idle)
    for index, initial in idle.items():
        for argument in (condition.arguments[index], body.arguments[index]):
            argument.replace_uses(_standing_in(tf, initial, argument))
    return without_carried(tf, loop, idle)


def _call_known_branch(tf: TfBuilder, op: Op) -> Outcome:
    name = "tf.PartitionedCall" if op.attrs.get("is_stateless") else "tf.StatefulPartitionedCall"
    attrs = partitioned_call_attrs(chosen_function(op, op.operands[0].array()).name)
    return tf.create(name, op.operands[1:], [x.type.erased for x in op.results], attrs).results


def _drop_satisfied_check(tf: TfBuilder, op: Op) -> Outcome:
    known = op.operands[0].tensor_type.erased
    is_satisfied = _sharpest(known, known.with_shape(op.attrs["shape"].shape)) == known
    return op.operands[0] if is_satisfied else NO_MATCH


def _rules() -> RuleSet[TfBuilder]:
    rules: RuleSet[TfBuilder] = RuleSet()
    for name in (*(f"tf.{name}" for name in _SIMPLIFIED), LAUNCH, CLUSTER):
        for rule in SIMPLIFICATIONS.rules_for(name):
            rules.on(name)(_preserving(rule))
    for name in CANONICAL_FORMS.roots:
        for rule in CANONICAL_FORMS.rules_for(name):
            rules.on(name)(_preserving(rule))
    for rule in (_take_known_region, _drop_unvarying):
        rules.on(IF, CASE)(_preserving(rule))
    rules.on(WHILE)(_preserving(_drop_idle_carried))
    rules.on("tf.If", "tf.Case")(_preserving(_call_known_branch))
    rules.on("tf.EnsureShape")(_preserving(_drop_satisfied_check))
    rules.on(*(f"tfl.{name}" for name in _MAY_BE_IDLE))(_preserving(_drop_idle_builtin))
    return rules


_RULES = _rules()
