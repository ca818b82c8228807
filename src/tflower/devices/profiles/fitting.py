"""Replaces the ops that a profile objects to with ones that it takes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Literal

from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, Rule, TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.fallbacks.dtypes import OTHER_TYPES
from tflower.backends.tflite.fallbacks.ranks import FEWER_AXES
from tflower.devices.profiles.indices import narrow_indices
from tflower.devices.profiles.profile import Objection, Profile, objection_of
from tflower.devices.profiles.through_tf_ops import both_branches, by_meaning, decomposed, unrolled
from tflower.devices.rewrites import REWRITES, picked, reads_special_tensor
from tflower.devices.rewrites.lookups import Chains, looked_up
from tflower.devices.rewrites.parts import IMAGE_AXES
from tflower.devices.rewrites.table import KEEPS_EXTREMES, LAST
from tflower.dialects import tfl
from tflower.frontends.tflite.raising.rules import MALFORMED
from tflower.ir.attributes import attribute_key
from tflower.ir.core import Block, Op, Unknown, Value, erase_dead
from tflower.ir.diagnostics import Error
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet, Skip
from tflower.ir.symbols import RETURN, functions, is_public, referenced_symbols
from tflower.ops.core.builder import infer_and_fold
from tflower.ops.core.registry import DECOMPOSITIONS, SIMPLIFICATIONS

Stage = Literal["final", "before quantization", "after quantization"]
_Path = tuple[tuple[str, Rule], ...]
"""The rewrites that led to an op, each with the op that it was applied to."""

_DEEPEST_REWRITE = 5
_NEED_PREPARING = {"tf.FloorDiv", "tf.Rsqrt", "tf.StridedSlice"}
_RESHAPE = "tfl.reshape"
_VIEWS = (_RESHAPE, "tfl.expand_dims", "tfl.squeeze")


def fit_function(function: Op, profiles: Sequence[Profile], stage: Stage = "final") -> int:
    """Replaces each op that does not fit, if ops that all do can stand for it. Returns how many.

    Only what tflower has just quantized may come to round differently.
    """
    is_early, is_late = stage == "before quantization", stage == "after quantization"
    objections = [(is_early and x.before_quantization) or x.objection for x in profiles]
    fitter = Fitter(objections, not is_late, any(x.looks_up for x in profiles))
    count = sum(
        x.after_quantization(function) for x in profiles if is_late and x.after_quantization
    )
    count += narrow_indices(function, fitter.accepts)
    if count:
        _sweep(function)
    ops = function.body.walk()
    count += sum(fitter.fit(op) for op in ops if op.block and not fitter.accepts(op))
    # An op in a loop may fit once the counter that it reads is a constant.
    for loop in (op for op in reversed(ops) if op.name == "tfl.while" and op.block):
        count += not all(map(fitter.accepts, loop.walk()[1:])) and fitter.apply(loop, unrolled)
    if count:
        merge_reshapes(fitter.reshapes)
        _sweep(function)
    return count


def remove_uncalled(module: Op, called: set[str]) -> None:
    """The functions that only rewritten ops named. A file's own spare subgraphs stay."""
    while spare := called - set(referenced_symbols(module)):
        for function in functions(module):
            if function.attrs["sym_name"] in spare and not is_public(function):
                function.erase()
        called -= spare


def _sweep(function: Op) -> None:
    erase_dead(op for op in function.body.walk() if op.name != tfl.TENSOR)


def _will_merge(op: Op, replaced: Op, trial: Block) -> bool:
    """A view of too many axes at the edge of a rewrite meets that of the next op, if any does."""
    if op.name != _RESHAPE or replaced.name == _RESHAPE:
        return False
    x, is_last = op.operands[0], op.result in trial.terminator.operands
    is_last &= all(user.name != RETURN for y in replaced.results for user in y.users)
    return (x in replaced.operands and x.op is not None and x.rank > IMAGE_AXES) or (
        is_last and op.result.rank > IMAGE_AXES
    )


def merge_reshapes(added: Sequence[Op]) -> None:
    """The model's own are left alone, unless they meet an added one."""
    following = (user for op in added if op.block for user in op.result.users)
    for op in dict.fromkeys([*added, *following]):
        if op.name != _RESHAPE or not op.block or not op.operands[0].producer(*_VIEWS):
            continue
        if not (op.result.is_static and _only_reshapes(op)):
            continue
        while (before := op.operands[0].producer(*_VIEWS)) and _only_reshapes(before):
            op.set_operand(0, before.operands[0])
        is_passed_on = any(user.info.terminator for user in op.result.users)
        if op.operands[0].type == op.result.type and not is_passed_on:
            op.replace_with(op.operands[:1])


def _only_reshapes(op: Op) -> bool:
    return op.operands[0].tensor_type.element == op.result.tensor_type.element


def _as_table(tf: TflBuilder, op: Op) -> Outcome:
    start = Chains().start_for(op) if len(op.results) == 1 else None
    scheme = start and quantization_of(start)
    if not (start and scheme and scheme.bits == 8 and quantization_of(op.result)):
        return NO_MATCH
    return looked_up(tf, op.result, start)


class Fitter:
    def __init__(self, objections: Sequence[Objection], is_exact: bool, looks_up: bool) -> None:
        self._objections, self._looks_up = objections, looks_up
        self._hopeless: set[Hashable] = set()
        self.reshapes: list[Op] = []
        """Those that rewrites have added."""
        # The other preparations would recognize the very formula that was just spelled out.
        early = PREPARATIONS.without(PREPARATIONS.roots - _NEED_PREPARING)
        self._lowerings: RuleSet[TflBuilder] = RuleSet(
            SIMPLIFICATIONS, early, FEWER_AXES, LOWERINGS, DECOMPOSITIONS, OTHER_TYPES
        )
        self._rules = picked(REWRITES, is_exact=is_exact)
        self._rules.on("tfl.while")(unrolled)
        self._rules.on("tfl.if")(both_branches)
        self._rules.on(tfl.COMPOSITE)(decomposed)

    def accepts(self, op: Op) -> bool:
        return not any(objection_of(objection, op) for objection in self._objections)

    def fit(self, op: Op) -> bool:
        """The search is long where it fails, so it is not made again for an op just like this."""
        tensors = ((x.type, x.constant and x.constant.key) for x in (*op.operands, *op.results))
        kind = (
            op if op.regions else (op.name, *tensors, attribute_key(tfl.without_records(op.attrs)))
        )
        if kind not in self._hopeless and self._replace(op, ()):
            return True
        self._hopeless.add(kind)
        return False

    def _replace(self, op: Op, used: _Path) -> bool:
        if reads_special_tensor(op) or KEEPS_EXTREMES in op.attrs or len(used) >= _DEEPEST_REWRITE:
            return False
        priority = self._rules.priority
        # A costlier rewrite after a cheaper one that did not help is better made without that.
        floor = max(
            (p for name, x in used if name == op.name and (p := priority(x)) < 0), default=LAST
        )
        ways = (x for x in self._ways(op) if (op.name, x) not in used and priority(x) >= floor)
        return any(self.apply(op, rule, used) for rule in ways)

    def apply(self, op: Op, rule: Rule, used: _Path = ()) -> bool:
        """Tries it in a block of its own, and keeps that if all of it can be made to fit."""
        assert op.block is not None
        trial, path = self._built(op, rule), (*used, (op.name, rule))
        fits = trial.last is not None and all(
            self.accepts(x) or _will_merge(x, op, trial) or self._replace(x, path)
            for x in list(trial)
        )
        if fits:
            *new, end = trial
            for each in new:
                op.block.insert(each.detach(), op)
            op.replace_with(end.operands)
            self.reshapes += [each for each in new if each.name == _RESHAPE]
        for each in reversed(list(trial)):
            each.erase()
        return fits

    def _ways(self, op: Op) -> list[Rule]:
        """The cheapest first."""
        rules = self._rules.rules_for(op.name)
        own = [rule for rule in rules if self._rules.priority(rule) >= 0]
        return [*own, *[_as_table] * self._looks_up, by_meaning, *rules[len(own) :]]

    def _built(self, op: Op, rule: Rule) -> Block:
        """Builtins that compute the op's results and yield them, or else an empty block."""
        block = Block()
        tf = TflBuilder(block, None, op.location)
        try:
            outcome = rule(tf, op)
        except (Unknown, Error, *MALFORMED) as obstacle:
            outcome = Skip(str(obstacle))
        if isinstance(outcome, Skip):
            for created in reversed(tf.created):
                created.erase()
            return block
        end = tf.create("tfl.yield", [outcome] if isinstance(outcome, Value) else outcome)
        Rewriter(self._lowerings, TflBuilder, refine=infer_and_fold).run(block)
        for new, old in zip(end.operands, op.results, strict=True):
            if new.op and new.op.block is block and not new.op.info.constant:
                new.type = new.tensor_type.refined(old.tensor_type)
        return block
