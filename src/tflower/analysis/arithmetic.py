"""Counts the arithmetic of layers and pools, for tf ops and tfl ops alike."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from tflower.ir.core import Op, Value

SizesOf: TypeAlias = Callable[[Value], Sequence[int]]
"""The caller decides what to take an unknown size for, or finds it out, or raises."""
_VARIANT = re.compile(
    r"(?:fused)?(?:uniform)?(?:quantized)?(.+?)(?:(?<=conv2d|matmul)(?:with|and|perchannel).*)?"
)


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """One name for a tf op, its builtin, and its quantized and fused variants."""
    name = name.partition(".")[2].replace("_", "").lower()
    return variant[1] if (variant := _VARIANT.fullmatch(name)) else name


def is_layer(op: Op) -> bool:
    return plain_name(op.name) in _PRODUCTS


def products(op: Op, sizes: SizesOf) -> int:
    """How many a layer sums."""
    return _PRODUCTS[plain_name(op.name)](op, sizes)


def pooled_elements(op: Op, sizes: SizesOf) -> int:
    """How many a pool reads, counting each once for every window that it is in. 0 for other ops."""
    window = op.attrs.get("ksize") or [op.attrs.get(f"filter_{x}", 0) for x in ("height", "width")]
    return int(math.prod([*window, *sizes(op.results[0])])) if all(window) else 0


def _at_each_place(op: Op, sizes: SizesOf, data: Value) -> int:
    """Every weight is used once at each place in an image, or for each row."""
    places = list(sizes(data)) or [1]
    del places[1 if str(op.attrs.get("data_format")).startswith("NC") else -1]
    return math.prod([*sizes(op.operands[1]), *places])


def _broadcast_count(*shapes: Sequence[int]) -> int:
    return math.prod(map(max, itertools.zip_longest(*map(reversed, shapes), fillvalue=1)))


def _of_matrices(op: Op, sizes: SizesOf) -> int:
    a, b = map(sizes, op.operands[:2])
    columns = b[-2 if op.attrs.get("transpose_b") or op.attrs.get("adj_y") else -1]
    return _broadcast_count(a[:-2], b[:-2]) * a[-2] * a[-1] * columns


def _of_einsum(op: Op, sizes: SizesOf) -> int:
    inputs = op.attrs["equation"].replace(" ", "").partition("->")[0]
    labelled, batches = dict[str, int](), []
    for labels, shape in zip(inputs.split(","), map(sizes, op.operands), strict=True):
        first, _, last = labels.partition("...")
        labelled.update(zip(first, shape, strict=False))
        labelled.update(zip(last[::-1], shape[::-1], strict=False))
        batches.append(shape[len(first) : len(shape) - len(last)])
    return _broadcast_count(*batches) * math.prod(labelled.values())


def _of_lstm(op: Op, sizes: SizesOf) -> int:
    matrices = (x for x in op.operands[1:] if x.constant and x.rank == 2)
    return math.prod(sizes(op.operands[0])[:-1]) * sum(math.prod(sizes(x)) for x in matrices)


_PRODUCTS: dict[str, Callable[[Op, SizesOf], int]] = {
    **dict.fromkeys(
        "conv2d conv3d depthwiseconv2d depthwiseconv2dnative dilation2d fullyconnected".split(),
        lambda op, sizes: _at_each_place(op, sizes, op.results[0]),
    ),
    **dict.fromkeys(
        "conv2dbackpropinput conv3dbackpropinputv2 conv3dtranspose transposeconv".split(),
        lambda op, sizes: _at_each_place(op, sizes, op.operands[2]),
    ),
    **dict.fromkeys("batchmatmul batchmatmulv2 batchmatmulv3 matmul".split(), _of_matrices),
    **dict.fromkeys("dot dothybrid sparsematmul".split(), _of_matrices),
    "einsum": _of_einsum,
    "unidirectionalsequencelstm": _of_lstm,
}
