"""Reductions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflower.ir import types
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.core.shapes import replaced
from tflower.ops.math.reduction import highest, lowest
from tflower.ops.stablehlo.broadcasts import core_of, filled_out
from tflower.ops.stablehlo.families.binary import combine
from tflower.ops.stablehlo.families.padding import padded
from tflower.ops.stablehlo.families.slicing import strided
from tflower.ops.stablehlo.rules import Imported, Importer, ints, rule

# By combiner: the tf op for numbers, the one for booleans, and the result for no elements.
_REDUCTIONS: dict[str | None, tuple[str, str, Callable[[Any], Any]]] = {
    "add": ("Sum", "Any", lambda _: 0),
    "and": ("", "All", lambda _: True),
    "maximum": ("Max", "Any", lowest),
    "minimum": ("Min", "All", highest),
    "multiply": ("Prod", "All", lambda _: 1),
    "or": ("", "Any", lambda _: False),
}
_CHOOSING = {f"stablehlo.{name}" for name in ("compare", "select", "and", "or", "not", "return")}


def plain_combiner(body: Block, index: int = 0) -> str | None:
    """The name of the one op that gives a result from its own two arguments, if there is one."""
    results = body.terminator.operands
    op, pair = results[index].op, body.arguments[index :: len(results)]
    if op is None or op.block is not body:
        return None
    name = op.name.removeprefix("stablehlo.")
    return (
        name if op.operands == pair or (op.operands == pair[::-1] and name in _REDUCTIONS) else None
    )


def is_identity(combiner: str | None, start: Value) -> bool:
    if combiner not in _REDUCTIONS:
        return False
    return bool(start.filled_with() == _REDUCTIONS[combiner][2](start.dtype.numpy))


def reduction_name(combiner: str | None, x: Value) -> str:
    of_numbers, of_booleans, _ = _REDUCTIONS.get(combiner, ("", "", None))
    return of_booleans if x.dtype is types.i1 else of_numbers


@rule("reduce", broadcasts=True)
def reduce(tf: Importer, op: Op, *operands: Value) -> Imported:
    count, axes = len(op.results), ints(op, "dimensions")
    dtypes = [result.dtype for result in op.results] * 2
    whole = [tf.cast(filled_out(x), dtype) for x, dtype in zip(operands, dtypes, strict=True)]
    inputs, starts = whole[:count], whole[count:]
    combiners = [plain_combiner(op.body, index) or "" for index in range(count)]
    if all(map(reduction_name, combiners, inputs)):
        results = []
        for combiner, x, start in zip(combiners, inputs, starts, strict=True):
            if axes and all(x.shape[axis] == 1 for axis in axes):
                y = tf.Squeeze(x, squeeze_dims=axes)
            else:
                [y] = tf.call(reduction_name(combiner, x), x, axes)
            results.append(y if is_identity(combiner, start) else combine(tf, combiner, y, start))
        return results
    if count == 2 and len(axes) == 1 and _counts_along(op.operands[1], operands[1], axes[0]):
        for name in ("Max", "Min"):
            if _finds_first(tf, op.body, name, *starts):
                x = tf.cast(inputs[0], types.i32) if dtypes[0] is types.i1 else inputs[0]
                [place] = tf.call(f"Arg{name}", x, axes[0], output_type=types.i32)
                return [tf.cast(tf.call(name, x, axes)[0], dtypes[0]), tf.cast(place, dtypes[1])]
    for axis in axes:
        inputs = _by_halves(tf, op.body, inputs, starts, axis)
    inputs = [tf.Squeeze(x, squeeze_dims=axes) if axes else x for x in inputs]
    return tf.apply(op.body, [*starts, *inputs])


def _counts_along(stated: Value, x: Value, axis: int) -> bool:
    """Whether each element is its own place on that axis. x is `stated` as imported."""
    if iota := stated.producer("stablehlo.iota", "stablehlo.dynamic_iota"):
        return bool(iota.attrs["iota_dimension"] == axis)
    length, after = x.shape[axis], x.rank - 1 - axis
    while spread := x.producer("tf.BroadcastTo"):
        x = spread.operands[0]
    if x.rank <= after or x.shape[-1 - after] != length:
        return False
    if x.constant is not None:
        rows = np.moveaxis(x.array(), -1 - after, -1)
        return bool((rows == np.arange(rows.shape[-1])).all())
    if sum(size != 1 for size in x.shape) > 1:
        return False
    while same := x.producer("tf.Cast", *RESHAPES):
        x = same.operands[0]
    steps = x.producer("tf.Range")
    return bool(steps and [y.filled_with() for y in steps.operands[::2]] == [0, 1])


def _finds_first(tf: Importer, body: Block, name: str, start: Value, first: Value) -> bool:
    """Whether a body keeps the better of two elements and its place, and of equals the earlier.

    One that only compares and chooses sees nothing but order, so a few pairs tell all that it does.
    """
    dtype, is_max = start.dtype.numpy, name == "Max"
    worst = lowest(dtype) if is_max else highest(dtype)
    if start.filled_with() != worst or first.filled_with() not in (0, highest(first.dtype.numpy)):
        return False
    if any(
        op.name not in _CHOOSING or any(x.parent_block is not body for x in op.operands)
        for op in body
    ):
        return False
    pairs = np.array(list(itertools.product([0, 1], [0, 1], [0, 1])))
    a, b, place = pairs.T
    given = [a, place, b, 1 - place]
    constants = [tf.const(x, like.dtype) for x, like in zip(given, body.arguments, strict=True)]
    value, index = (core_of(x).array() for x in tf.apply(body, constants))
    takes_a = np.where(a == b, place == 0, (a > b) == is_max)
    return bool(
        (value == np.where(takes_a, a, b)).all()
        and (index == np.where(takes_a, place, 1 - place)).all()
    )


def _by_halves(
    tf: Importer, body: Block, inputs: list[Value], starts: Sequence[Value], axis: int
) -> list[Value]:
    """Combines neighbours until the axis has one element."""

    def every_other(x: Value, first: int) -> Value:
        begin, steps = replaced([0] * x.rank, axis, first), replaced([1] * x.rank, axis, 2)
        return strided(tf, x, begin, tf.sizes(x), steps)

    if not isinstance(size := inputs[0].shape[axis], int):
        raise Unknown("it combines an unknown number of elements, and is no plain reduction")
    while size != 1:
        spare = size % 2 if size else 2
        margins = replaced([(0, 0)] * inputs[0].rank, axis, (0, spare))
        even = [padded(tf, x, start, margins) for x, start in zip(inputs, starts, strict=True)]
        inputs = tf.apply(body, [every_other(x, first) for first in (0, 1) for x in even])
        size = (size + spare) // 2
    return inputs
