"""Ops that read or change a tensor's shape, or permute its axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import ANY, Shape, can_be_zero, product
from tflower.ir.rewrite import NearMiss
from tflower.ir.types import Array
from tflower.ops.core.builder import NO_MATCH, Outcome, TfBuilder
from tflower.ops.core.cotangents import reshape_like, sum_like
from tflower.ops.core.registry import (
    Gradients,
    decomposition,
    evaluation,
    gradient,
    partial_evaluation,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import (
    axis_in,
    broadcast,
    inserted,
    merged,
    requested_by,
    same_shape,
    scalar_shape,
    sizes_in,
)

RESHAPES = ("tf.Reshape", "tf.Squeeze", "tf.ExpandDims")


@shape_rule("tf.Shape", "tf.ShapeN")
def shape_shape(*operands: Value) -> list[Shape]:
    return [(x.rank if x.has_rank else ANY,) for x in operands]


@evaluation("tf.Shape", "tf.ShapeN")
def shape(*operands: Array) -> list[tuple[int, ...]]:
    return [np.shape(x) for x in operands]


@partial_evaluation("tf.Shape", "tf.ShapeN")
def known_shape(*operands: object, op: Op) -> list[Shape]:
    return [x.shape for x in op.operands]


@simplification("tf.ShapeN")
def shapes_one_by_one(tf: TfBuilder, op: Op) -> Outcome:
    return [tf.Shape(x, out_type=op.results[0].dtype) for x in op.operands]


shape_rule("tf.Size", "tf.Rank")(scalar_shape)


@evaluation("tf.Size", "tf.Rank")
def size_or_rank(x: Array, *, op: Op) -> int:
    return x.size if op.name == "tf.Size" else x.ndim


@partial_evaluation("tf.Size", "tf.Rank")
def known_size_or_rank(x: object, *, op: Op) -> Any:
    return product(op.operands[0].shape) if op.name == "tf.Size" else op.operands[0].rank


@decomposition("tf.Size")
def size_as_product(tf: TfBuilder, op: Op) -> Outcome:
    return tf.Prod(tf.Shape(op.operands[0], out_type=op.result.dtype), 0)


@shape_rule("tf.Reshape")
def reshape_shape(x: Value, target: Value) -> Shape:
    sizes = sizes_in(target)
    if sizes.count(-1) > 1:
        raise ValueError("more than one size is -1")
    gaps = [axis for axis, size in enumerate(sizes) if size == -1 or size is ANY]
    count = product(x.shape) if x.has_rank else ANY
    rest = product(size for axis, size in enumerate(sizes) if axis not in gaps)
    if not gaps:
        merged(count, rest, "element counts")
    elif isinstance(count, int) and isinstance(rest, int) and rest and count % rest:
        raise ValueError(f"{count} elements do not divide by {rest}")
    elif count == 0 and rest == 0 and -1 in sizes:
        # TensorFlow then works out the -1 from the sizes that are not zero.
        count, rest = (
            product(size for size in x.shape if size != 0),
            product(s for s in sizes if s not in (0, -1)),
        )
    missing = count // rest if len(gaps) == 1 and rest != 0 else ANY
    if (
        not gaps
        and isinstance(count, int)
        and len(unknown := [i for i, s in enumerate(sizes) if not isinstance(s, int)]) == 1
    ):
        gaps, rest = unknown, product(size for size in sizes if isinstance(size, int))
        missing = count // rest if rest else ANY
    return tuple(missing if axis in gaps else size for axis, size in enumerate(sizes))


@evaluation("tf.Reshape", symbolic=True)
def reshape(x: Array, target: Array) -> Array:
    sizes = target.reshape(-1).tolist()
    if 0 in sizes and -1 in sizes:
        sizes[sizes.index(-1)] = product(filter(None, x.shape)) // product(
            size for size in sizes if size > 0
        )
    return x.reshape(sizes)


@shape_rule("tf.Squeeze")
def squeeze_shape(x: Value, *, squeeze_dims: Sequence[int]) -> Shape:
    if not squeeze_dims:
        return tuple(size for size in x.static_shape if size != 1)
    axes = {axis_in(axis, x.rank) for axis in squeeze_dims}
    for axis in axes:
        merged(x.shape[axis], 1)
    return tuple(size for axis, size in enumerate(x.shape) if axis not in axes)


@evaluation("tf.Squeeze", symbolic=True)
def squeeze(x: Array, *, squeeze_dims: Sequence[int]) -> Array:
    return x.squeeze(tuple({axis_in(axis, x.ndim) for axis in squeeze_dims}) or None)


@shape_rule("tf.ExpandDims")
def expand_dims_shape(x: Value, axis: Value) -> Shape:
    if axis.constant is None:
        return (ANY,) * (x.rank + 1)
    return inserted(x.shape, axis_in(axis.item(), x.rank + 1), 1)


@evaluation("tf.ExpandDims", symbolic=True)
def expand_dims(x: Array, axis: Array) -> Array:
    return np.expand_dims(x, axis.item())


@simplification(*RESHAPES)
def one_constant_reshape(tf: TfBuilder, op: Op) -> Outcome:
    """Any run of reshapes is one, whose target needs no arithmetic if it can use -1."""
    x = source = op.operands[0]
    while inner := source.producer(*RESHAPES):
        source = inner.operands[0]
    for candidate in (source, x):
        if candidate.has_rank and candidate.shape == op.result.shape:
            return candidate
    if op.name == "tf.Reshape" and op.operands[1].constant is not None and source is x:
        return NO_MATCH
    try:
        return tf.reshape(source, op.result.shape)
    except Unknown:
        if op.name != "tf.Reshape" or source is x:
            return NO_MATCH
    target = op.operands[1]
    if x.has_rank and source.has_rank and target.partial is not None:
        sizes = sizes_in(target)
        # Beside a size of zero, -1 stands for the product of the operand's other sizes.
        merged_away = [size for size in sizes if size in x.shape and size not in source.shape]
        if -1 in sizes and any(map(can_be_zero, merged_away)):
            return NearMiss("the first reshape decides what -1 means for an empty tensor")
    return tf.Reshape(source, target)


@shape_rule("tf.Transpose")
def transpose_shape(x: Value, permutation: Value) -> Shape:
    if permutation.constant is None or not x.has_rank:
        return (ANY,) * len(sizes_in(permutation))
    axes = [axis_in(axis, x.rank) for axis in permutation.ints()]
    if sorted(axes) != list(range(x.rank)):
        raise ValueError("the axes are not a permutation")
    return tuple(x.shape[axis] for axis in axes)


@evaluation("tf.Transpose", symbolic=True)
def transpose(x: Array, permutation: Array) -> Array:
    return x.transpose(permutation.tolist())


@simplification("tf.Transpose")
def merge_transposes(tf: TfBuilder, op: Op) -> Outcome:
    x, axes = op.operands[0], [axis % op.result.rank for axis in op.operands[1].ints()]
    if inner := x.producer("tf.Transpose"):
        earlier = inner.operands[1].ints()
        return tf.Transpose(inner.operands[0], [earlier[axis] for axis in axes])
    moved = [axis for axis in axes if x.shape[axis] != 1]
    return tf.reshape(x, op.result.shape) if moved == sorted(moved) else NO_MATCH


shape_rule("tf.BroadcastTo")(requested_by(1))


@evaluation("tf.BroadcastTo", symbolic=True)
def broadcast_to(x: Array, target: Array) -> Array:
    return np.broadcast_to(x, target.tolist())


@simplification("tf.BroadcastTo", "tf.Slice")
def drop_if_shape_stays(tf: TfBuilder, op: Op) -> Outcome:
    return op.operands[0] if op.operands[0].shape == op.result.shape else NO_MATCH


@shape_rule("tf.BroadcastArgs")
def broadcast_args_shape(a: Value, b: Value) -> Shape:
    return (max(a.size_of(0), b.size_of(0)),)


@evaluation("tf.BroadcastArgs", symbolic=True)
def broadcast_args(a: Array, b: Array) -> Shape:
    return broadcast(tuple(a.tolist()), tuple(b.tolist()))


shape_rule("tf.InvertPermutation")(same_shape)


evaluation("tf.InvertPermutation")(np.argsort)


@decomposition("tf.InvertPermutation")
def invert_by_scattering(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    count = tf.size(x, 0)
    return tf.cast(
        tf.ScatterNd(tf.ExpandDims(x, 1), tf.Range(0, count, 1), tf.Shape(x, out_type=x.dtype)),
        x.dtype,
    )


@gradient(*RESHAPES)
def reshape_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return reshape_like(tf, dy, op.operands[0])


@gradient("tf.Transpose", "tf.ConjugateTranspose")
def transpose_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    axes = op.operands[1]
    return tf.rebuild(op, dy, tf.InvertPermutation(tf.FloorMod(axes, max(axes.size_of(0), 1))))


gradient("tf.BroadcastTo")(lambda tf, op, dy: sum_like(tf, dy, op.operands[0]))
