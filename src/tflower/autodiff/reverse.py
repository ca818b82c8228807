"""The backward sweep: from the cotangents of results to those of what they were computed from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tflower.autodiff.activity import is_differentiable, varying
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.diagnostics import error
from tflower.ir.rewrite import Skip
from tflower.ops.builder import TfBuilder
from tflower.ops.cotangents import zeros_like
from tflower.ops.registry import (
    DECOMPOSITIONS,
    DIFFERENTIABLE_FORMS,
    GRADIENTS,
    TAKES_MISSING_COTANGENTS,
    bind,
)


def backpropagate(
    tf: TfBuilder, seeds: Iterable[tuple[Value, Value]], sources: Sequence[Value]
) -> list[Value | None]:
    """Adds the ops that compute each source's cotangent. None is for one that gets nothing."""
    sweep = Sweep(tf, varying(sources))
    for value, cotangent in seeds:
        sweep.add(value, cotangent)
    sweep.run(list(tf.block))
    return [sweep.total(source) for source in sources]


class Sweep:
    def __init__(self, tf: TfBuilder, active: set[Value]) -> None:
        self.tf, self.active = tf, active
        self._parts: dict[Value, list[Value]] = {}

    def add(self, value: Value, cotangent: Value | None) -> None:
        if cotangent is not None and value in self.active:
            if cotangent.op is not None and cotangent.constant is None:
                cotangent.type = value.tensor_type.refined(cotangent.tensor_type)
            self._parts.setdefault(value, []).append(cotangent)

    def total(self, value: Value) -> Value | None:
        parts = self._parts.get(value, [])
        return self.tf.AddN(parts) if len(parts) > 1 else next(iter(parts), None)

    def run(self, ops: Sequence[Op]) -> None:
        for op in reversed(ops):
            if any(result in self._parts for result in op.results):
                self.tf.location = op.location
                self._pull(op, [self.total(result) for result in op.results])

    def _pull(self, op: Op, cotangents: list[Value | None]) -> None:
        reason = ""
        if op.name in GRADIENTS:
            try:
                return self._by_rule(op, cotangents)
            except Unknown as unknown:
                reason = str(unknown)
        for form in (*DIFFERENTIABLE_FORMS.rules_for(op.name), *DECOMPOSITIONS.rules_for(op.name)):
            tf = TfBuilder(self.tf.block, self.tf.before, op.location)
            try:
                outcome = form(tf, op)
            except Unknown as unknown:
                outcome = Skip(str(unknown))
            if isinstance(outcome, Skip):
                reason = reason or outcome.reason
                continue
            self.active |= varying(x for x in op.operands if x in self.active)
            values = [outcome] if isinstance(outcome, Value) else outcome
            for value, cotangent in zip(values, cotangents, strict=True):
                self.add(value, cotangent)
            return self.run([made for made in tf.created if made.block is tf.block])
        message = f"{op.name} has no gradient" + (f" here: {reason}" if reason else "")
        raise error("no-gradient", message, op.location, op=op.name)

    def _by_rule(self, op: Op, cotangents: list[Value | None]) -> None:
        if op.name not in TAKES_MISSING_COTANGENTS:
            cotangents = [
                zeros_like(self.tf, y) if dy is None and is_differentiable(y) else dy
                for y, dy in zip(op.results, cotangents, strict=True)
            ]
        outcome = bind(GRADIENTS[op.name], op)(self.tf, op, *cotangents)
        if isinstance(outcome, Skip):
            raise Unknown(outcome.reason)
        given = [outcome] if isinstance(outcome, Value) else outcome
        pairs = [(x, dx) for x, dx in zip(op.operands, given, strict=False) if x in self.active]
        for x, dx in [(x, dx() if callable(dx) else dx) for x, dx in pairs]:
            self.add(x, dx)
