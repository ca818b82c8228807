"""What a profile is, and the two things done with one: fitting a module to it, and checking."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, Rule, TflBuilder
from tflower.backends.tflite.builtins import Builtin, builtin_named
from tflower.backends.tflite.fallbacks import FALLBACKS
from tflower.devices.profiles.through_tf_ops import by_meaning, unrolled
from tflower.devices.rewrites import REWRITES, picked, reads_special_tensor
from tflower.dialects import tfl
from tflower.frontends.tflite.raising.rules import MALFORMED
from tflower.ir import types
from tflower.ir.core import Block, Op, Unknown, Value, erase_dead
from tflower.ir.diagnostics import Error, problem
from tflower.ir.rewrite import Rewriter, RuleSet, Skip
from tflower.ops.core.builder import infer_and_fold
from tflower.ops.core.registry import DECOMPOSITIONS, SIMPLIFICATIONS

Objection: TypeAlias = Callable[[Op, Builtin], str | None]
"""Why the runtime cannot take an op, if it cannot."""

_DEEPEST_REWRITE = 4
_NEED_PREPARING = {"tf.FloorDiv", "tf.Rsqrt", "tf.StridedSlice"}


@dataclass(frozen=True)
class Profile:
    name: str
    objection: Objection
    hint: str
    before_quantization: Objection | None = None
    """What to rewrite for, where that is not `objection`."""
    needs_fixed_batch: bool = False
    needs_fixed_sizes: bool = False


def data_operands(op: Op) -> list[Value]:
    return [x for x in tfl.true_operands(op) if x.type is not types.none]


def objection_of(objection: Objection, op: Op) -> str | None:
    if (builtin := builtin_named(op.name)) is None:
        return "it is not a builtin" if op.name.startswith("tf.") and not op.info.constant else None
    try:
        return objection(op, builtin)
    except Unknown as unknown:
        return f"{builtin.code} cannot be checked: {unknown}"
    except MALFORMED:
        return f"the operands or options of {builtin.code} make no sense"


def require_fit(module: Op, profiles: Sequence[Profile]) -> None:
    """Raises one Error for every op that a profile objects to."""
    emulates = any(map(_reads_bits_of_float64, module.walk()))
    first = "accept float32 for float64 with --allow-float32, or " * emulates
    faults = [
        problem("does-not-fit", why, op.location, hint=first + profile.hint, op=op.name)
        for op in module.walk()
        for profile in profiles
        if (why := objection_of(profile.objection, op))
    ]
    if faults:
        raise Error(*faults)


def _reads_bits_of_float64(op: Op) -> bool:
    return op.name == "tfl.bitcast" and types.f64 in (op.operands[0].dtype, op.result.dtype)


def fit_function(function: Op, profiles: Sequence[Profile]) -> int:
    """Replaces each op that does not fit, if ops that all do can stand for it. Returns how many."""
    fitter = _Fitter([profile.before_quantization or profile.objection for profile in profiles])
    ops = function.body.walk()
    count = sum(fitter.replace(op) for op in ops if op.block and not fitter.accepts(op))
    if count:
        erase_dead(op for op in ops if op.name != tfl.TENSOR)
    return count


class _Fitter:
    def __init__(self, objections: Sequence[Objection]) -> None:
        self._objections = objections
        # The other preparations would recognize the very formula that was just spelled out.
        early = PREPARATIONS.without(PREPARATIONS.roots - _NEED_PREPARING)
        self._lowerings: RuleSet[TflBuilder] = RuleSet(
            SIMPLIFICATIONS, early, LOWERINGS, DECOMPOSITIONS, FALLBACKS
        )
        self._rules = picked(REWRITES)
        self._rules.on("tfl.while")(unrolled)

    def accepts(self, op: Op) -> bool:
        return not any(objection_of(objection, op) for objection in self._objections)

    def replace(self, op: Op, used: tuple[tuple[str, Rule], ...] = ()) -> bool:
        """Each way is tried in a block of its own. `used` are the ways that led to this op."""
        assert op.block is not None
        if reads_special_tensor(op):
            return False
        for rule in (*self._rules.rules_for(op.name), by_meaning):
            if (op.name, rule) in used or len(used) >= _DEEPEST_REWRITE:
                continue
            trial, path = self._built(op, rule), (*used, (op.name, rule))
            fits = trial.last and all(self.accepts(x) or self.replace(x, path) for x in list(trial))
            if fits:
                *new, end = trial
                for each in new:
                    op.block.insert(each.detach(), op)
                op.replace_with(end.operands)
            for each in reversed(list(trial)):
                each.erase()
            if fits:
                return True
        return False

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
