"""A .tflite file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from tflower.backends.tflite.builtins import has_stablehlo_without_kernel
from tflower.backends.tflite.newer_fields import require_understood
from tflower.dialects.tf_saved_model import (
    EXPORTED_NAMES,
    signature_key,
)
from tflower.frontends.source import Source, with_signatures
from tflower.frontends.tflite.reader import read
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions
from tflower.runtimes.litert.runtime import LiteRT


class TfliteFile(Source):
    format = "TFLite"
    tfl_module: Op

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self.tfl_module = read(file, str(path))
        functions = entry_functions(self.tfl_module)
        self.signatures = [signature_key(f) for f in functions if EXPORTED_NAMES in f.attrs]

    def import_module(
        self,
        signatures: Sequence[str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        islands: bool = False,
    ) -> Op:
        from tflower.frontends.tflite.raising import raised

        require_understood(self.tfl_module)
        return raised(with_signatures(self.tfl_module, signatures, outputs)).module

    def reference(self) -> LiteRT | None:
        if has_stablehlo_without_kernel(self.tfl_module):
            return None
        return LiteRT(self.tfl_module, self._path)
