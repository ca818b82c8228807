"""Vela, as a runtime that compiles a file and cannot run it."""

from __future__ import annotations

import importlib.util
from pathlib import Path

from tflower.runtimes.litert.process import Engine
from tflower.runtimes.litert.runtime import DeviceRuntime


class Vela(DeviceRuntime):
    name = "Vela"
    profile = "integer-only"
    engine = Engine(name, Path(__file__).with_name("engine.py"), logs_reasons=True)
    only_compiles = True

    def obstacle(self) -> str:
        is_installed = importlib.util.find_spec("ethosu")
        return "" if is_installed else "it is not installed (pip install 'tflower[vela]')"
