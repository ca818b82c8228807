"""Loops for decompositions. What they carry keeps its shape, as StableHLO requires."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tflower.dialects.tf import WHILE
from tflower.ir.core import Value
from tflower.ops.control.control_flow import RegionBody, region
from tflower.ops.core.builder import Size, TfBuilder, simplest


def shaped_like(tf: TfBuilder, x: Value, like: Value) -> Value:
    """The two have one shape on every run. This makes their types say so."""
    return x if x.has_rank and x.shape == like.shape else tf.Reshape(x, tf.sizes(like))


def repeat(
    tf: TfBuilder,
    count: Size,
    state: Sequence[Value],
    step: RegionBody,
    *,
    unrolled: int = 0,
    goes_on: Callable[..., Value] | None = None,
) -> list[Value]:
    """`step` takes a builder, the step's number and the state.

    A fixed count of up to `unrolled` makes no loop. `goes_on`, from a builder and the state, may
    end the loop early.
    """
    count = count if isinstance(count, int) else simplest(count)
    if isinstance(count, int) and count <= unrolled:
        for number in range(count):
            state = step(tf, tf.const(number), *state)
        return list(state)

    def condition(tf: TfBuilder, number: Value, *state: Value) -> list[Value]:
        has_steps = tf.Less(number, count)
        return [tf.LogicalAnd(has_steps, goes_on(tf, *state)) if goes_on else has_steps]

    def body(tf: TfBuilder, number: Value, *state: Value) -> list[Value]:
        pairs = zip(step(tf, number, *state), state, strict=True)
        return [tf.AddV2(number, 1), *(shaped_like(tf, new, old) for new, old in pairs)]

    initial = [tf.const(0), *state]
    carried = [x.type for x in initial]
    regions = [region(tf, carried, condition), region(tf, carried, body)]
    return tf.create(WHILE, initial, carried, {"is_stateless": True}, regions).results[1:]


def any_of(tf: TfBuilder, flags: Value) -> Value:
    return tf.Any(tf.Reshape(flags, [tf.product(tf.sizes(flags))]), 0)
