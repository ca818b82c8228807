"""What the decoders share: one sample at a time, in the shape of a model's inputs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tflower.formats.inputs import shape_text
from tflower.formats.samples.finding import Found
from tflower.formats.samples.preparation import Preparation
from tflower.ir.diagnostics import Error, error, listed
from tflower.ir.types import Array, TensorType

Sizes = tuple[int | None, ...]


class Sample(NamedTuple):
    label: str
    feed: dict[str, Array]
    """Not yet scaled. If the inputs have a batch, it is a batch of one."""


class Decoder(ABC):
    noun: str
    """What one sample is."""
    batch = 1
    """How many samples the model takes in a call."""
    channel_axis: int | None = -1
    """Counted from the end."""

    def __init__(self, found: Found, inputs: Mapping[str, TensorType], how: Preparation) -> None:
        """Raises an Error if the inputs cannot take such samples."""
        self.found, self.inputs, self.how = found, inputs, how
        self.total = len(found.files)
        """How many there are to choose from. It is final once `samples` has ended."""
        self.facts: dict[str, Any] = {}
        self.steps: dict[str, None] = {}
        """What was done to them, as data and in words."""

    @abstractmethod
    def samples(self, most: int | None) -> Iterator[Sample]:
        """At most so many, evenly spaced. Only the current one is in memory."""

    def only_input(self) -> tuple[str, TensorType]:
        if len(self.inputs) != 1:
            message = f"{self.found.label}: {self.noun}s feed one input, not {listed(self.inputs)}"
            hint = "fix the others with --constant NAME=VALUE, or give .npz files"
            raise error("bad-input", message, hint=hint)
        return next(iter(self.inputs.items()))

    def sizes(self, name: str) -> Sizes:
        if (shape := self.inputs[name].shape) is None:
            message = f"{self.found.label}: the model does not state the shape of input '{name}'"
            raise error("unknown-shape", message, hint=f"say --input {name}=SHAPE")
        return tuple(size if isinstance(size, int) else None for size in shape)

    def unsuited(self, name: str, hint: str) -> Error:
        type = self.inputs[name]
        takes = f"{type.dtype.user_name} of shape {shape_text(type.erased.shape)}"
        message = f"{self.found.label}: input '{name}' takes {takes}, which no {self.noun} fits"
        return error("bad-input", message, hint=hint)

    def chosen_files(self, most: int | None) -> Sequence[Path]:
        return [self.found.files[index] for index in spaced(len(self.found.files), most)]


def spaced(count: int, most: int | None) -> Sequence[int]:
    return range(count) if not most or count <= most else [i * count // most for i in range(most)]
