"""Builds stablehlo ops beside tf ops, and holds the back end's rule sets."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflower.backends.stablehlo.extents import (
    Extent,
    Scalar,
    are_fixed,
    broadcast_extent,
    dim_of,
    is_data,
    shape_of,
)
from tflower.dialects.stablehlo import RETURN
from tflower.dialects.stablehlo_syntax import enum, integers
from tflower.ir import types
from tflower.ir.core import Block, Region, Unknown, Value
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.dims import ANY
from tflower.ir.rewrite import Rule, RuleSet
from tflower.ir.types import ScalarType, TensorType, Type
from tflower.ops.core.builder import TfBuilder

PACK = "sizes.pack"
"""A small tensor of int64 scalars, which rules can read back. Lowering ends by expanding it."""
register(Dialect("sizes", {"pack": OpInfo(pure=True)}.get))

FULL_PRECISION = (enum("precision", "HIGHEST"),) * 2
"""By default a GPU or TPU would multiply float32 numbers with fewer bits."""


def is_numeric(type: Type) -> bool:
    return isinstance(type, TensorType) and not type.dtype.numpy.hasobject


class HloBuilder(TfBuilder):
    """The tf ops that a rule builds are folded at once, or else lowered in their turn.

    Each method that takes extents makes the static op if it can, and else the dynamic one.
    """

    def hlo(
        self, name: str, /, *operands: Value, like: Value | TensorType | None = None, **attrs: Any
    ) -> Value:
        """By default the result is like the first operand. A list becomes an array of int64."""
        like = like or operands[0]
        return self.hlo_results(name, *operands, like=[like], **attrs)[0]

    def hlo_results(
        self,
        name: str,
        /,
        *operands: Value,
        like: Sequence[Value | TensorType],
        regions: Sequence[Region] = (),
        **attrs: Any,
    ) -> list[Value]:
        result_types = [x.tensor_type if isinstance(x, Value) else x for x in like]
        for type in (*(x.tensor_type for x in operands), *result_types):
            if not is_numeric(type):
                raise Unknown(f"XLA has no {type.dtype.user_name} tensors")
            if type.shape is None:
                raise Unknown("the rank of a tensor is unknown")
        attrs = {key: integers(x) if isinstance(x, list) else x for key, x in attrs.items()}
        return self.create(f"stablehlo.{name}", operands, result_types, attrs, regions).results

    def combiner(
        self, dtypes: Sequence[ScalarType], body: Callable[..., Sequence[Value]]
    ) -> Region:
        """A region on scalars. `body` takes a builder inside it, and its arguments."""
        block = Block(TensorType((), dtype) for dtype in dtypes)
        inner = HloBuilder(block, None, self.location)
        inner.create(RETURN, body(inner, *block.arguments))
        return Region(block)

    def applying(self, name: str, dtype: ScalarType) -> Region:
        return self.combiner([dtype] * 2, lambda inner, a, b: [inner.hlo(name, a, b)])

    def compare(self, direction: str, a: Value, b: Value, **attrs: Any) -> Value:
        attrs["comparison_direction"] = enum("comparison_direction", direction)
        return self.hlo("compare", a, b, like=TensorType(a.shape, types.i1), **attrs)

    def converted(self, x: Value, dtype: ScalarType) -> Value:
        return x if x.dtype is dtype else self.hlo("convert", x, like=TensorType(x.shape, dtype))

    def extent(self, x: Value, axis: int) -> Extent:
        if isinstance(dim := x.shape[axis], int):
            return dim
        # Read from an input where possible, so that all readings of one size merge.
        x = next((y for y in self._inputs() if y.has_rank and dim in y.shape), x)
        scalar = TensorType((), types.i32)
        size = self.hlo("get_dimension_size", x, like=scalar, dimension=x.shape.index(dim))
        return Scalar(self, self.converted(size, types.i64), dim)

    def _inputs(self) -> Sequence[Value]:
        block = self.block
        while (owner := block.parent) and owner.block and not owner.info.isolated:
            block = owner.block
        return block.arguments

    def extents(self, x: Value) -> list[Extent]:
        return [self.extent(x, axis) for axis in range(x.rank)]

    def entries(self, x: Value) -> list[Extent]:
        """The elements of a small integer tensor."""
        if x.constant is not None:
            return list(map(int, x.ints()))
        if pack := x.producer(PACK):
            return [item.item() if item.constant else Scalar(self, item) for item in pack.operands]
        if (join := x.producer("stablehlo.concatenate")) and join.attrs["dimension"] == 0:
            return [entry for part in join.operands for entry in self.entries(part)]
        if not x.rank:
            return [Scalar(self, self.converted(x, types.i64))]
        count = math.prod(x.static_shape)
        flat = self.reshaped(self.converted(x, types.i64), [count])
        return [Scalar(self, self.reshaped(self.sliced(flat, [i], [1]), [])) for i in range(count)]

    def result_extents(self, result: Value, given: Value) -> list[Extent]:
        """The sizes of a result whose shape an operand gives."""
        if result.is_static:
            return list(result.static_shape)
        pairs = zip(result.shape, self.entries(given), strict=True)
        return [dim if isinstance(dim, int) else entry for dim, entry in pairs]

    def scalar(self, extent: Extent) -> Value:
        return extent.value if isinstance(extent, Scalar) else self.const(extent, types.i64)

    def packed(self, extents: Sequence[Extent], like: TensorType | None = None) -> Value:
        """By default, as a vector of int64."""
        like = like or TensorType([len(extents)], types.i64)
        shape: Any = like.shape
        if are_fixed(extents):
            numbers: Any = extents
            return self.const(np.reshape(numbers, shape).astype(like.dtype.numpy))
        pack = self.create(PACK, list(map(self.scalar, extents)), [like]).result
        dims = [ANY if is_data(extent) else dim_of(extent) for extent in extents]
        pack.partial = np.array(dims, object).reshape(shape) if like.dtype.is_integer else None
        return pack

    def reshaped(self, x: Value, sizes: Sequence[Extent]) -> Value:
        like = x.tensor_type.with_shape(shape := shape_of(sizes))
        if like == x.type:
            return x
        if like.is_static:
            return self.hlo("reshape", x, like=like)
        # IREE has no dynamic reshape, but axes of size 1 can come and go without one.
        old, new = ([axis for axis, n in enumerate(s) if n != 1] for s in (x.shape, shape))
        if [x.shape[axis] for axis in old] != [shape[axis] for axis in new]:
            return self.hlo("dynamic_reshape", x, self.packed(sizes), like=like)
        if dropped := [axis for axis in range(x.rank) if axis not in old]:
            # Adding -0 changes no number.
            combine, zero = "or" if x.dtype is types.i1 else "add", self.const(-0.0, x.dtype)
            x = self.reduced(combine, x, zero, dropped)
        return self.spread(x, sizes, new)

    def reduced(self, combine: str, x: Value, start: Value, axes: Sequence[int]) -> Value:
        like = x.tensor_type.with_shape(n for axis, n in enumerate(x.shape) if axis not in axes)
        regions = [self.applying(combine, x.dtype)]
        return self.hlo("reduce", x, start, like=like, regions=regions, dimensions=list(axes))

    def spread(self, x: Value, sizes: Sequence[Extent], axes: Sequence[int] | None = None) -> Value:
        """Broadcasts. `axes` are those of the result that x has: by default, the last."""
        shape = shape_of(sizes)
        axes = list(range(len(shape) - x.rank, len(shape)) if axes is None else axes)
        like = x.tensor_type.with_shape(shape)
        if like == x.type:
            return x
        if like.is_static and x.is_static:
            return self.hlo("broadcast_in_dim", x, like=like, broadcast_dimensions=axes)
        kept = [i for i, axis in enumerate(axes) if x.shape[i] == shape[axis]]
        return self.hlo(
            "dynamic_broadcast_in_dim",
            *(x, self.packed(sizes)),
            like=like,
            broadcast_dimensions=axes,
            known_nonexpanding_dimensions=kept,
            known_expanding_dimensions=[
                i for i in range(x.rank) if x.shape[i] == 1 and i not in kept
            ],
        )

    def common_extents(self, *shapes: Sequence[Extent]) -> list[Extent]:
        columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
        return [functools.reduce(broadcast_extent, column) for column in columns][::-1]

    def aligned(self, *operands: Value) -> list[Value]:
        """All broadcast to one shape, as StableHLO's element-wise ops need."""
        if len({x.shape for x in operands}) == 1:
            return list(operands)
        sizes = self.common_extents(*map(self.extents, operands))
        return [self.spread(x, sizes) for x in operands]

    def iota(self, sizes: Sequence[Extent], axis: int, dtype: ScalarType) -> Value:
        like = TensorType(shape_of(sizes), dtype)
        if like.is_static:
            return self.hlo("iota", like=like, iota_dimension=axis)
        return self.hlo("dynamic_iota", self.packed(sizes), like=like, iota_dimension=axis)

    def sliced(
        self,
        x: Value,
        starts: Sequence[Extent],
        lengths: Sequence[Extent],
        strides: Sequence[int] | None = None,
    ) -> Value:
        """`lengths` are those of the window, before any striding. `starts` may be data."""
        ones = [1] * x.rank
        strides, window = list(strides or ones), shape_of(lengths)
        if any(map(is_data, starts)):
            x, starts = self._window(x, starts, lengths), [0] * x.rank
        if strides == ones and window == x.shape:
            return x
        steps = zip(window, strides, strict=True)
        like = x.tensor_type.with_shape((size + step - 1) // step for size, step in steps)
        limits = [start + length for start, length in zip(starts, lengths, strict=True)]
        if are_fixed([*starts, *limits]):
            bounds = {"start_indices": list(starts), "limit_indices": limits, "strides": strides}
            return self.hlo("slice", x, like=like, **bounds)
        vectors = self.packed(starts), self.packed(limits), self.packed(strides)
        return self.hlo("real_dynamic_slice", x, *vectors, like=like)

    def _window(self, x: Value, starts: Sequence[Extent], lengths: Sequence[Extent]) -> Value:
        like = x.tensor_type.with_shape(shape_of(lengths))
        if like.is_static:
            corner = map(self.scalar, starts)
            return self.hlo("dynamic_slice", x, *corner, like=like, slice_sizes=list(lengths))
        # Refinement knows the size of such a slice only if its limit is spelled as this sum.
        start = self.packed(starts)
        limit = self.hlo("add", start, self.packed(lengths))
        return self.hlo("real_dynamic_slice", x, start, limit, self.packed([1] * x.rank), like=like)

    def part(self, x: Value, axis: int, start: Extent, length: Extent) -> Value:
        """A slice along one axis."""
        starts: list[Extent] = [0] * x.rank
        lengths = self.extents(x)
        starts[axis], lengths[axis] = start, length
        return self.sliced(x, starts, lengths)

    def padded(self, x: Value, margins: Sequence[Sequence[Extent]], filler: Value) -> Value:
        """`margins` has what goes before and after each axis."""
        low, high = ([pair[side] for pair in margins] for side in (0, 1))
        if all(amount == 0 for amount in low + high):
            return x
        axes = zip(x.shape, shape_of(low), shape_of(high), strict=True)
        like, gaps = x.tensor_type.with_shape(a + b + c for a, b, c in axes), [0] * x.rank
        if are_fixed(low + high):
            amounts = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": gaps}
            return self.hlo("pad", x, filler, like=like, **amounts)
        vectors = self.packed(low), self.packed(high), self.packed(gaps)
        return self.hlo("dynamic_pad", x, filler, *vectors, like=like)


PREPARATIONS: RuleSet[HloBuilder] = RuleSet()
"""Rewrites among tf ops. They run with the simplifications, before any op is lowered."""
LOWERINGS: RuleSet[HloBuilder] = RuleSet()

SIZE_OPERANDS: dict[str, Sequence[int]] = {}
"""For each op that has a lowering: the operands that decide the shapes of its results."""


def lowering(*names: str, sizes: Sequence[int] = ()) -> Callable[[Rule], Rule]:
    SIZE_OPERANDS.update(dict.fromkeys(names, sizes))
    return LOWERINGS.on(*names)
