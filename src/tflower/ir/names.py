"""Naming nodes and functions."""

from __future__ import annotations

from collections.abc import Iterable

ENTRY_FUNCTION = "tf.entry_function"
"""The attribute in which a function names its inputs, outputs and control outputs."""


class Names:
    """A name that is taken gets the separator and a number, counted from `first`."""

    def __init__(self, taken: Iterable[str] = (), first: int = 0) -> None:
        self._next = dict.fromkeys(taken, first)
        self._first = first

    def claim(self, wanted: str, separator: str = "") -> str:
        name = wanted
        while name in self._next:
            name = f"{wanted}{separator}{self._next[wanted]}"
            self._next[wanted] += 1
        self._next[name] = self._first
        return name
