"""What passes between tflower and Keras: plain data, since Keras may be in another process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from tflower.ir.types import Array

Pins: TypeAlias = Mapping[str, Sequence[int | str]]
"""The user's shapes, by input. Unknown sizes that have one name are equal."""
State: TypeAlias = Mapping[int, Array]
"""The values of variables that calls have changed, by their index."""


class Variable(NamedTuple):
    name: str
    value: Array
    is_seed: bool


class Traced(NamedTuple):
    """Its `main` takes the inputs, then the variables. It gives the outputs, then the `written`."""

    text: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    variables: Sequence[Variable]
    written: Sequence[int]
    layers: Mapping[str, str]
    """The user's name for each layer, by the name of its scope in the module's locations."""


class Engine(Protocol):
    """Both methods raise Error."""

    def trace(self, pins: Pins) -> Traced: ...

    def run(
        self, feed: Mapping[str, Array], state: State, seconds: float
    ) -> tuple[dict[str, Array], State]: ...
