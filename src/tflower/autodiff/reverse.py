"""The backward sweep: from the cotangents of results to those of what they were computed from."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from tflower.autodiff import custom
from tflower.autodiff.activity import BRANCHES, active_values, is_differentiable
from tflower.autodiff.prepare import simplify_block
from tflower.autodiff.replay import replay
from tflower.autodiff.tapes import Tapes
from tflower.dialects.gradient_marks import CARRIER
from tflower.dialects.tf import WHILE, YIELD
from tflower.ir.attributes import UNIT
from tflower.ir.core import Block, Op, Region, Unknown, Value, captured_values
from tflower.ir.diagnostics import Diagnostic, Error, problem
from tflower.ir.locations import CallSiteLoc, Location, NameLoc, node_name
from tflower.ir.rewrite import Skip
from tflower.ops.control.control_flow import region
from tflower.ops.control.loops import blocks
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.cotangents import zeros_like
from tflower.ops.core.registry import (
    DECOMPOSITIONS,
    DIFFERENTIABLE_FORMS,
    GRADIENTS,
    TAKES_MISSING_COTANGENTS,
    bind,
)
from tflower.ops.core.size_sources import SizeSources
from tflower.passes.signatures import add_result, add_yielded

_Parts = Sequence[tuple[Value, Value | None]]


_Pairs = list[tuple[Value, Value]]
"""Values, each with a part of its cotangent."""


def backpropagate(
    tf: TfBuilder, seeds: Iterable[tuple[Value, Value]], sources: Sequence[Value]
) -> list[Value | None]:
    """Adds the ops that compute each source's cotangent. None is for one that gets nothing.

    `seeds` are outputs with their cotangents. Raises one Error for all the ops with no gradient.
    """
    seeds = list(seeds)
    sweep = Sweep(tf, active_values(sources, (value for value, _ in seeds)), [])
    for value, cotangent in seeds:
        sweep.add(value, cotangent)
    sweep.run(list(tf.block))
    if sweep.problems:
        raise Error(*reversed(sweep.problems))
    return [sweep.total(source) for source in sources]


class Sweep:
    """Over one block. In reverse order, every use of a value is passed before the value is."""

    def __init__(self, tf: TfBuilder, active: set[Value], problems: list[Diagnostic]) -> None:
        self.tf, self.active, self.problems = tf, active, problems
        self._parts: dict[Value, list[Value]] = {}
        self._rows: dict[Value, list[tuple[Value, Value]]] = {}

    def nested(self, tf: TfBuilder, sums: Collection[Value] = ()) -> Sweep:
        """For a region. The cotangents of `sums` are running totals, which take single rows."""
        inner = Sweep(tf, self.active, self.problems)
        inner._rows = {value: [] for value in sums}
        return inner

    def add(self, value: Value, cotangent: Value | None) -> None:
        if cotangent is not None and value in self.active and is_differentiable(value):
            self._parts.setdefault(value, []).append(cotangent)

    def total(self, value: Value) -> Value | None:
        if value not in self._parts:
            return None
        tf, parts = self.tf, [self._typed_as(part, value) for part in self._parts[value]]
        total = tf.AddN(parts) if len(parts) > 1 else parts[0]
        for index, row in self._rows.get(value, ()):
            new = tf.ExpandDims(tf.AddV2(tf.GatherV2(total, index, 0), row), 0)
            total = tf.XlaDynamicUpdateSlice(total, new, [index, *[0] * (value.rank - 1)])
        return total

    def _typed_as(self, cotangent: Value, value: Value) -> Value:
        """A copy, since what holds in one branch may not hold for the original."""
        type = cotangent.tensor_type.refined(value.tensor_type)
        if type == cotangent.type:
            return cotangent
        return self.tf.create("tf.Identity", [cotangent], [type]).result

    def run(self, ops: Sequence[Op]) -> None:
        for op in reversed(ops):
            is_source = not op.regions and self.active.isdisjoint(op.operands)
            if not is_source and any(result in self._parts for result in op.results):
                self.tf.location = _gradient_location(op)
                cotangents = [self.total(result) for result in op.results]
                try:
                    parts = self._pull(op, cotangents)
                except Unknown as unknown:
                    parts = self._go_past(op, [_no_gradient(op, str(unknown))])
                except Error as refusal:
                    parts = self._go_past(op, refusal.diagnostics)
                for value, cotangent in parts:
                    self.add(value, cotangent)

    def _pull(self, op: Op, cotangents: list[Value | None]) -> _Parts:
        """Raises Unknown, with the reason if there is one, for an op with no gradient."""
        if op.name == WHILE:
            return _pull_loop(self, op, cotangents)
        if op.name in BRANCHES:
            return _pull_branches(self, op, cotangents)
        if op.name == CARRIER:
            return custom.call_gradient(self.tf, op, cotangents)
        if self._reads_row_of_sum(op) and cotangents[0]:
            self._rows[op.operands[0]].append((op.operands[1], cotangents[0]))
            return []
        reason = ""
        if op.name in GRADIENTS:
            try:
                return self._by_rule(op, cotangents)
            except Unknown as unknown:
                reason = str(unknown)
        self._by_form(op, cotangents, reason)
        return []

    def _reads_row_of_sum(self, op: Op) -> bool:
        """As an RNN reads its input. A whole tensor of zeros for each step would be quadratic."""
        if op.name != "tf.GatherV2" or op.operands[0] not in self._rows:
            return False
        x, index, axis = op.operands
        return x.has_rank and index.has_rank and not index.rank and axis.filled_with() == 0

    def _by_rule(self, op: Op, cotangents: list[Value | None]) -> _Parts:
        if op.name not in TAKES_MISSING_COTANGENTS:
            cotangents = [
                zeros_like(self.tf, y) if dy is None and is_differentiable(y) else dy
                for y, dy in zip(op.results, cotangents, strict=True)
            ]
        outcome = bind(GRADIENTS[op.name], op)(self.tf, op, *cotangents)
        if isinstance(outcome, Skip):
            raise Unknown(outcome.reason)
        pairs = zip(op.operands, [outcome] if isinstance(outcome, Value) else outcome, strict=False)
        return [(x, dx() if callable(dx) else dx) for x, dx in pairs if x in self.active]

    def _by_form(self, op: Op, cotangents: list[Value | None], reason: str) -> None:
        """Differentiates other ops that compute the same. The forward op stays as it is."""
        for form in (*DIFFERENTIABLE_FORMS.rules_for(op.name), *DECOMPOSITIONS.rules_for(op.name)):
            tf = TfBuilder(Block(), None, op.location)
            try:
                outcome = form(tf, op)
            except Unknown as unknown:
                outcome = Skip(str(unknown))
            if not isinstance(outcome, Skip):
                tf.create(YIELD, [outcome] if isinstance(outcome, Value) else outcome)
                return self._through(tf.block, op, cotangents)
            reason = reason or outcome.reason
            for made in list(tf.block):
                made.erase()
        raise Unknown(reason)

    def _through(self, form: Block, op: Op, cotangents: list[Value | None]) -> None:
        if any(made.regions for made in form):
            simplify_block(form)
        results = list(form.terminator.operands)
        form.terminator.erase()
        ops = [self.tf.insert(made.detach()) for made in form]
        sources = [x for x in op.operands if x in self.active]
        self.active |= active_values(sources, results, set(op.operands))
        for value, cotangent in zip(results, cotangents, strict=True):
            self.add(value, cotangent)
        self.run(ops)

    def _go_past(self, op: Op, problems: list[Diagnostic]) -> _Parts:
        """With zeros, to find the other ops that have no gradient."""
        self.problems += problems
        return [(x, zeros_like(self.tf, x)) for x in op.operands if is_differentiable(x)]


def _no_gradient(op: Op, reason: str) -> Diagnostic:
    if op.name.startswith(("tf.TensorList", "tf.TensorArray")):
        reason = "its list cannot be stored as one tensor"
    message = f"{op.name} has no gradient" + (f" here: {reason}" if reason else "")
    hint = "move this step out of the model, or put it behind tf.stop_gradient"
    return problem("no-gradient", message, op.location, op=op.name, hint=hint)


def _gradient_location(op: Op) -> Location:
    name = node_name(op.location) or op.name.removeprefix("tf.")
    return CallSiteLoc(NameLoc(f"gradients/{name}"), op.location)


def _active_captures(sweep: Sweep, op: Op) -> list[Value]:
    return [x for x in captured_values(op) if x in sweep.active and is_differentiable(x)]


def _pull_branches(sweep: Sweep, op: Op, cotangents: Sequence[Value | None]) -> _Pairs:
    captured, sizes, regions = _active_captures(sweep, op), SizeSources.before(op), []
    for forward in (branch.blocks[0] for branch in op.regions):
        tf = TfBuilder(Block(), None, op.location)
        inner = sweep.nested(tf)
        for value, cotangent in zip(forward.terminator.operands, cotangents, strict=False):
            inner.add(value, cotangent)
        inner.run(list(forward))
        tf.create(YIELD, [sizes.tie(tf, inner.total(x) or zeros_like(tf, x), x) for x in captured])
        replay(forward, tf.block, sizes, partial(_export, op, sizes))
        regions.append(Region(tf.block))
    result_types = [x.type for x in captured]
    backward = sweep.tf.create(op.name, op.operands, result_types, {"is_stateless": False}, regions)
    return list(zip(captured, backward.results, strict=True))


def _export(op: Op, sizes: SizeSources, tf: TfBuilder, value: Value) -> Value:
    """Adds a result for a value of one branch. The others give zeros, which nothing reads."""
    for block in (branch.blocks[0] for branch in op.regions):
        is_own = block is value.parent_block
        add_yielded(
            block, value if is_own else sizes.blank(TfBuilder.preceding(block.terminator), value)
        )
    return add_result(op, value.type if sizes.cover(value) else value.tensor_type.with_shape(None))


def _pull_loop(sweep: Sweep, loop: Op, cotangents: Sequence[Value | None]) -> _Pairs:
    """The new loop carries a counter, the state's cotangents, and sums for the captured values."""
    tf, forward, sizes = sweep.tf, blocks(loop)[1], SizeSources.before(loop)
    carried = [
        x.index
        for x in forward.arguments
        if is_differentiable(x) and not sweep.active.isdisjoint((x, loop.results[x.index]))
    ]
    captured, is_steady = _active_captures(sweep, loop), all(map(sizes.cover, forward.arguments))
    starts = [*(forward.arguments[index] for index in carried), *captured]
    ends = [*(forward.terminator.operands[index] for index in carried), *captured]
    initial = [tf.const(0)]
    for index in carried:
        result = loop.results[index]
        initial.append(sizes.tie(tf, cotangents[index] or zeros_like(tf, result), result))
    initial += [zeros_like(tf, x) for x in captured]

    body = Block([initial[0].type, *(x.type.erased for x in starts)])
    inside, (done, *given) = TfBuilder(body, None, loop.location), body.arguments
    inner = sweep.nested(inside, sums=captured)
    for value, cotangent in zip(ends, given, strict=True):
        inner.add(value, cotangent)
    inner.run(list(forward))
    inside.location = loop.location
    totals = [sizes.tie(inside, inner.total(x) or zeros_like(inside, x), x) for x in starts]
    inside.create(YIELD, [inside.AddV2(done, 1), *totals])

    tapes = Tapes(loop, sizes)
    # XLA cannot use a shape that comes from a tape, but it refuses an unsteady loop anyway.
    replay(forward, body, sizes, partial(_recall, tapes, done), saves_shapes=not is_steady)
    carried_types = [x.type.erased for x in body.arguments]
    regions = [region(tf, carried_types, partial(_goes_on, tapes)), Region(body)]
    attrs = {"is_stateless": False, "shape_invariant": UNIT}
    _, *results = tf.create(WHILE, initial, carried_types, attrs, regions).results
    receivers = [*(loop.operands[index] for index in carried), *captured]
    return list(zip(receivers, results, strict=True))


def _recall(tapes: Tapes, done: Value, tf: TfBuilder, value: Value) -> Value:
    return tapes.recall(tf, value, tf.Sub(tf.Sub(tapes.count, done), 1))


def _goes_on(tapes: Tapes, tf: TfBuilder, done: Value, *rest: Value) -> list[Value]:
    """The capacity is no less than the count. It is there for a second derivative's tapes."""
    goes_on = tf.Less(done, tapes.count)
    return [tf.LogicalAnd(goes_on, tf.Less(done, tapes.capacity)) if tapes.capacity else goes_on]
