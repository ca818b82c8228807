"""Slices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Dim, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.cotangents import placed_in
from tflower.ops.core.registry import (
    Computed,
    Gradients,
    evaluation,
    gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import sizes_in, with_rank

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


class Selector(NamedTuple):
    """What a strided slice does to one axis of its input, or the new axis that it adds."""

    kind: str
    """`range`, `index` or `new`."""
    entry: int = -1
    """Its position in the begin, end and strides operands; -1 for an axis that is taken whole."""
    from_start: bool = True
    to_end: bool = True


def selectors(op: Op, rank: int, count: int) -> list[Selector]:
    """Decodes the masks for `count` entries, and spells the ellipsis out."""
    masks = [attribute(op, name) for name in MASKS]
    found: list[Selector] = []
    ellipsis = None
    for entry in range(count):
        from_start, to_end, is_ellipsis, is_new, is_index = (
            bool(mask >> entry & 1) for mask in masks
        )
        if is_ellipsis:
            if ellipsis is not None:
                raise ValueError("a slice has two ellipses")
            ellipsis = len(found)
        else:
            found.append(
                Selector(
                    "new" if is_new else "index" if is_index else "range", entry, from_start, to_end
                )
            )
    if (skipped := rank - sum(selector.kind != "new" for selector in found)) < 0:
        raise ValueError("there are more indices than axes")
    position = len(found) if ellipsis is None else ellipsis
    return [*found[:position], *[Selector("range")] * skipped, *found[position:]]


def python_index(
    selector: Selector, begin: Sequence[Any], end: Sequence[Any], strides: Sequence[Any]
) -> Any:
    kind, entry, from_start, to_end = selector
    if kind != "range":
        return None if kind == "new" else begin[entry]
    if entry < 0:
        return slice(None, None, 1)
    return slice(
        None if from_start else begin[entry], None if to_end else end[entry], strides[entry]
    )


def _length(size: Dim, part: slice) -> Dim:
    if all(isinstance(x, int | None) for x in (size, part.start, part.stop, part.step)):
        return len(range(size)[part])  # type: ignore[arg-type]
    is_whole = part.stop is None or (part.stop == size and part.step == 1)
    if (
        isinstance(part.step, int)
        and is_whole
        and (part.start is None or (part.start == 0 and part.step > 0))
    ):
        return (size + abs(part.step) - 1) // abs(part.step)
    return ANY


@shape_rule("tf.StridedSlice")
def strided_slice_shape(x: Value, *bounds: Value, op: Op) -> Shape:
    begin, end, strides = map(sizes_in, bounds)
    sizes, shape = iter(x.shape), []
    for selector in selectors(op, x.rank, len(begin)):
        index = python_index(selector, begin, end, strides)
        size = 1 if index is None else next(sizes)
        if selector.kind != "index":
            shape.append(1 if index is None else _length(size, index))
        elif isinstance(size, int) and isinstance(index, int) and not -size <= index < size:
            raise ValueError(f"index {index} is out of range for size {size}")
    return tuple(shape)


@evaluation("tf.StridedSlice", symbolic=True)
def strided_slice(x: Array, *bounds: Array, op: Op) -> Computed:
    return x[numpy_index(op, x.ndim, *bounds)]


def numpy_index(op: Op, rank: int, *bounds: Array) -> tuple[Any, ...]:
    begin, end, strides = (bound.tolist() for bound in bounds)
    chosen = selectors(op, rank, len(begin))
    if any(s.kind == "index" and strides[s.entry] == 0 for s in chosen):
        raise ValueError("a stride is zero")
    return *(python_index(s, begin, end, strides) for s in chosen), ...


@simplification("tf.StridedSlice")
def slice_of_everything(tf: TfBuilder, op: Op) -> Outcome:
    """One that only adds or drops axes of size 1 is a reshape."""
    x, *bounds = op.operands
    begin, end, strides = map(sizes_in, bounds)
    sizes = iter(x.shape)
    for selector in selectors(op, x.rank, len(begin)):
        if (index := python_index(selector, begin, end, strides)) is not None:
            size = next(sizes)
            is_kept = (
                size == 1
                if selector.kind == "index"
                else index.step == 1 and _length(size, index) == size
            )
            if not is_kept:
                return NO_MATCH
    return tf.reshape(x, op.result.shape)


@shape_rule("tf.Slice")
def slice_shape(x: Value, begin: Value, size: Value) -> Shape:
    lengths = sizes_in(size)
    axes = zip(with_rank(x, len(lengths)), sizes_in(begin), lengths, strict=True)
    return tuple(whole - start if length == -1 else length for whole, start, length in axes)


@evaluation("tf.Slice", symbolic=True)
def plain_slice(x: Array, begin: Array, size: Array) -> Array:
    parts: list[Any] = []
    for whole, start, length in zip(x.shape, begin.tolist(), size.tolist(), strict=True):
        stop = whole if length == -1 else start + length
        if not 0 <= start <= stop <= whole:
            raise ValueError(f"{start}:{stop} is out of range for size {whole}")
        parts.append(slice(start, stop))
    return np.asarray(x[tuple(parts)])


@gradient("tf.StridedSlice")
def strided_slice_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    x, *bounds = op.operands
    return tf.StridedSliceGrad(
        tf.Shape(x, out_type=bounds[0].dtype), *bounds, dy, **op.pick(*MASKS)
    )


@gradient("tf.Slice")
def slice_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    x, begin = op.operands[0], tf.cast(op.operands[1], types.i32)
    return placed_in(tf, dy, tf.Shape(x), [tf.GatherV2(begin, axis, 0) for axis in range(x.rank)])
