"""LiteRT for Microcontrollers, as a runtime."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import NamedTuple

from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.types import Array
from tflower.runtimes.litert.process import Engine, Process
from tflower.runtimes.litert.runtime import DeviceRuntime
from tflower.runtimes.runtime import Feed


class Arena(NamedTuple):
    """The bytes that the runtime used, with this computer's size of pointers."""

    least: int
    """The smallest arena in which the model loads."""
    total: int
    head: int
    """The planned tensors, and the kernels' scratch space."""
    tail: int
    """What lasts: the runtime's own structures, the kernels' data, and variables."""


class Micro(DeviceRuntime):
    name = "LiteRT for Microcontrollers"
    profile = "micro"
    engine = Engine(name, Path(__file__).with_name("engine.py"), logs_reasons=True)

    def obstacle(self) -> str:
        is_installed = importlib.util.find_spec("tflite_micro")
        return "" if is_installed else "it is not installed (pip install 'tflower[micro]')"

    def runs(self, key: str) -> bool:
        return key in (next(iter(self.functions)), self.reset)

    def arena(self) -> Arena:
        """Loads the file, and measures it. Raises Failure."""
        with self._loaded() as (child, file):
            return Arena(**child.ask(file, "arena"))

    def _call(
        self, child: Process, file: Path, key: str, feed: Feed, seconds: float
    ) -> dict[str, Array]:
        """Loading the file again is what resets it."""
        if key == self.reset:
            return child.call(file, None, {})
        inputs = [feed[name] for name in named_inputs(self.functions[key])]
        outputs = list(named_outputs(self.functions[key]))
        return child.ask(file, "run", inputs, outputs, seconds=seconds)
