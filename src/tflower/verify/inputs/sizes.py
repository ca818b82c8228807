"""The sizes of generated inputs. Sizes that the user named as equal are always equal."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from tflower.ir.core import Value
from tflower.ir.dims import Dim

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]

# (batch, length, spread): an unknown size on a later axis is length + spread * axis. Models
# restrict their sizes in ways that they do not state, so the first two that run are used.
_USUAL = [
    (1, 16, 8), (3, 24, 4), (1, 64, 32), (2, 96, 32), (1, 32, 0), (2, 64, 0), (1, 224, 0),
    (2, 256, 0), (1, 1024, 0), (2, 4096, 0), (1, 16000, 0), (1, 1, 0), (2, 2, 0), (3, 3, 0),
    (4, 4, 0), (32, 32, 0), (1024, 1024, 0), (16000, 16000, 0),
]  # fmt: skip
_MOST_ELEMENTS, _MOST_ELEMENTS_AT_FIRST = 1 << 24, 1 << 26
_LONG = 37
_MOST_GROUPS = 8
TOO_LARGE = "the inputs are too large to generate"


def elements(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes.values()))


class Sizes:
    def __init__(self, inputs: Mapping[str, Value]) -> None:
        self._inputs = inputs
        self.places: dict[Dim, list[tuple[str, int]]] = {}
        """Where each unknown size occurs."""
        for name, x in inputs.items():
            for axis, size in enumerate(x.shape):
                if not isinstance(size, int):
                    self.places.setdefault(size, []).append((name, axis))
        self._axes = {size: places[0][1] for size, places in self.places.items()}
        by_axis = [
            tuple(size for size, own in self._axes.items() if own == axis)
            for axis in sorted(set(self._axes.values()))
        ]
        alone = [(size,) for size in self.places]
        self.groups = list(dict.fromkeys([*by_axis, *alone]))[:_MOST_GROUPS]
        """Sizes to change together. Those on one axis must often be equal, but need not be."""

    def usual(self) -> Iterator[Shapes]:
        """All different, and none if they are huge."""
        seen: list[Shapes] = []
        for shapes in itertools.starmap(self._spread, _USUAL):
            most = _MOST_ELEMENTS if seen else _MOST_ELEMENTS_AT_FIRST
            if shapes not in seen and elements(shapes) <= most:
                seen.append(shapes)
                yield shapes

    def harsh(
        self, base: Shapes, lengths: Sequence[int], may_be_zero: Callable[[Dim], bool]
    ) -> Iterator[list[Shapes]]:
        """Each list is one purpose, with ways to serve it. `base` is known to run."""
        grown = self.having({x: self.size(base, x) + bool(axis) for x, axis in self._axes.items()})
        small = [self._spread(2, 5, 2), self._spread(2, 19, 2), grown]
        yield small
        for group in (group for group in self.groups if all(map(may_be_zero, group))):
            yield [self.changed(shapes, group, 0) for shapes in (small[0], base)]
        yield [self._spread(1, 1, 0)]
        for length in sorted({*lengths[-2:], *lengths[:1]}, reverse=True):
            for group in self.groups:
                yield [self.changed(shapes, group, length + 3) for shapes in (small[0], base)]
        yield [self.having({x: 2 + 3 * number for number, x in enumerate(self._axes)})]
        yield [self._spread(5, 5, 1), self._spread(4, 17, 1)]
        yield [self._spread(4, 6, 1), self._spread(5, 18, 1)]
        for group, size in itertools.product(self.groups, (1, _LONG, *lengths[-1:])):
            yield [self.changed(shapes, group, size) for shapes in (small[0], base)]
        yield [self._spread(3, 3, 0)]

    def are_telling(self, shapes: Shapes) -> bool:
        """Sizes of one broadcast against anything, and show little."""
        return any(self.size(shapes, size) != 1 for size in self.places)

    def size(self, shapes: Shapes, size: Dim) -> int:
        name, axis = self.places[size][0]
        return shapes[name][axis]

    def changed(self, shapes: Shapes, group: Sequence[Dim], size: int) -> Shapes:
        return self.having({x: size if x in group else self.size(shapes, x) for x in self.places})

    def _spread(self, batch: int, length: int, spread: int) -> Shapes:
        axes = self._axes.items()
        return self.having({x: length + spread * axis if axis else batch for x, axis in axes})

    def having(self, chosen: Mapping[Dim, int]) -> Shapes:
        return {
            name: tuple(size if isinstance(size, int) else chosen[size] for size in x.shape)
            for name, x in self._inputs.items()
        }
