"""The axes on which each builtin cannot take a size of zero, as measured on LiteRT 2.4.

UNPACK and REVERSE_V2 are not here: their lowerings choose other builtins, which cost no more.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from tflower.ir.core import Op, Unknown
from tflower.ir.dims import Dim, can_be_zero, unknowns_in
from tflower.ops.core.names import tfl_ops

Place: TypeAlias = tuple[int, int]
"""The position of an operand, and one of its axes."""

IMAGE_LAYERS = tfl_ops("""average_pool_2d conv_2d conv_3d depth_to_space depthwise_conv_2d
    max_pool_2d space_to_depth""")
EXTREMES = {"tfl.reduce_max": float("-inf"), "tfl.reduce_min": float("inf")}
"""Of no floats. The plain kernels give the largest finite number instead."""


def _axes(op: Op, part: slice, operand: int = 0) -> list[Place]:
    return [(operand, axis) for axis in range(op.operands[operand].rank)[part]]


def _matrices_and_broadcasts(op: Op) -> Iterator[Place]:
    """A batch may be empty if it is so in both operands."""
    for index, (x, other) in enumerate((op.operands, op.operands[::-1])):
        for axis in range(-x.rank, 0):
            if axis >= -2 or axis < -other.rank or other.shape[axis] == 1:
                yield index, axis + x.rank


_LIMITS: dict[str, Callable[[Op], Iterable[Place]]] = {
    # On no images, XNNPACK leaves the result's height and width uninitialized. No rows are refused.
    **dict.fromkeys(IMAGE_LAYERS, lambda op: _axes(op, slice(-1))),
    # XNNPACK refuses.
    "tfl.batch_matmul": _matrices_and_broadcasts,
    # The plain kernels crash.
    "tfl.log_softmax": lambda op: _axes(op, slice(-1, None)),
    "tfl.softmax": lambda op: _axes(op, slice(-1, None)),
    "tfl.reverse_sequence": lambda op: [(0, int(op.attrs["batch_dim"])), (1, 0)],
    # The plain kernels refuse.
    "tfl.gather_nd": lambda op: _axes(op, slice(op.operands[1].size_of(-1), None)),
    "tfl.mirror_pad": lambda op: [
        (0, axis) for axis, margins in enumerate(op.operands[1].array()) if not margins.any()
    ],
}


def weak_places(op: Op) -> dict[Place, Dim]:
    """Where a zero can reach the op and must not, with the size that is there."""
    if op.name not in _LIMITS:
        return {}
    try:
        sizes = {(i, axis): op.operands[i].shape[axis] for i, axis in _LIMITS[op.name](op)}
    except Unknown:
        return {}
    return {place: size for place, size in sizes.items() if can_be_zero(size)}


def weak_sizes(op: Op) -> list[Dim]:
    """Also the length of a causal convolution's result, which may be zero though it was padded."""
    sizes = list(weak_places(op).values())
    if op.name in IMAGE_LAYERS:
        pairs = zip(op.operands[0].shape, op.result.shape, strict=True)
        sizes += [
            after for before, after in pairs if can_be_zero(after) and not can_be_zero(before)
        ]
    return sizes


def sizes_under_padding(op: Op) -> set[Dim]:
    """The unknowns that XNNPACK refuses as zero, though padding keeps the layer's result filled.

    It takes the padding into the layer. No guard helps, since the result is not empty.
    """
    if op.name not in IMAGE_LAYERS or not (pad := op.operands[0].producer("tfl.pad")):
        return set()
    if not (pad.operands[0].has_rank and op.result.has_rank):
        return set()
    pairs = zip(pad.operands[0].shape[1:-1], op.result.shape[1:-1], strict=True)
    sizes = (before for before, after in pairs if can_be_zero(before) and not can_be_zero(after))
    return {unknown for size in sizes for unknown in unknowns_in(size)}
