"""Where a function's unknown sizes come from, and which of them meet on one axis."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

from tflower.backends.tflite.builtins import is_element_wise
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim, can_be_zero, is_product, unknowns_in

NEVER_EMPTY = "tflower.never_empty"
"""Marks a function for a runtime that takes no empty tensors, nor the ops that guard them."""
SIZED_BY_DATA = ("tfl.if", "tfl.segment_sum", "tfl.unique", "tfl.where", "tfl.while")

_SIZE_OPERANDS = {
    f"tfl.{name}": places
    for names, places in {
        "conv_3d_transpose fill random_standard_normal random_uniform transpose_conv": (0,),
        "arg_max arg_min broadcast_to expand_dims mean mirror_pad multinomial one_hot pad padv2 "
        "reduce_all reduce_any reduce_max reduce_min reduce_prod reshape resize_bilinear "
        "resize_nearest_neighbor rfft2d sparse_to_dense sum tile topk_v2 transpose": (1,),
        "batch_to_space_nd slice space_to_batch_nd split_v": (1, 2),
        "non_max_suppression_v4 scatter_nd unsorted_segment_max unsorted_segment_min "
        "unsorted_segment_prod unsorted_segment_sum": (2,),
        "range": (0, 1, 2),
        "strided_slice": (1, 2, 3),
    }.items()
    for name in names.split()
}


def shape_of(x: Value) -> tuple[Dim, ...]:
    return x.shape if x.has_rank else ()


def can_be_empty(x: Value) -> bool:
    return any(map(can_be_zero, shape_of(x)))


def computed_sizes(op: Op) -> dict[int, Value]:
    """By position, the operands that are not constant and whose values give the result's shape."""
    places = _SIZE_OPERANDS.get(op.name, ())
    return {i: op.operands[i] for i in places if op.operands[i].constant is None}


def meetings(op: Op) -> Iterator[tuple[list[Dim], bool]]:
    """The unknown sizes in each of `columns`."""
    for sizes, are_equal in columns(op):
        yield [size for size in sizes if not isinstance(size, int)], are_equal


def columns(op: Op) -> Iterator[tuple[Sequence[Dim], bool]]:
    """The sizes that meet on each axis, and whether they must be equal, or else may broadcast."""
    shapes = [shape_of(x) for x in (*op.operands, *op.results)]
    if op.name == "tfl.batch_matmul":
        a, b, _ = shapes
        yield [a[-2 if op.attrs["adj_x"] else -1], b[-1 if op.attrs["adj_y"] else -2]], True
        shapes = [shape[:-2] for shape in shapes]
    elif op.name == "tfl.concatenation":
        axis = int(op.attrs["axis"])
        shapes = [(*shape[:axis], *shape[axis + 1 :]) for shape in shapes]
    elif op.name == "tfl.pack":
        shapes.pop()
    elif op.name == "tfl.gather":
        shapes = [shape[: int(op.attrs["batch_dims"])] for shape in shapes]
    elif op.name == "tfl.reverse_sequence":
        shapes = [(shapes[0][int(op.attrs["batch_dim"])],), shapes[1]]
    elif op.name == "tfl.transpose_conv":
        shapes = [shapes[2][:1], shapes[-1][:1]]
    elif not is_element_wise(op):
        return
    broadcasts = op.name == "tfl.batch_matmul" or is_element_wise(op)
    for column in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        yield column, not broadcasts


class Origins:
    def __init__(self, function: Op) -> None:
        self.batches: set[Dim] = {
            shape_of(x)[0] for x in function.body.arguments if shape_of(x) and not x.is_static
        }
        ends = {size for x in function.body.terminator.operands for size in shape_of(x)}
        self._caches = {
            unknown
            for size in ends
            for unknown in unknowns_in(size) - ends
            if not isinstance(gain := size - unknown, int) or gain > 0
            if not is_product(size)
        }
        """The lengths of the tensors that come back longer."""
        self.from_shapes: set[Value] = set()
        """The small tensors that are computed from shapes and constants alone."""
        self._seen = {size for x in function.body.arguments for size in _unknowns_of([x])}
        self._from_data: set[Dim] = set()
        self._links: dict[Dim, list[Dim]] = {}
        for op in function.body.walk():
            self._follow(op)
            self._link(op)

    def _follow(self, op: Op) -> None:
        if op.info.constant or op.name == "tfl.shape":
            self.from_shapes.update(op.results)
        elif all(x.is_static for x in op.results) and not op.regions:
            if op.info.pure and self.from_shapes.issuperset(op.operands):
                self.from_shapes.update(op.results)
        else:
            arguments = [x for region in op.regions for x in region.blocks[0].arguments]
            new = _unknowns_of([*op.results, *arguments]) - self._seen
            self._seen |= new
            if new and (
                op.regions
                or op.name in SIZED_BY_DATA
                or not self.from_shapes.issuperset(computed_sizes(op).values())
                or _unknowns_of(op.operands) & self._from_data
            ):
                self._from_data |= new

    def _link(self, op: Op) -> None:
        if not all(x.is_static for x in op.results) or op.name == "tfl.batch_matmul":
            for sizes, _ in meetings(op):
                for size in sizes if len(set(sizes)) > 1 else ():
                    self._links.setdefault(size, []).extend(sizes)

    def is_from_data(self, size: Dim) -> bool:
        """As against a size that follows from those that the caller gives."""
        return size == 0 or not self._from_data.isdisjoint(unknowns_in(size))

    def is_often_zero(self, size: Dim) -> bool:
        """A filter may keep nothing, and a cache begins empty."""
        return self.is_from_data(size) or size in self._caches

    def related(self, sizes: Iterable[Dim]) -> set[Dim]:
        """With their factors and the sizes that they meet, which must all grow together."""
        found: set[Dim] = set()
        pending = list(sizes)
        while pending:
            if (size := pending.pop()) not in found and can_be_zero(size):
                found.add(size)
                pending += self._links.get(size, ())
                pending += unknowns_in(size) if is_product(size) else ()
        return found


def _unknowns_of(values: Iterable[Value]) -> set[Dim]:
    sizes = {size for x in values for size in shape_of(x) if not isinstance(size, int)}
    return {unknown for size in sizes for unknown in unknowns_in(size)}
