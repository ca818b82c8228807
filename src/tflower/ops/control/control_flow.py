"""Conditionals and loops: how they run, and the form with regions that the compiler works on."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.ir import types
from tflower.ir.attributes import UNIT, FuncAttr, SymbolRef
from tflower.ir.core import Block, Op, Region, Value, captured_values
from tflower.ir.dims import ANY
from tflower.ir.types import Array, TensorType, Type
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.registry import Scope, evaluation, nested_kernel, shape_rule, simplification
from tflower.ops.core.shapes import scalar_shape

FUNCTIONAL = ("tf.If", "tf.While", "tf.Case")
_LONGEST_CHAIN = 16
"""A Case with more branches is halved, since each link of a chain nests one region deeper."""
MOST_ITERATIONS = 1_000_000
"""Past this, a loop is taken never to end."""

Runner = Callable[[Iterable[Any]], list[Any]]
RegionBody = Callable[..., Sequence[Value]]
"""From a builder inside the region, and the region's arguments, to what it yields."""


def _is_true(condition: Array) -> bool:
    """A scalar is true if it is not zero or empty; anything else, if it has elements."""
    return bool(condition.size if condition.ndim else condition.item())


def _symbol(function: SymbolRef | FuncAttr) -> SymbolRef:
    return function.symbol if isinstance(function, FuncAttr) else function


def functions_of(op: Op) -> list[SymbolRef]:
    """The branches of an If or a Case, or a While's condition and body."""
    names = ("cond", "body") if "cond" in op.attrs else ("then_branch", "else_branch")
    return list(map(_symbol, op.attrs.get("branches") or [op.attrs[name] for name in names]))


def branch_index(op: Op, selector: Array, count: int) -> int:
    """An index out of range chooses the last branch."""
    index = selector.item() if "Case" in op.name else int(not _is_true(selector))
    return index if 0 <= index < count else count - 1


def chosen_function(op: Op, selector: Array) -> SymbolRef:
    """The branch that an If or a Case takes."""
    branches = functions_of(op)
    return branches[branch_index(op, selector, len(branches))]


def _runners(op: Op, scope: Scope) -> list[Runner]:
    if not op.regions:
        return [scope.function_runner(op, function.name) for function in functions_of(op)]
    return [scope.runner(region.blocks[0], captured_values(op)) for region in op.regions]


@nested_kernel(
    IF, "tf.If", "tf.StatelessIf", "tf._If", "tf.XlaIf", "tf.CaseRegion", "tf.Case",
    "tf.StatelessCase",
)  # fmt: skip
def choose_branch(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    branches = _runners(op, scope)

    def run(selector: Array, *arguments: Any) -> list[Any]:
        scope.decide(op, selector)
        return branches[branch_index(op, selector, len(branches))](arguments)

    return run


@nested_kernel(WHILE, "tf.While", "tf.StatelessWhile", "tf._While", "tf.XlaWhile")
def iterate(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    (condition, body), count = _runners(op, scope), len(op.operands)

    def run(*arguments: Any) -> list[Any]:
        state, captured = list(arguments[:count]), arguments[count:]
        for _ in range(MOST_ITERATIONS):
            scope.decide(op, goes_on := condition([*state, *captured])[0])
            if not _is_true(goes_on):
                return state
            # The body gets the only references, so that it can write to a record in place.
            state = body(itertools.chain((state.pop(0) for _ in range(count)), captured))
        raise ValueError(f"the loop did not end in {MOST_ITERATIONS:,} iterations")

    return run


@nested_kernel("tf.For")
def count_through(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    body = scope.function_runner(op, _symbol(op.attrs["body"]).name)

    def run(start: Array, limit: Array, delta: Array, *initial: Any) -> list[Any]:
        state = list(initial)
        for index in range(start.item(), limit.item(), delta.item()):
            state = body([np.array(index, np.int32), *state])
        return state

    return run


def region(tf: TfBuilder, argument_types: Sequence[Type], body: RegionBody) -> Region:
    block = Block(argument_types)
    inner = type(tf)(block, None, tf.location)
    inner.create(YIELD, body(inner, *block.arguments))
    return Region(block)


def _unranked(values: Sequence[Value]) -> list[TensorType]:
    return [value.tensor_type.with_shape(None) for value in values]


def build_if(tf: TfBuilder, condition: Value, then: RegionBody, otherwise: RegionBody) -> Op:
    regions = [region(tf, (), then), region(tf, (), otherwise)]
    result_types = _unranked(regions[0].blocks[0].terminator.operands)
    return tf.create(IF, [condition], result_types, {"is_stateless": False}, regions)


def build_case(tf: TfBuilder, index: Value, branches: Sequence[RegionBody], first: int = 0) -> Op:
    """As a chain of conditionals. An index out of range chooses the last branch."""
    if len(branches) > _LONGEST_CHAIN:
        half = len(branches) // 2
        return build_if(
            tf,
            tf.LogicalAnd(tf.GreaterEqual(index, first), tf.Less(index, first + half)),
            lambda inner: build_case(inner, index, branches[:half], first).results,
            lambda inner: build_case(inner, index, branches[half:], first + half).results,
        )

    def rest(inner: TfBuilder) -> Sequence[Value]:
        if len(branches) > 2:
            return build_case(inner, index, branches[1:], first + 1).results
        return branches[-1](inner)

    return build_if(tf, tf.Equal(index, first), branches[0], rest)


def build_while(
    tf: TfBuilder, initial: Sequence[Value], condition: RegionBody, body: RegionBody
) -> Op:
    carried = _unranked(initial)
    regions = [region(tf, carried, condition), region(tf, carried, body)]
    # Despite its name, `shape_invariant` is what allows a carried shape to change.
    attrs = {"is_stateless": False, "shape_invariant": UNIT}
    return tf.create(WHILE, initial, carried, attrs, regions)


def to_regions(op: Op) -> Op:
    """Replaces an If, While or Case with the op whose regions call its functions."""
    tf, result_types = TfBuilder.preceding(op), _unranked(op.results)

    def call(
        function: SymbolRef, results: Sequence[Type], inner: TfBuilder, *arguments: Value
    ) -> list[Value]:
        passed = arguments if op.name == "tf.While" else op.operands[1:]
        return inner.create("tf.LegacyCall", passed, results, {"f": function}).results

    calls = [partial(call, function, result_types) for function in functions_of(op)]
    if op.name == "tf.While":
        condition = partial(call, functions_of(op)[0], [TensorType(None, types.i1)])
        new = build_while(tf, op.operands, condition, calls[1])
    else:
        new = (
            build_if(tf, op.operands[0], *calls)
            if op.name == "tf.If"
            else build_case(tf, op.operands[0], calls)
        )
    op.replace_with(new.results)
    return new


def common_type(a: TensorType, b: TensorType) -> TensorType:
    """What holds for a value that may be of either type."""
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return a.with_shape(None)
    return a.with_shape(x if x == y else ANY for x, y in zip(a.shape, b.shape, strict=True))


def all_inputs(op: Op) -> Sequence[Value]:
    """The operands, and what the op's regions use from outside."""
    return [*op.operands, *captured_values(op)] if op.regions else op.operands


def yielded(op: Op) -> list[list[Value]]:
    """By region."""
    return [inner.blocks[0].terminator.operands for inner in op.regions]


@shape_rule(IF)
def if_types(condition: Value, *, op: Op) -> list[TensorType]:
    return [common_type(a.tensor_type, b.tensor_type) for a, b in zip(*yielded(op), strict=True)]


def as_boolean(tf: TfBuilder, condition: Value) -> Value:
    if condition.rank:
        return tf.Greater(tf.Size(condition), 0)
    return tf.cast(condition, types.i1)


@simplification(IF)
def take_known_branch(tf: TfBuilder, op: Op) -> Outcome:
    return tf.inline(op.regions[not _is_true(op.operands[0].array())].blocks[0])


@simplification(IF)
def drop_idle_results(tf: TfBuilder, op: Op) -> Outcome:
    """Those that nothing uses, and those that are the same outer value in every branch."""
    return with_results(tf, op, [i for i in varying_results(op) if op.results[i].uses])


def varying_results(op: Op) -> list[int]:
    return [i for i, values in enumerate(zip(*yielded(op), strict=True)) if len(set(values)) > 1]


def with_results(tf: TfBuilder, op: Op, kept: Sequence[int]) -> Outcome:
    """Branches that give only these results. Each of the rest is unused, or does not vary."""
    if len(kept) == len(op.results):
        return NO_MATCH
    branches = [list(values) for values in yielded(op)]
    for inner, values in zip(op.regions, branches, strict=True):
        inner.blocks[0].terminator.set_operands(values[index] for index in kept)
    new = tf.create(
        op.name, op.operands, [op.results[i].type for i in kept], op.attrs, op.take_regions()
    )
    replacements = dict(zip(kept, new.results, strict=True))
    return [
        replacements.get(x.index, branches[0][x.index] if x.uses else op.operands[0])
        for x in op.results
    ]


shape_rule("tf.ToBool")(scalar_shape)


evaluation("tf.ToBool")(_is_true)


@simplification("tf.ToBool")
def to_bool_as_comparison(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return NO_MATCH if x.dtype is types.string and not x.rank else as_boolean(tf, x)
