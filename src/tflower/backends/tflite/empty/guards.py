"""Builds the ops around a stretch.

They are those that LiteRT can evaluate while it plans memory. With any other arithmetic on sizes,
the tensors would count as dynamic, and some delegates would refuse the whole model.
"""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.empty.limits import EXTREMES
from tflower.backends.tflite.empty.sizes import computed_sizes
from tflower.backends.tflite.empty.stretches import Stretch
from tflower.ir import types
from tflower.ir.core import Op, Value, erase_dead
from tflower.ir.dims import Dim, Symbol, can_be_zero
from tflower.ir.types import TensorType

_WHOLE_AXIS = 2**31 - 1


def _ints(*shape: int) -> TensorType:
    return TensorType(shape, types.i32)


def head(tf: TflBuilder, x: Value, ends: Value, like: TensorType) -> Value:
    masks = dict.fromkeys(["begin", "end", "shrink_axis", "ellipsis", "new_axis"], 0)
    bounds = tf.const([0] * x.rank), ends, tf.const([1] * x.rank)
    attrs = {f"{name}_mask": mask for name, mask in masks.items()}
    return tf.tfl("strided_slice", x, *bounds, like=like, offset=False, **attrs)


def _gather(tf: TflBuilder, x: Value, indices: Value) -> Value:
    like = x.tensor_type.with_shape((*indices.shape, *x.shape[1:]))
    return tf.tfl("gather", x, indices, like=like, axis=0, batch_dims=0)


def _presence(tf: TflBuilder, x: Value) -> Value:
    """For each axis, 0 if its size is, and else 1."""
    shape = [min(size, 1) if isinstance(size, int) else Symbol() for size in x.shape]
    corner = head(tf, x, tf.const([1] * x.rank), x.tensor_type.with_shape(shape))
    return tf.tfl("shape", corner, like=_ints(x.rank))


def _product(tf: TflBuilder, x: Value, like: TensorType) -> Value:
    return tf.tfl("reduce_prod", x, tf.const([0]), like=like, keep_dims=False)


class Guard:
    """Pads what enters the stretch, and trims what leaves it."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch
        self._sizes: dict[Dim, Dim] = {size: Symbol() for size in stretch.causes} | {0: 1}
        self._raised: dict[Value, Value] = {}
        self._presences: dict[tuple[Dim, ...], Value] = {}
        self._paddings: dict[tuple[Dim, ...], Value] = {}
        self._ends: dict[tuple[Dim, ...], Value] = {}

    def build(self) -> None:
        """Each op gets a twin on raised tensors. Trims that nothing reads are removed again."""
        block = next(iter(self._stretch.ops)).block
        assert block is not None
        for op in self._stretch.ops:
            tf, sizes = TflBuilder.preceding(op), computed_sizes(op)
            operands = [
                self._recomputed(tf, x) if index in sizes else self._entered(tf, x)
                for index, x in enumerate(op.operands)
            ]
            twin = tf.create(op.name, operands, map(self._type, op.results), op.attrs)
            trimmed = [
                self._trimmed(tf, new, old)
                for new, old in zip(twin.results, op.results, strict=True)
            ]
            self._raised.update(zip(trimmed, twin.results, strict=True))
            op.replace_with(trimmed)
        erase_dead(block)

    def _type(self, x: Value) -> TensorType:
        causes = self._stretch.causes
        return x.tensor_type.with_shape([self._sizes[s] if s in causes else s for s in x.shape])

    def _entered(self, tf: TflBuilder, x: Value) -> Value:
        if x not in self._raised and self._stretch.is_raised(x):
            self._raised[x] = self._padded(tf, x)
        return self._raised[x] if self._stretch.is_raised(x) else x

    def _padded(self, tf: TflBuilder, x: Value) -> Value:
        if x.dtype is types.i1:
            numbers = tf.tfl("cast", x, like=TensorType(x.shape, types.i32))
            return tf.tfl("cast", self._padded(tf, numbers), like=self._type(x))
        key = tuple(size if can_be_zero(size) else 1 for size in x.shape)
        if key not in self._paddings:
            self._presences[key] = _presence(tf, x)
            paddings = _gather(tf, tf.const([[0, 1], [0, 0]]), self._presences[key])
            if not all(size in self._stretch.causes for size in key if size != 1):
                chosen = tf.const([[int(size in self._stretch.causes)] * 2 for size in key])
                paddings = tf.tfl("mul", paddings, chosen, like=paddings, **NO_ACTIVATION)
            self._paddings[key] = paddings
        return tf.tfl("pad", x, self._paddings[key], like=self._type(x))

    def _recomputed(self, tf: TflBuilder, sizes: Value) -> Value:
        """The same arithmetic, on the shapes of the raised tensors."""
        op = sizes.op
        if op is None or op.info.constant:
            return sizes
        if sizes not in self._raised:
            read = self._entered if op.name == "tfl.shape" else self._recomputed
            operands, types_ = [read(tf, x) for x in op.operands], [x.type for x in op.results]
            twin = tf.create(op.name, operands, types_, op.attrs)
            self._raised.update(zip(op.results, twin.results, strict=True))
        return self._raised[sizes]

    def _trimmed(self, tf: TflBuilder, raised: Value, true: Value) -> Value:
        causes = self._stretch.causes
        key = tuple(size if size in causes else 1 for size in true.shape)
        if set(key) <= {1}:
            return raised
        if key not in self._ends:
            self._ends[key] = self._ends_for(tf, [causes.get(size, frozenset()) for size in key])
        return head(tf, raised, self._ends[key], true.tensor_type)

    def _ends_for(self, tf: TflBuilder, causes: list[frozenset[Dim]]) -> Value:
        """For each axis, the product of a great number and the presence of each of its causes."""
        for key, presence in self._presences.items():
            if causes == [{size} - {1} for size in key]:
                return tf.tfl(
                    "mul", presence, tf.const(_WHOLE_AXIS), like=presence, **NO_ACTIVATION
                )
        missing = set().union(*causes)
        parts = [tf.const([_WHOLE_AXIS, 1])]
        sizes: list[Dim] = [1, 1]
        for key, presence in self._presences.items():
            if missing.intersection(key):
                missing.difference_update(key)
                parts.append(presence)
                sizes += key
        places = np.ones((max(map(len, causes)) + 1, len(causes)), np.int32)
        places[0] = 0
        for axis, group in enumerate(causes):
            places[1 : len(group) + 1, axis] = sorted(map(sizes.index, group))
        joined = tf.tfl("concatenation", *parts, like=_ints(len(sizes)), axis=0, **NO_ACTIVATION)
        return _product(tf, _gather(tf, joined, tf.const(places)), _ints(len(causes)))


def guard_extreme(op: Op, axes: list[int]) -> None:
    """Gives the infinity that is the greatest or least of nothing, if one of the axes is empty."""
    tf, [x, _] = TflBuilder.preceding(op), op.operands
    count = _gather(tf, _presence(tf, x), tf.const(axes[0] if len(axes) == 1 else axes))
    count = _product(tf, count, _ints()) if count.rank else count
    has_any = _gather(tf, tf.const([False, True]), count)
    found = tf.revised(op, {}, op.result)
    op.replace_with([tf.tfl("select_v2", has_any, found, tf.const(EXTREMES[op.name]), like=found)])
