"""XLA's ops that combine elements by a function: over axes, over windows, and by sorting."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tflower.dialects.stablehlo_syntax import pairs
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import Scope, decomposition, evaluation, nested_kernel, shape_rule
from tflower.ops.core.shapes import operand_shapes, same_shape, sizes_in
from tflower.ops.xla.expansion import OnArrays, as_stablehlo, on_arrays, regions_of
from tflower.ops.xla.gather import combine_at
from tflower.ops.xla.padding import dilated, margin_pairs, spread, window_count

_REDUCTIONS = ("tf.XlaReduce", "tf.XlaVariadicReduce", "tf.XlaVariadicReduceV2")
_PLAIN_SORTS = ("tf.XlaSort", "tf.XlaKeyValueSort")


@shape_rule(*_REDUCTIONS)
def reduced_shapes(*operands: Value, dimensions_to_reduce: Sequence[int]) -> list[Shape]:
    sizes = enumerate(operands[0].shape)
    return [tuple(size for i, size in sizes if i not in dimensions_to_reduce)] * len(operands)


@nested_kernel(*_REDUCTIONS)
def reduce(op: Op, scope: Scope) -> OnArrays:
    combine, axes = on_arrays(op, "reducer", scope), sorted(op.attrs["dimensions_to_reduce"])

    def as_rows(x: Array) -> Array:
        x = np.moveaxis(x, axes, range(len(axes)))
        return x.reshape(np.prod(x.shape[: len(axes)], dtype=int), *x.shape[len(axes) :])

    def run(*operands: Array) -> list[Array]:
        rows, starts = map(as_rows, operands[: len(op.results)]), operands[len(op.results) :]
        totals = [
            np.concatenate([np.broadcast_to(start, (1, *x.shape[1:])), x])
            for x, start in zip(rows, starts, strict=True)
        ]
        while even := len(totals[0]) // 2 * 2:
            joined = combine(*(x[first:even:2] for first in (0, 1) for x in totals))
            totals = [np.concatenate([y, x[even:]]) for x, y in zip(totals, joined, strict=True)]
        return [x[0, ...] for x in totals]

    return run


@decomposition(*_REDUCTIONS)
def reduce_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    axes, regions = op.attrs["dimensions_to_reduce"], regions_of(op, "reducer")
    return as_stablehlo(tf, op, "reduce", *op.operands, regions=regions, dimensions=axes)


def _taps(x: Array, window: Array, strides: Array, dilations: Array) -> Iterator[Array]:
    """For each position in the window, what every window has there."""
    if min(*window, *strides, *dilations, 1) < 1:
        raise ValueError("its window's sizes, strides and dilations must be positive")
    counts = np.maximum((x.shape - (window - 1) * dilations - 1) // strides + 1, 0)
    for tap in np.ndindex(*window):
        axes = zip(tap * dilations, counts, strides, strict=True)
        yield np.asarray(x[tuple(slice(first, first + n * step, step) for first, n, step in axes)])


@shape_rule("tf.XlaReduceWindow")
def windowed_shape(x: Value, initial: Value, window: Value, *settings: Value) -> Shape:
    strides, spacings, dilations = (value.ints() for value in settings[:3])
    lengths, spans = map(dilated, x.shape, spacings), map(dilated, sizes_in(window), dilations)
    axes = zip(lengths, margin_pairs(settings[3]), spans, strides, strict=True)
    return tuple(window_count(n + low + high, span, step) for n, (low, high), span, step in axes)


@nested_kernel("tf.XlaReduceWindow")
def reduce_windows(op: Op, scope: Scope) -> OnArrays:
    combine = on_arrays(op, "computation", scope)

    def run(x: Array, total: Array, *settings: Array) -> list[Array]:
        window, strides, spacings, dilations, padding = settings
        x = spread(x, total, padding.tolist(), spacings.tolist())
        for tap in _taps(x, window, strides, dilations):
            [total] = combine(total, tap)
        return [total]

    return run


@decomposition("tf.XlaReduceWindow")
def windows_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    regions = regions_of(op, "computation")
    return as_stablehlo(tf, op, "dynamic_reduce_window", *op.operands, regions=regions)


shape_rule("tf.XlaSelectAndScatter", "tf.XlaSort")(same_shape)


@nested_kernel("tf.XlaSelectAndScatter")
def select_and_scatter(op: Op, scope: Scope) -> OnArrays:
    keeps, combine = (on_arrays(op, key, scope) for key in ("select", "scatter"))

    def run(x: Array, window: Array, strides: Array, padding: Array, *rest: Array) -> list[Array]:
        (source, start), ones, flat = rest, np.ones_like(window), x.ravel()
        places = spread(np.arange(x.size).reshape(x.shape), -1, padding.tolist(), ones.tolist())
        best = np.full(source.shape, -1)
        for tap in _taps(places, window, strides, ones) if x.size else ():
            [stays] = keeps(flat[best], flat[tap])
            best = np.where((tap < 0) | (stays & (best >= 0)), best, tap)
        blank = np.full(x.shape, start, x.dtype)
        return [combine_at(combine, blank, best[best >= 0], source[best >= 0])]

    return run


@decomposition("tf.XlaSelectAndScatter")
def select_and_scatter_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    x, window, strides, padding, source, start = op.operands
    return as_stablehlo(
        *(tf, op, "select_and_scatter", x, source, start),
        regions=regions_of(op, "select", "scatter"),
        window_dimensions=window.ints(),
        window_strides=strides.ints(),
        padding=pairs(padding.ints()),
    )


shape_rule("tf.XlaKeyValueSort", "tf.XlaVariadicSort")(operand_shapes)


@evaluation(*_PLAIN_SORTS)
def sort(keys: Array, *values: Array) -> list[Array]:
    """-0 comes before 0, and a NaN goes to the end that its sign says."""
    ranks: Any = [keys]
    if keys.dtype.kind == "f":
        ranks = [~np.signbit(keys), keys, np.isnan(keys) * np.copysign(1, keys)]
    order = np.lexsort(ranks)
    return [np.take_along_axis(x, order, -1) for x in (keys, *values)]


@decomposition(*_PLAIN_SORTS)
def sort_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    from tflower.ops.stablehlo.stand_ins import ascending

    comparator = ascending([x.dtype for x in op.operands])
    return as_stablehlo(tf, op, "sort", *op.operands, regions=[comparator])


def _exchanges(length: int) -> Iterator[tuple[Array, Array]]:
    """The pairs of places that each round of a bitonic sort puts in order."""
    places = np.arange(length)
    for level in range(max(length - 1, 0).bit_length()):
        for mask in ((2 << level) - 1, *(1 << bit for bit in reversed(range(level)))):
            partners = places ^ mask
            is_first = (places < partners) & (partners < length)
            yield places[is_first], partners[is_first]


@nested_kernel("tf.XlaVariadicSort")
def sort_by_function(op: Op, scope: Scope) -> OnArrays:
    """Equal elements keep their order."""
    precedes = on_arrays(op, "comparator", scope)

    def run(*operands: Array) -> list[Array]:
        axis = operands[-1].item()
        rows = [np.moveaxis(x, axis, 0).copy() for x in operands[:-1]]
        order = np.indices(rows[0].shape)[0]
        for i, j in _exchanges(len(order)):
            [ahead], [behind] = (
                precedes(*(x[k] for x in rows for k in pair)) for pair in ((i, j), (j, i))
            )
            swaps = np.where(ahead == behind, order[j] < order[i], behind)
            for x in (*rows, order):
                x[i], x[j] = np.where(swaps, x[j], x[i]), np.where(swaps, x[i], x[j])
        return [np.moveaxis(x, 0, axis) for x in rows]

    return run


@decomposition("tf.XlaVariadicSort")
def sort_by_function_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    (*operands, axis), regions = op.operands, regions_of(op, "comparator")
    return as_stablehlo(tf, op, "sort", *operands, regions=regions, dimension=axis.item())
