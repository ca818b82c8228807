"""Sizes and positions that are numbers where they can be, and else int32 scalars."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from tflower.ir import types
from tflower.ir.core import Unknown, Value
from tflower.ir.dims import ANY, Dim, Symbol
from tflower.ops.core.builder import Size, TfBuilder
from tflower.ops.core.shapes import sizes_in

_ARITHMETIC = ("tf.AddV2", "tf.Sub", "tf.Mul", "tf.Maximum", "tf.Minimum")
_LAYOUTS = ("tf.Reshape", "tf.ExpandDims")


def settled(x: Value) -> Size:
    [size] = sizes_in(x)
    return size if isinstance(size, int) else x


def dim_of(size: Size) -> Dim:
    """A size of which nothing is known equals no other."""
    found = size if isinstance(size, int) else sizes_in(size)[0]
    return Symbol() if found is ANY else found


def is_size(x: Value) -> bool:
    """Whether it follows from the shapes of tensors, and not from their elements."""
    return x.partial is not None and all(size is not ANY for size in x.partial.flat)


def fixed(sizes: Sequence[Size], what: str) -> list[int]:
    if not all(isinstance(size, int) for size in sizes):
        raise Unknown(f"its {what} are known only at run time")
    return [size for size in sizes if isinstance(size, int)]


def plus(tf: TfBuilder, a: Size, b: Size) -> Size:
    return a if b == 0 else b if a == 0 else settled(tf.AddV2(a, b))


def minus(tf: TfBuilder, a: Size, b: Size) -> Size:
    return a if b == 0 else settled(tf.Sub(a, b))


def entries(tf: TfBuilder, x: Value) -> list[Size]:
    """The elements of a small tensor of sizes, taken from before they were joined."""
    known = sizes_in(x)
    if all(isinstance(size, int) for size in known):
        return [size for size in known if isinstance(size, int)]
    if not x.rank:
        return [as_index(tf, x)]
    op = x.op if x.op and all(y.is_static for y in x.op.operands) else None
    if op and (op.name in _LAYOUTS or (op.name == "tf.Cast" and is_size(x))):
        return entries(tf, op.operands[0])
    if op and op.name == "tf.ConcatV2" and op.operands[-1].item() == 0:
        return [size for part in op.operands[:-1] for size in entries(tf, part)]
    if op and op.name in _ARITHMETIC and x.rank == 1 and x.dtype is types.i32:
        a, b = (entries(tf, y) for y in op.operands)
        pairs = zip(a * (len(known) // len(a)), b * (len(known) // len(b)), strict=True)
        return [settled(tf.call(op.name[3:], *pair)[0]) for pair in pairs]
    flat = tf.Reshape(as_index(tf, x), [-1])
    return [settled(tf.GatherV2(flat, index, 0)) for index in range(len(known))]


def as_index(tf: TfBuilder, x: Value) -> Value:
    """As int32. A wider number that does not fit stays out of any range."""
    if not is_size(x) and not np.can_cast(x.dtype.numpy, np.int32):
        x = tf.Minimum(x, 2**31 - 1) if x.dtype is types.ui64 else x
        x = tf.Maximum(tf.Minimum(tf.cast(x, types.i64), 2**31 - 1), -1)
    return tf.cast(x, types.i32)


def arranged(tf: TfBuilder, x: Value, have: Sequence[Hashable], want: Sequence[Hashable]) -> Value:
    """From axes with these labels to those. One that is only in either has size 1."""
    if dropped := [axis for axis, label in enumerate(have) if label not in want]:
        x, have = tf.Squeeze(x, squeeze_dims=dropped), [label for label in have if label in want]
    order = [have.index(label) for label in want if label in have]
    x = x if order == sorted(order) else tf.Transpose(x, order)
    for axis, label in enumerate(want):
        x = x if label in have else tf.ExpandDims(x, axis)
    return x
