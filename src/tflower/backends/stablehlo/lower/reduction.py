"""Reductions, running totals and the largest elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import most
from tflower.backends.stablehlo.lower.windows import Margins, reduce_windows
from tflower.dialects.op_defs import attribute
from tflower.dialects.stablehlo_syntax import enum
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ir.types import TensorType
from tflower.ops.core.shapes import replaced
from tflower.ops.math.reduction import highest, lowest, reduced_axes

# By op: how two elements combine, and the result for none.
_REDUCTIONS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "tf.All": ("and", lambda _: True),
    "tf.Any": ("or", lambda _: False),
    "tf.Max": ("maximum", lowest),
    "tf.Min": ("minimum", highest),
    "tf.Prod": ("multiply", lambda _: 1),
    "tf.Sum": ("add", lambda _: 0),
}


@lowering(*_REDUCTIONS, sizes=[1])
def lower_reduction(tf: HloBuilder, op: Op) -> Outcome:
    x, (combine, identity) = op.operands[0], _REDUCTIONS[op.name]
    axes, sizes = reduced_axes(op.operands[1].array(), x.rank), tf.extents(x)
    reduced = tf.reduced(combine, x, tf.const(identity(x.dtype.numpy), x.dtype), axes)
    if attribute(op, "keep_dims"):
        return tf.reshaped(reduced, [1 if axis in axes else n for axis, n in enumerate(sizes)])
    return reduced


@lowering("tf.Mean", sizes=[1])
def lower_mean(tf: HloBuilder, op: Op) -> Outcome:
    x, axes = op.operands
    count = math.prod(tf.extent(x, axis) for axis in reduced_axes(axes.array(), x.rank))
    wide = types.i64 if x.dtype.is_integer else x.dtype
    divisor = tf.packed([most(count, int(wide is types.i64))], TensorType((), types.i64))
    total = tf.Sum(tf.cast(x, wide), axes, **op.pick("keep_dims"))
    return tf.cast(tf.Div(total, tf.cast(divisor, wide)), x.dtype)


@lowering("tf.ArgMax", "tf.ArgMin", sizes=[1])
def lower_arg_extreme(tf: HloBuilder, op: Op) -> Outcome:
    x, axis, is_max = op.operands[0], op.operands[1].item(), op.name == "tf.ArgMax"
    x, axis = tf.cast(x, types.i8) if x.dtype is types.i1 else x, axis % x.rank

    def better(tf: HloBuilder, a: Value, place_a: Value, b: Value, place_b: Value) -> list[Value]:
        """Of equals, the earlier. NaN beats any number."""
        a_wins, b_wins = (
            tf.LogicalOr((tf.Greater if is_max else tf.Less)(one, other), tf.NotEqual(one, one))
            for one, other in ((a, b), (b, a))
        )
        takes_a = tf.SelectV2(tf.Equal(a_wins, b_wins), tf.Less(place_a, place_b), a_wins)
        return [tf.SelectV2(takes_a, a, b), tf.SelectV2(takes_a, place_a, place_b)]

    worst = tf.const((lowest if is_max else highest)(x.dtype.numpy), x.dtype)
    _, places = tf.hlo_results(
        "reduce",
        *(x, tf.iota(tf.extents(x), axis, types.i32), worst, tf.const(2**31 - 1)),
        like=[TensorType(replaced(x.shape, axis), dtype) for dtype in (x.dtype, types.i32)],
        regions=[tf.combiner([x.dtype, types.i32] * 2, better)],
        dimensions=[axis],
    )
    return tf.converted(places, op.result.dtype)


@lowering("tf.Cumsum")
def lower_running_sum(tf: HloBuilder, op: Op) -> Outcome:
    x, axis = op.operands[0], op.operands[1].item() % op.operands[0].rank
    length, zero = x.shape[axis], tf.const(0, x.dtype)
    is_exclusive, is_reversed = attribute(op, "exclusive"), attribute(op, "reverse")
    if not isinstance(length, int):
        # A window's size is an attribute, so each element is summed under a mask.
        places = tf.Reshape(tf.Range(0, tf.size(x, axis), 1), [-1] + [1] * (x.rank - 1 - axis))
        lead = tf.Sub(tf.ExpandDims(places, 1), places)
        is_counted = tf.GreaterEqual(tf.Neg(lead) if is_reversed else lead, int(is_exclusive))
        return tf.Sum(tf.SelectV2(is_counted, tf.ExpandDims(x, axis), 0), axis + 1)
    if not length:
        return x

    def on_axis(margin: tuple[int, int]) -> Margins:
        margin = margin[::-1] if is_reversed else margin
        return [margin if other == axis else (0, 0) for other in range(x.rank)]

    sizes = replaced([1] * x.rank, axis, length)
    sums = reduce_windows(tf, "add", x, zero, sizes, on_axis((length - 1, 0)))
    return tf.padded(sums, on_axis((1, -1)), zero) if is_exclusive else sums


@lowering("tf.TopKV2", sizes=[1])
def lower_top_k(tf: HloBuilder, op: Op) -> Outcome:
    x, k = op.operands
    order = {"compare_type": enum("comparison_type", "TOTALORDER")} if x.dtype.is_float else {}
    if order:
        x = tf.SelectV2(tf.Equal(x, 0), 0, x)  # The total order would put 0 before -0.
    places = tf.iota(tf.extents(x), x.rank - 1, types.i32)
    is_before = tf.combiner(
        [x.dtype, x.dtype, types.i32, types.i32],
        lambda inner, a, b, *_: [inner.compare("GT", a, b, **order)],
    )
    ranked = tf.hlo_results(
        "sort",
        x,
        places,
        like=[x, places],
        regions=[is_before],
        dimension=x.rank - 1,
        is_stable=True,
    )
    values, places = (tf.part(y, -1, 0, tf.entries(k)[0]) for y in ranked)
    return [values, tf.converted(places, op.results[1].dtype)]
