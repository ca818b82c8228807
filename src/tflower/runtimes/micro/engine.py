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
_STDERR, _ALIGNMENT = 2, 16


class Model:
    def __init__(self, file: str) -> None:
        self._file = file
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
        sizes = {part: int(size) for part, size in found}
        return {"least": self._least_arena(sizes["total"]), **sizes}

    def _least_arena(self, used: int) -> int:
        """While it loads a model, the runtime may need more than it goes on using."""
        high = -(-used // _ALIGNMENT)
        low, step = high - 1, 16
        while high * _ALIGNMENT < _ARENA_BYTES and not self._loads_in(high * _ALIGNMENT):
            low, high, step = high, high + step, step * 4
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self._loads_in(middle * _ALIGNMENT) else (middle, high)
        return high * _ALIGNMENT

    def _loads_in(self, size: int) -> bool:
        """In a process of its own, since the runtime may crash when it runs out."""
        if child := os.fork():
            return os.waitpid(child, 0)[1] == 0
        try:
            runtime.Interpreter.from_file(self._file, arena_size=size)
            os._exit(0)
        finally:
            os._exit(1)
