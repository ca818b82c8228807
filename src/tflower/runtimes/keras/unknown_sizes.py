"""Finds what a model needs of its inputs' unknown sizes, which Keras declares only as None.

They start out unrelated. When JAX rejects a trace, it names the sizes that did not fit.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence

from tflower.runtimes.keras.traced import Pins

_NAME = re.compile(r"\bsize\d+_\d+\b")
_LARGEST_FACTOR = 256


class UnknownSizes:
    def __init__(self, declared: Mapping[str, Sequence[int | None]], pins: Pins) -> None:
        """A pin that contradicts the model is left for the caller to refuse."""
        self._shapes: dict[str, list[int | str]] = {}
        self._factors: dict[str, int] = {}
        named: dict[int | str, str] = {}
        for number, (name, shape) in enumerate(declared.items()):
            pin = pins[name] if len(pins.get(name, ())) == len(shape) and shape else None
            self._shapes[name] = []
            for axis, size in enumerate(shape):
                own = f"size{number}_{axis}"
                given = size if size is not None else pin[axis] if pin else own
                fixed = given if isinstance(given, int) else named.setdefault(given, own)
                self._shapes[name].append(fixed)

    def shapes(self) -> dict[str, str]:
        """As `jax.export.symbolic_shape` reads them."""
        return {name: ",".join(map(self._text, shape)) for name, shape in self._shapes.items()}

    def _text(self, size: int | str) -> str:
        return f"{self._factors[size]}*{size}" if size in self._factors else str(size)

    def inputs(self) -> list[str]:
        """Those that have an unknown size, and first those with one beyond the batch."""
        unknown = [
            name
            for start in (1, 0)
            for name, shape in self._shapes.items()
            if any(isinstance(size, str) for size in shape[start:])
        ]
        return list(dict.fromkeys(unknown))

    def learn_from(self, complaint: str) -> bool:
        """Whether there is something new to try."""
        own = {size for shape in self._shapes.values() for size in shape}
        names = sorted(own.intersection(_NAME.findall(complaint)), key=_axis)
        for first, second in itertools.pairwise(names):
            if _axis(first) == _axis(second):
                for shape in self._shapes.values():
                    shape[:] = [first if size == second else size for size in shape]
                return True
        # An image that is halved and then doubled fits its skip connection only if it was even.
        halved = [str(x) for x in names if re.search(rf"floordiv\([^,]*{x}\b", complaint)]
        self._factors |= {name: 2 * self._factors.get(name, 1) for name in halved}
        return bool(halved) and max(self._factors.values()) <= _LARGEST_FACTOR


def _axis(name: int | str) -> int:
    return int(str(name).partition("_")[2])
