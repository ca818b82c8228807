"""MLIR text of the tf dialects, and modules that are made in memory."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import (
    bound_inputs,
    named_outputs,
    signature_key,
)
from tflower.formats.protos import decode_text
from tflower.frontends.source import Source, choose_signatures, require_no_tags
from tflower.frontends.tensorflow.values import decode_opaque_tensors
from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.ir.verifier import verify
from tflower.passes.pin_inputs import name_explicitly
from tflower.passes.placeholders import replace_placeholders
from tflower.runtimes.runtime import Runtime

_IDLE = ("tf.NoOp", "tf.Const", "func.return")
_OF_STABLEHLO = re.compile(r"\b(?:stablehlo|chlo)\.\w|jax\.result_info|tflower\.name")
_OF_TENSORFLOW = re.compile(r'"tfl?\.\w+"\(|\btf_(?:executor|device|saved_model)\.|= tfl\.')


class ModuleSource(Source):
    """Its public functions are its signatures."""

    format = "graph"

    def __init__(self, module: Op, label: str) -> None:
        self._module = module
        verify(self._module)
        decode_opaque_tensors(self._module)
        replace_placeholders(self._module)
        _hide_initializers(self._module)
        functions, symbols = entry_functions(self._module), set(symbol_table(self._module))
        if not functions:
            raise error("no-signatures", f"{label} has no public function")
        for function in functions:
            if len(function.regions[0].blocks) > 1:
                raise error(
                    "unsupported-control-flow", "a function has several blocks", function.location
                )
            for name in sorted(set(bound_inputs(function).values()) - symbols):
                message = f"an input is bound to '{name}', which the module does not define"
                raise error("invalid-ir", message, function.location)
            name_explicitly(function)
        self.signatures = [signature_key(function) for function in functions]

    def import_module(
        self,
        signatures: Sequence[str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        islands: bool = False,
    ) -> Op:
        module = self._module.clone({})
        functions = {signature_key(function): function for function in entry_functions(module)}
        chosen = choose_signatures(functions, signatures, outputs)
        for function in functions.values():
            function.attrs["sym_visibility"] = "private"
        for function in (f for f in chosen if named_outputs(f) or bound_inputs(f)):
            del function.attrs["sym_visibility"]
            module.body.insert(function.detach())
        return module

    def reference(self) -> Runtime | None:
        return self._with_modules_on_xla(op.name for op in self._module.walk())


class MlirFile(ModuleSource):
    format = "MLIR"

    @classmethod
    def open(cls, path: Path, tags: Sequence[str]) -> Source:
        """StableHLO's text has the same suffix, so the ops in the file decide."""
        from tflower.ir.text.parser import parse

        require_no_tags(path, tags)
        text = decode_text(code := path.read_bytes(), path)
        if _OF_STABLEHLO.search(text) and not _OF_TENSORFLOW.search(text):
            from tflower.frontends.stablehlo.source import StablehloFile

            return StablehloFile(path, code)
        module = parse(text, str(path))
        if tfl.FILE in module.attrs:
            from tflower.frontends.tflite.text.spelling import unspell

            verify(module)
            unspell(module)
        return cls(module, str(path))


def _hide_initializers(module: Op) -> None:
    """They are public, but are not signatures. Nothing would run them, so they must be idle."""
    symbols = symbol_table(module)
    listing = (op for op in module.body if op.name == "tf_saved_model.session_initializer")
    for function in (symbols.get(name) for op in listing for name in symbols_in(op.attrs)):
        if function is not None:
            inner = (op.name for op in function.walk()[1:])
            if any(name not in _IDLE and not name.startswith("tf_executor.") for name in inner):
                message = "the module has an initializer, which tflower runs only in a SavedModel"
                raise error("unsupported-signature", message, hint="give the SavedModel itself")
            function.attrs["sym_visibility"] = "private"
