"""The inputs whose values must agree with other tensors: indices, row splits, axes and shapes."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple, TypeAlias, get_args

from tflower.dialects.op_defs import attribute, op_def, split
from tflower.dialects.tf import WHILE
from tflower.ir.core import Op, Unknown, Value, reachable
from tflower.ir.dims import Dim

Size: TypeAlias = int | tuple[str, int, int] | None
"""A number, or an input and its axis with a number to add to that size. None is unknown."""
RoleKind: TypeAlias = Literal[
    "sample rate", "splits", "lengths", "coordinates", "extents", "axes", "factors", "sorted ids",
    "index", "sequence lengths", "counts",
]  # fmt: skip
"""Of several that an input has, the earliest asks the most."""

_FIRST, _ANY = range(1), range(1 << 20)
_KEEP_ORDER: dict[str, Container[int]] = dict.fromkeys(
    ("tf.Cast", "tf.EnsureShape", "tf.ExpandDims", "tf.Identity", "tf.Reshape", "tf.Squeeze"),
    _FIRST,
)
KEEP_VALUES: dict[str, Container[int]] = {
    **_KEEP_ORDER,
    **{
        f"tf.{name}": _FIRST
        for name in """BroadcastTo GatherNd GatherV2 Pad PadV2 ReverseV2 Slice SplitV StridedSlice
        TensorListFromTensor TensorListGetItem Tile Transpose Unique Unpack""".split()
    },
    "tf.ConcatV2": _ANY, "tf.Pack": _ANY, "tf.SelectV2": (1, 2), "tf.Split": (1,),
}  # fmt: skip
"""The operands whose elements the results hold, so that the same limits apply."""
_AXIS_ARGUMENTS = (
    "axis",
    "concat_dim",
    "dim",
    "dimension",
    "reduction_indices",
    "split_dim",
    "perm",
)
_COUNT_ARGUMENTS = ("crop_size", "dims", "k", "multiples", "paddings", "s0", "s1", "size")


class Role(NamedTuple):
    kind: RoleKind
    sizes: tuple[Size, ...] = ()
    """What the kind is relative to: the limits of an index, the total of splits, or a rank."""


def carried_to(x: Value, through: Mapping[str, Container[int]]) -> list[Value]:
    """`x` and what these ops make of it, in loops too."""

    def following(y: Value) -> Iterator[Value]:
        for op, position in y.uses:
            if op.name == WHILE:
                yield from (region.blocks[0].arguments[position] for region in op.regions)
            elif position in through.get(op.name, ()):
                yield from op.results

    return reachable([x], following)


class Roles:
    def __init__(self, inputs: Mapping[str, Value]) -> None:
        self._axes = {
            size: (name, axis)
            for name, x in inputs.items()
            for axis, size in enumerate(x.shape if x.has_rank else ())
        }

    def of(self, x: Value) -> Role | None:
        if not (roles := list(self._all(x))):
            return None
        first = min(roles, key=lambda role: get_args(RoleKind).index(role.kind))
        if first.kind in ("index", "sorted ids"):
            bounded = (role for role in roles if role.kind in ("index", "sorted ids"))
            return Role(first.kind, tuple(size for role in bounded for size in role.sizes))
        return min((x for x in roles if x.kind == first.kind), key=lambda x: x.sizes.count(None))

    def _all(self, x: Value) -> Iterator[Role]:
        whole = set(carried_to(x, _KEEP_ORDER))
        for y in carried_to(x, KEEP_VALUES):
            for op, position in y.uses if y.dtype.is_integer else ():
                role = None
                with suppress(Unknown, IndexError, ValueError):
                    role = self._as_index(op, position)
                    role = (self._as_whole(op, position) if y in whole else None) or role
                if role:
                    yield role

    def _size(self, size: Dim) -> Size:
        if isinstance(size, int):
            return size
        return next(
            ((*self._axes[size - n], n) for n in (0, -1, 1) if size - n in self._axes), None
        )

    def _sizes(self, x: Value) -> tuple[Size, ...]:
        return tuple(map(self._size, x.shape)) if x.has_rank else (None,)

    def _given_sizes(self, x: Value) -> tuple[Size, ...]:
        """The elements of a small tensor."""
        if x.constant is not None:
            return tuple(x.ints())
        return (None,) if x.partial is None else tuple(map(self._size, x.partial.ravel()))

    def _as_index(self, op: Op, position: int) -> Role | None:
        xs, name = op.operands, op.name.removeprefix("tf.")
        match name, position:
            case "GatherV2", 1:
                sizes = self._sizes(xs[0])
                return Role("index", (sizes[xs[2].item()],) if xs[2].constant else sizes)
            case "SparseSoftmaxCrossEntropyWithLogits" | "InTopKV2", 1:
                return Role("index", self._sizes(xs[0])[-1:])
            case "OneHot", 0:
                return Role("index", self._given_sizes(xs[1]))
            case "ScatterNd", 0:
                return Role("index", self._given_sizes(xs[2])[: xs[0].size_of(-1)])
            case "CropAndResize", 2:
                return Role("index", self._sizes(xs[0])[:1])
            case "DynamicPartition", 1:
                return Role("index", (len(op.results),))
            case "RaggedGather", _ if position == len(xs) - 1:
                return Role("index", (self._size(xs[0].shape[0] - 1),))
            case _, 1 if name == "GatherNd" or name.startswith("TensorScatter"):
                depth = xs[1].shape[-1]
                return Role(
                    "index", self._sizes(xs[0])[: depth if isinstance(depth, int) else None]
                )
            case _, 1 if name.startswith("UnsortedSegment"):
                return Role("index", self._given_sizes(xs[2]))
            case _, 1 if name.startswith("SparseSegment"):
                return Role("index", self._sizes(xs[0])[:1])
            case "Mfcc", 1:
                return Role("sample rate")
        return None

    def _as_whole(self, op: Op, position: int) -> Role | None:
        xs, name, argument = op.operands, op.name.removeprefix("tf."), _argument(op, position)
        match name, argument:
            case "RaggedTensorToTensor", "row_partition_tensors":
                kind, is_last = (
                    str(op.attrs["row_partition_types"][position - 3]),
                    xs[-1] is xs[position],
                )
                if "ROW_SPLITS" in kind:
                    return Role("splits", self._sizes(xs[1])[:1] if is_last else (None,))
                return Role("sorted ids", (None,)) if "ROWIDS" in kind else None
            case "SplitV", "size_splits":
                return Role("lengths", (self._sizes(xs[0])[xs[2].item()],))
            case _ if argument.endswith("splits"):
                return Role("splits", (None,))
            case "StridedSlice", "input" if _is_differenced(op):
                return Role("splits", (None,))
            case "Cumsum", "x":
                joined = (
                    y
                    for user in op.result.users
                    if user.name == "tf.ConcatV2"
                    for y in user.results
                )
                splits = (role for y in joined if (role := self.of(y)) and role.kind == "splits")
                return next((Role("lengths", role.sizes) for role in splits), None)
            case _, "segment_ids" if not name.startswith("Unsorted"):
                is_counted = _argument(op, len(xs) - 1) == "num_segments"
                return Role("sorted ids", self._given_sizes(xs[-1]) if is_counted else ())
            case "ReverseSequence", "seq_lengths":
                return Role("sequence lengths", (self._sizes(xs[0])[op.attrs["seq_dim"]],))
            case (_, "sequence_length" | "seq_len_max"):
                return Role("sequence lengths", self._sizes(xs[1 - position])[:1])
            case "Reshape", "shape":
                return Role("factors", self._sizes(xs[0]))
            case "BroadcastTo", "shape":
                return Role("extents", (*[None] * xs[1].size_of(0), *self._sizes(xs[0])))
            case "Conv2DBackpropInput" | "Conv3DBackpropInputV2", "input_sizes":
                return Role("extents", tuple(map(self._size, _sizes_before_convolving(op))))
            case "InvertPermutation", _:
                return Role("axes", self._sizes(xs[0]))
            case _ if argument in _AXIS_ARGUMENTS:
                return Role("axes", (xs[0 if position else 1].rank,))
            case _ if argument in _COUNT_ARGUMENTS:
                return Role("counts")
            case _ if name.startswith("Sparse") and "Segment" not in name:
                return self._as_sparse(op, position, argument)
        return None

    def _as_sparse(self, op: Op, position: int, argument: str) -> Role | None:
        """A sparse tensor is three operands in a row, or lists of them: indices, values, shape."""
        xs = op.operands
        places = [i for i in range(position, len(xs)) if "shape" in _argument(op, i)]
        if not places or not argument.endswith(("indices", "shape", "shapes")):
            return None
        extents = self._given_sizes(xs[places[0]])
        if op.name == "tf.SparseTensorDenseMatMul" and extents == (None,):
            inner = self._sizes(xs[3])[bool(op.attrs.get("adjoint_b"))]
            extents = (inner, None) if op.attrs.get("adjoint_a") else (None, inner)
        return Role("coordinates" if argument.endswith("indices") else "extents", extents)


def _argument(op: Op, position: int) -> str:
    """The name that the op's definition has for this operand."""
    if not (definition := op_def(op.name.removeprefix("tf."))) or not definition.inputs:
        return ""
    groups = split(definition.inputs, op.operands, op.attrs)
    names = [x.name for x, group in zip(definition.inputs, groups, strict=True) for _ in group]
    return names[position]


def _sizes_before_convolving(op: Op) -> list[Dim]:
    """The least that a transposed convolution can give. Explicit padding is taken to be none."""
    _, weights, x = op.operands
    sizes, is_first = list(x.shape), attribute(op, "data_format").startswith("NC")
    sizes[1 if is_first else -1] = weights.shape[-2]
    for axis, taps in enumerate(weights.shape[:-2], 1 + is_first):
        reach = 0 if attribute(op, "padding") == "SAME" else attribute(op, "dilations")[axis]
        sizes[axis] = (sizes[axis] - 1) * attribute(op, "strides")[axis] + (taps - 1) * reach + 1
    return sizes


def _is_differenced(cut: Op) -> bool:
    """As in `splits[1:] - splits[:-1]`, or in taking those as the starts and ends of ranges."""
    x = cut.operands[0]
    cuts = [op for op in x.users if op.name == cut.name and op.operands[0] is x]
    ends = {(*op.operands[1].ints(), *op.operands[2].ints()) for op in cuts}
    return x.rank == 1 and {(1, 0), (0, -1)} <= ends
