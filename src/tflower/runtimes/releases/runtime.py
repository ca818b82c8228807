"""An old release, or TensorFlow with its Flex delegate, as a runtime."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Self

from tflower.backends.tflite.flex import flex_counts
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.runtimes.litert.process import INTERPRETER, Engine, Process
from tflower.runtimes.litert.runtime import DeviceRuntime

_TENSORFLOW = "tensorflow.lite.python.interpreter"
_INTERPRETERS = {
    "tflite-runtime": "tflite_runtime.interpreter",
    **dict.fromkeys(["tensorflow-cpu", "tensorflow-macos", "tensorflow"], _TENSORFLOW),
    "ai-edge-litert": "ai_edge_litert.interpreter",
}
_LIST_PACKAGES = """
from importlib.metadata import distributions
for found in distributions():
    print(str(found.metadata["Name"]).lower().replace("_", "-"), found.version)
"""
_SECONDS_TO_LIST = 120


@functools.cache
def engines_in(python: str) -> list[Engine]:
    """One for each package there that has an interpreter. It is an error if none has."""
    hint = "give the python of an environment that has tflite-runtime or tensorflow-cpu"
    # Not resolved: a virtual environment's python is a link, and is told by its own place.
    path = os.path.abspath(shutil.which(python) or python)  # noqa: PTH100
    try:
        listing = subprocess.run(
            [path, "-I", "-c", _LIST_PACKAGES],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS_TO_LIST,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        message = f"{python} does not run as Python 3.8 or later"
        raise error("bad-usage", message, hint=hint) from None
    versions = dict(line.partition(" ")[::2] for line in listing.stdout.splitlines())
    if not versions.keys() & _INTERPRETERS.keys():
        raise error("bad-usage", f"{python} has no runtime for .tflite files", hint=hint)
    return [
        Engine(f"{package} {versions[package]}", INTERPRETER, (module,), path)
        for package, module in _INTERPRETERS.items()
        if package in versions
    ]


class Release(DeviceRuntime):
    def __init__(
        self, module: Op, file: Path | None = None, child: Process | None = None, *, python: str
    ) -> None:
        super().__init__(module, file, child)
        self._python, self._needs_flex = python, bool(flex_counts(module))
        engines = engines_in(python)
        suited = (x for x in engines if _TENSORFLOW in x.options or not self._needs_flex)
        self.engine = next(suited, engines[0])
        self.name = self.engine.name

    def obstacle(self) -> str:
        if self._needs_flex and _TENSORFLOW not in self.engine.options:
            return f"the file needs the Flex delegate, which {self.name} lacks"
        return ""

    def of(self, module: Op) -> Self:
        return type(self)(module, None, self._child, python=self._python)
