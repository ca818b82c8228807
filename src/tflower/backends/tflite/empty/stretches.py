"""Finds the ops that can run together on tensors whose zero sizes were raised to one.

A tensor that is not empty enters a stretch as it is, so the ops there need not treat rows apart.
If one is empty, so is every result that depends on it, and only the shapes of those matter.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Container, MutableMapping, Set

from tflower.backends.tflite.builtins import BUILTINS, is_element_wise, quantization_of
from tflower.backends.tflite.empty.limits import IMAGE_LAYERS
from tflower.backends.tflite.empty.sizes import Origins, computed_sizes, meetings, shape_of
from tflower.ir import types
from tflower.ir.core import Op, Value, leading_to
from tflower.ir.dims import Dim, Shape, can_be_zero, is_product, unknowns_in
from tflower.ops.core.names import tfl_ops

_MOST_AXES = 5
"""What PAD and STRIDED_SLICE take."""
_PADDABLE = (types.f32, types.i32, types.i64, types.i1)
_KEEP_THEIR_AXES = tfl_ops("""concatenation mirror_pad pad padv2 resize_bilinear
    resize_nearest_neighbor slice split split_v strided_slice""")
_CARRIERS = tfl_ops("""arg_max arg_min batch_matmul broadcast_to cast cumsum dequantize expand_dims
    fill fully_connected gather gather_nd
    local_response_normalization log_softmax mean one_hot pack
    prelu quantize range reduce_all reduce_any reduce_max reduce_min reduce_prod reshape
    reverse_sequence reverse_v2 softmax squeeze sum tile transpose transpose_conv""") | (
    _KEEP_THEIR_AXES | IMAGE_LAYERS
)
_INDEXERS = ("tfl.gather", "tfl.gather_nd", "tfl.reverse_sequence")
_KEEP_VALUES = ("tfl.cast", "tfl.expand_dims", "tfl.reshape", "tfl.squeeze", "tfl.transpose")
_DIVISIONS = ("tfl.div", "tfl.floor_div", "tfl.floor_mod", "tfl.pow")


def can_cross(x: Value) -> bool:
    """Whether the tensor can be padded on its way in, and trimmed on its way out."""
    return (
        x.has_rank and x.rank <= _MOST_AXES and (x.dtype in _PADDABLE or bool(quantization_of(x)))
    )


def _takes_made_up_data(op: Op) -> bool:
    if op.name in _DIVISIONS and not op.result.dtype.is_float:
        return op.operands[1].constant is not None
    return op.name in _CARRIERS or (op.name.startswith("tfl.") and is_element_wise(op))


class Stretch:
    def __init__(self, watched: Set[Dim], origins: Origins) -> None:
        self.watched, self._origins = watched, origins
        """The sizes that are raised."""
        self.ops: dict[Op, list[Value]] = {}
        """With the raised tensors that each reads or measures."""
        self.entries: dict[Value, None] = {}
        self.causes: MutableMapping[Dim, frozenset[Dim]] = {}
        """For each size within, the sizes of entries of which any one being zero makes it so."""
        self.margined: set[Dim] = set()
        """Those that it only makes wrong, as `t + 2` is. No tensor with one may leave."""

    def is_raised(self, x: Value) -> bool:
        return any(size in self.watched or size in self.causes for size in shape_of(x))

    def join(self, op: Op, *, is_alone: bool = False) -> bool:
        """An op that is alone reads nothing but zeros, so it may also sum over an empty axis."""
        if not any(map(self.is_raised, (*op.operands, *op.results))):
            return False
        if not _takes_made_up_data(op):
            return False
        if (measured := self._measured_by(computed_sizes(op).values())) is None:
            return False
        read = [x for x in (*op.operands, *measured) if self.is_raised(x)]
        entries = [x for x in read if x.op not in self.ops]
        new: dict[Dim, frozenset[Dim]] = {}
        causes = ChainMap(new, self.causes)
        for size in (size for x in entries for size in x.shape):
            if size in self.watched or size in causes:
                # A size that was derived within may be more than one there.
                if causes.setdefault(size, frozenset([size])) != {size}:
                    return False
                if size == 0 and not is_alone:
                    return False
        if not (
            read
            and all(map(can_cross, (*entries, *op.results)))
            and self._has_valid_indices(op, causes)
            and all(self._explain(op, result, causes) for result in op.results)
            and (is_alone or all(_passes_emptiness(op, x, causes) for x in op.results))
        ):
            return False
        self.causes.update(new)
        self.entries.update(dict.fromkeys(entries))
        self.ops[op] = read
        return True

    def _has_valid_indices(self, op: Op, causes: Container[Dim]) -> bool:
        """Padding is index 0, which needs a row to point at, and arithmetic may make it any."""
        if op.name not in _INDEXERS or not self.is_raised(op.operands[1]):
            return True
        table, indices = op.operands
        indexed: Shape = ()
        if op.name == "tfl.gather":
            indexed = (table.shape[int(op.attrs["axis"])],)
        elif op.name == "tfl.gather_nd":
            indexed = table.shape[: depth if isinstance(depth := indices.shape[-1], int) else None]
        if any(can_be_zero(size) and size not in causes for size in indexed):
            return False
        while indices.op in self.ops and indices.op and indices.op.name in _KEEP_VALUES:
            indices = indices.op.operands[0]
        return indices.op not in self.ops or bool(indices.producer("tfl.arg_max", "tfl.range"))

    def _measured_by(self, sizes: Collection[Value]) -> list[Value] | None:
        """The tensors whose shapes these are computed from, unless data have a part too."""
        if not self._origins.from_shapes.issuperset(sizes):
            return None
        steps = leading_to(sizes, lambda op: () if op.name == "tfl.shape" else op.operands)
        return [shape.operands[0] for x in steps if (shape := x.producer("tfl.shape"))]

    def _explain(self, op: Op, result: Value, causes: MutableMapping[Dim, frozenset[Dim]]) -> bool:
        """Finds the causes of each of the result's sizes. False if one cannot be told."""
        x = op.operands[BUILTINS[op.name].data or 0]
        for axis, size in enumerate(result.shape):
            unknowns = unknowns_in(size)
            if size in causes:
                # Sizes are computed from the raised unknowns, and not raised afterwards.
                if computed_sizes(op) and causes[size] == {size} and unknowns != {size}:
                    return False
                continue
            if not unknowns:
                sources = []
            elif not causes.keys().isdisjoint(unknowns) and is_product(size):
                sources = list(unknowns)
            elif op.name in IMAGE_LAYERS or (op.name == "tfl.pad" and not can_be_zero(size)):
                sources = [x.shape[axis]]
            elif met := [sizes for sizes, _ in meetings(op) if size in sizes]:
                sources = met[0]
            elif not _is_unaffected(op, x, result, axis, causes):
                return False
            else:
                sources = []
            if found := frozenset().union(*(causes.get(source, ()) for source in sources)):
                causes[size] = found
                if not can_be_zero(size) or self.margined.intersection(sources):
                    self.margined.add(size)
            elif size in self.watched:
                return False
        return True

    def leaks(self) -> set[Dim]:
        """The margined sizes that something outside would see."""
        seen = (x for op in self.ops for x in op.results if not self.ops.keys() >= set(x.users))
        return {size for x in seen for size in x.shape} & self.margined if self.margined else set()

    def exits(self) -> list[Value]:
        """Some serve only to be measured, and may turn out not to be needed."""
        return [
            result
            for op in self.ops
            for result in op.results
            if any(user not in self.ops and user.name != "tfl.shape" for user in result.users)
        ]


def _is_unaffected(
    op: Op, x: Value, result: Value, axis: int, causes: MutableMapping[Dim, frozenset[Dim]]
) -> bool:
    size = result.shape[axis]
    if not causes.keys().isdisjoint(unknowns_in(size)):
        return not computed_sizes(op) and any(size in shape_of(y) for y in op.operands)
    if op.name in _KEEP_THEIR_AXES and x.rank == result.rank:
        parts = op.operands if op.name == "tfl.concatenation" else [x]
        return all(part.shape[axis] not in causes for part in parts)
    known = {
        unknown for y in op.operands for other in shape_of(y) for unknown in unknowns_in(other)
    }
    return unknowns_in(size) <= known or all(s in result.shape for s in x.shape if s in causes)


def _passes_emptiness(op: Op, result: Value, causes: MutableMapping[Dim, frozenset[Dim]]) -> bool:
    """Whether the result is empty whenever an operand was, or else the op would fail."""
    kept = frozenset().union(*(causes.get(size, ()) for size in result.shape))
    lost = {s for x in op.operands for s in shape_of(x) if not causes.get(s, kept) <= kept}
    for sizes, are_equal in meetings(op) if lost else ():
        if are_equal and any(size in causes and causes[size] <= kept for size in sizes):
            lost.difference_update(sizes)
    return not lost
