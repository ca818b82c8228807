"""What verification needs of the thing that runs a converted model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from tflower.dialects.tf_saved_model import signature_key
from tflower.ir.core import Op, Value
from tflower.ir.locations import UNKNOWN, Location
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array

Calls: TypeAlias = Sequence[tuple[str, Mapping[str, Array]]]
"""Each is a signature and its feed. They run in order, and share the model's state."""
Results: TypeAlias = list[dict[str, Array]]


class Failure(Exception):
    """The runtime rejected the file, crashed or hung, during the call with the index `call`."""

    def __init__(self, message: str, call: int = 0, location: Location = UNKNOWN) -> None:
        super().__init__(message)
        self.call, self.location = call, location


class Runtime(ABC):
    name: str
    reset: str | None = None
    """For a model with state: the signature, with no feed or result, that starts it afresh."""
    may_leak_state = False
    """A kernel keeps state though the model must not, so every call is made twice."""

    def __init__(self, module: Op) -> None:
        """`module` is what the file was written from."""
        self.module = module
        self.functions = {signature_key(function): function for function in entry_functions(module)}

    def obstacle(self) -> str:
        """Why the file cannot be run here, if it cannot."""
        return ""

    @abstractmethod
    def run(self, calls: Calls, timeout: float) -> Results:
        """Runs the written file. Raises Failure."""

    @abstractmethod
    def run_module(self, calls: Calls, timeout: float) -> Results:
        """Writes and runs `module` as it now is, with the outputs that a probe has added."""

    @abstractmethod
    def observable(self, function: Op) -> list[Value]:
        """The results of ops that a probe may make outputs."""
