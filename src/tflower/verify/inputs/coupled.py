"""Values that agree with the sizes of other tensors."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from tflower.analysis.input_roles import Role, Size
from tflower.ir.core import Value
from tflower.ir.types import Array
from tflower.verify.inputs.sizes import Shapes
from tflower.verify.inputs.values import USUAL, Shape

_SAMPLE_RATE = 16000
_LARGEST_FACTOR = 13


class Unfit(Exception):
    """No values agree with these sizes."""


def coupled(role: Role, kind: str, shape: Shape, shapes: Shapes, random: Generator) -> Array:
    """`kind` is as for other values, but picks only among those that agree."""
    sizes, count = [_resolved(size, shapes) for size in role.sizes], math.prod(shape)
    known = [size for size in sizes if size is not None]
    # Sparse indices and the shape that goes with them must make the same choice.
    room = max([4, *(size for each in shapes.values() for size in each[:1])])
    values: Array | list[int]
    match role.kind:
        case "sample rate":
            values = [_SAMPLE_RATE] * count
        case "index":
            limit = min((2 if size is None else size for size in sizes), default=2)
            values = _indices(limit, kind, count, random)
        case "sorted ids":
            values = np.sort(random.integers(0, max(1, min([count, *known])), count))
        case "splits":
            values = _splits(count, min(known, default=room), random)
        case "lengths":
            values = np.diff(_splits(count + 1, min(known, default=room), random))
        case "sequence lengths":
            longest = min(known, default=2)
            values = random.integers(min(longest, kind == USUAL), longest + 1, count)
            values[: kind == USUAL] = longest
        case "axes":
            if count > (rank := min(known, default=count)):
                raise Unfit
            values = random.permutation(rank)[:count] - rank * (kind == "negative")
        case "factors":
            values = _factors(math.prod(known), count, random)
            if count and (None in sizes or kind == "negative"):
                values[-1] = -1
        case "extents":
            values = _extents(sizes, count, room)
        case "coordinates":
            values = _coordinates(_extents(sizes, math.prod(shape[1:]), room), shape, random)
        case "counts":
            values = random.integers(1, 3, count) if kind == USUAL else random.integers(0, 6, count)
    return np.reshape(values, shape)


def guessed_role(name: str, inputs: Mapping[str, Value], random: Generator) -> Role | None:
    """For an integer whose use is not understood, when the source rejects plain numbers."""
    others = [k for k, x in inputs.items() if k != name and x.rank] or [name]
    other = others[random.integers(len(others))]
    sizes = tuple((other, axis, 0) for axis in range(inputs[other].rank))
    roles = [None, Role("index", (1,)), Role("index", (2,)), Role("counts")]
    roles += [Role("sequence lengths", (1,)), Role("index", sizes), Role("axes", (len(sizes),))]
    if inputs[name].rank == 1:
        roles += [Role("splits", sizes[:1]), Role("lengths", sizes[:1]), Role("sorted ids")]
        roles += [Role("factors", sizes), Role("extents", sizes), Role("extents")]
    elif inputs[name].rank == 2:
        roles += [Role("coordinates")]
    return roles[random.integers(len(roles))]


def _resolved(size: Size, shapes: Shapes) -> int | None:
    if not isinstance(size, tuple):
        return size
    name, axis, addend = size
    return shapes[name][axis] + addend if name in shapes else None


def _indices(limit: int, kind: str, count: int, random: Generator) -> Array:
    """Some ops take a negative index, or one beyond the limit. The source rejects them if not."""
    last = max(limit, 1) - 1
    ends = {"zeros": [0], "all equal": [last], "negative": [-1, 0, last], "large": [0, last, limit]}
    values = (
        random.choice(ends[kind], count) if kind in ends else random.integers(0, last + 1, count)
    )
    return np.asarray(values * (np.arange(count) >= count // 2) if kind == "masks" else values)


def _splits(count: int, total: int, random: Generator) -> Array:
    if total < 0 or count < 1 + bool(total):
        raise Unfit
    splits = np.sort(random.integers(0, total + 1, count))
    splits[[0, -1]] = 0, total
    return splits


def _factors(product: int, count: int, random: Generator) -> Array:
    factors = np.ones(count, np.int64)
    for prime in range(2, _LARGEST_FACTOR + 1):
        while count and product and product % prime == 0:
            factors[random.integers(count)] *= prime
            product //= prime
    factors[:1] *= product
    return factors


def _extents(sizes: list[int | None], count: int, room: int) -> list[int]:
    padded = [*[None] * count, *sizes]
    return [room if size is None else size for size in padded[len(padded) - count :]]


def _coordinates(extents: list[int], shape: Shape, random: Generator) -> Array:
    """All different, and in the order of rows."""
    rows = shape[0] if shape else 1
    if not extents or min(extents) < 1 or not rows <= math.prod(extents) < 1 << 62:
        raise Unfit
    places = np.sort(random.choice(math.prod(extents), rows, replace=False))
    return np.stack(np.unravel_index(places, extents), -1)
