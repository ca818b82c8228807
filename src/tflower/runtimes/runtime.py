"""The interface of everything that runs a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Self, TypeAlias

from tflower.dialects.tf_saved_model import signature_key
from tflower.ir.core import Op, Value
from tflower.ir.locations import UNKNOWN, Location
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array

Feed: TypeAlias = Mapping[str, Array]
Run: TypeAlias = Callable[[str, Feed], dict[str, Array]]
"""From a signature and its feed to its outputs. Successive calls share the model's state."""
Calls: TypeAlias = Sequence[tuple[str, Feed]]
Results: TypeAlias = list[dict[str, Array]]

SECONDS_PER_CALL = 600.0


class Failure(Exception):
    """The runtime rejected the file, crashed or hung, during the call with the index `call`."""

    def __init__(self, message: str, location: Location = UNKNOWN) -> None:
        super().__init__(message)
        self.call, self.location = 0, location


class Runtime(ABC):
    """A new one needs only `name` and `start`."""

    name: str
    profile: str | None = None
    """If set, it runs only the files that were made for this profile."""
    is_slow = False
    """It gets only as many calls as a budget allows."""
    is_device = False
    """It is not held to the source on unusual inputs, such as infinity, as LiteRT's CPU is."""
    runs_beside = False
    """It works in another process while the source runs."""
    reset: str | None = None
    """For a model with state: the signature, with no feed or result, that starts it afresh."""
    may_leak_state = False
    """A kernel keeps state though the model must not, so every call is made twice."""
    keeps_infinity = True
    """An infinity that a division or a logarithm gives comes out as such."""
    cost_of_new_sizes = 0
    """In microseconds or so, for a runtime that compiles anew for each."""
    cpu_seconds = 0.0
    """Of its latest call, if it can tell."""

    def __init__(self, module: Op, file: Path | None = None) -> None:
        """`module` is what `file` was written from. With no file, `start` writes one."""
        self.module, self.file = module, file
        self.functions = {signature_key(function): function for function in entry_functions(module)}

    @abstractmethod
    def start(self, seconds: float = SECONDS_PER_CALL) -> AbstractContextManager[Run]:
        """Loads the model, in its initial state. A call that fails, or is slower, is a Failure."""

    @property
    def kernels(self) -> str:
        """Its name in a list of those that ran a file."""
        return self.name

    def warmed(self) -> AbstractContextManager[object]:
        """Meanwhile it may load the file in the background, so that `start` is quick."""
        return nullcontext()

    def foresee(self, calls: Calls) -> None:  # noqa: B027
        """The next `run` is likely to start so. While warmed, it may begin in the background."""

    def are_identical(self, key: str, other: str) -> bool:
        """Whether the file is sure to hold the same ops and weights for two signatures."""
        return False

    def obstacle(self) -> str:
        """Why the file cannot be run here, if it cannot."""
        return ""

    def runs(self, key: str) -> bool:
        """Whether it can call this signature."""
        return True

    def takes_empty(self, key: str, name: str, axis: int) -> bool:
        """Whether this unknown size of an input may be zero."""
        return False

    def observable(self, function: Op) -> list[Value]:
        """The results of ops that a probe may make outputs."""
        return []

    def of(self, module: Op) -> Self:
        """The same runtime, for another module."""
        return type(self)(module)

    def run(self, calls: Calls, timeout: float = SECONDS_PER_CALL) -> Results:
        """In order, from the initial state."""
        results: Results = []
        try:
            with self.start(timeout) as run:
                for key, feed in calls:
                    results.append(run(key, feed))
        except Failure as failure:
            failure.call = len(results)
            raise
        return results
