"""LiteRT for Microcontrollers. It runs in `litert/child.py`."""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any

import numpy as np
from tflite_micro import runtime

_ARENA_BYTES = 512 << 20
"""Only the pages that a model touches are ever given to it."""
_STDERR = 2


class Model:
    def __init__(self, file: str) -> None:
        self._interpreter = runtime.Interpreter.from_file(file, arena_size=_ARENA_BYTES)

    def run(self, inputs: list[Any], outputs: list[str]) -> dict[str, Any]:
        """It knows no signatures, so tensors go by their order in the first subgraph."""
        for index, array in enumerate(inputs):
            self._interpreter.set_input(np.array(array, order="C"), index)
        self._interpreter.invoke()
        return {name: self._interpreter.get_output(i).copy() for i, name in enumerate(outputs)}

    def arena(self) -> dict[str, int]:
        """The runtime only prints these."""
        with tempfile.TemporaryFile() as log:
            usual = os.dup(_STDERR)
            os.dup2(log.fileno(), _STDERR)
            self._interpreter.print_allocations()
            os.dup2(usual, _STDERR)
            os.close(usual)
            log.seek(0)
            found = re.findall(r"Arena allocation (\w+) (\d+)", log.read().decode())
        return {part: int(size) for part, size in found}
