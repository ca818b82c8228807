"""Opens a model, whatever its format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from tflower.dialects.tf_saved_model import (
    EXPORTED_NAMES,
    bound_inputs,
    named_outputs,
    set_outputs,
    signature_key,
)
from tflower.formats import require_fetched
from tflower.formats.protos import decode_text
from tflower.frontends.tensorflow.checkpointed import CheckpointedGraph
from tflower.frontends.tensorflow.frozen import FrozenGraph
from tflower.frontends.tensorflow.saved_model import FILE_NAMES, SavedModel
from tflower.frontends.tensorflow.values import decode_opaque_tensors, file_errors
from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.ir.verifier import verify
from tflower.passes.pin_inputs import name_explicitly
from tflower.passes.placeholders import replace_placeholders

_IDLE = ("tf.NoOp", "tf.Const", "func.return")


class Source(Protocol):
    @property
    def format(self) -> str: ...

    @property
    def signatures(self) -> Sequence[str]: ...

    def import_module(
        self, signatures: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Op:
        """A new module, whose public functions are these signatures."""


def open_source(path: Path, tags: Sequence[str]) -> Source:
    """`path` is a SavedModel's folder, or a file."""
    if path.is_dir():
        path = next(path / name for name in FILE_NAMES if (path / name).is_file())
    if path.name in FILE_NAMES:
        return SavedModel(path, tags)
    if tags:
        raise error("bad-input", f"only a SavedModel has tags, and {path} is not one")
    if path.is_file():
        with path.open("rb") as file, file_errors():
            require_fetched(file.read(64), path)
    if _is_tflite(path):
        return TfliteFile(path)
    kinds: dict[str, Callable[[Path], Source]] = {".mlir": MlirFile, ".meta": CheckpointedGraph}
    return kinds.get(path.suffix.lower(), FrozenGraph)(path)


def _is_tflite(path: Path) -> bool:
    """A pipe is judged by its name alone, since reading it would use it up."""
    if (is_named := path.suffix.lower() in (".tflite", ".lite")) or not path.is_file():
        return is_named
    with path.open("rb") as file:
        return file.read(8)[4:] == b"TFL3"


def _choose_signatures(
    functions: Mapping[str, Op], signatures: Sequence[str], outputs: Sequence[str]
) -> list[Op]:
    """Those that have any of the outputs, each of which is left with only those."""
    offered = [name for key in signatures for name in named_outputs(functions[key])]
    for name in (name for name in outputs if name not in offered):
        hint = suggestion(name, offered, "outputs")
        raise error("unknown-name", f"there is no output '{name}'", hint=hint)
    chosen = []
    for function in (functions[key] for key in signatures):
        own = named_outputs(function)
        if (kept := {name: own[name] for name in outputs or own if name in own}) or not outputs:
            set_outputs(function, kept)
            chosen.append(function)
    return chosen


class TfliteFile:
    """It is imported as tf ops, for `run` and the other targets, unless `keeps_tfl` is set."""

    format = "TFLite"
    keeps_tfl = False

    def __init__(self, path: Path) -> None:
        from tflower.frontends.tflite.reader import read

        with path.open("rb") as file:
            self.module = read(file, str(path))
        self.signatures = list(self._by_key(self.module))

    @staticmethod
    def _by_key(module: Op) -> dict[str, Op]:
        return {signature_key(f): f for f in entry_functions(module) if EXPORTED_NAMES in f.attrs}

    def import_module(
        self, signatures: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Op:
        from tflower.backends.tflite.newer_fields import require_understood
        from tflower.frontends.tflite.raising import raised

        if not self.keeps_tfl:
            require_understood(self.module)
        functions = self._by_key(module := self.module.clone({}))
        chosen = _choose_signatures(functions, signatures, outputs)
        for function in (function for function in functions.values() if function not in chosen):
            function.detach()
        return module if self.keeps_tfl else raised(module).module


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


class ModuleSource:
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
        self, signatures: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Op:
        module = self._module.clone({})
        functions = {signature_key(function): function for function in entry_functions(module)}
        chosen = _choose_signatures(functions, signatures, outputs)
        for function in functions.values():
            function.attrs["sym_visibility"] = "private"
        for function in (f for f in chosen if named_outputs(f) or bound_inputs(f)):
            del function.attrs["sym_visibility"]
            module.body.insert(function.detach())
        return module


class MlirFile(ModuleSource):
    format = "MLIR"

    def __init__(self, path: Path) -> None:
        from tflower.ir.text.parser import parse

        with file_errors():
            module = parse(decode_text(path.read_bytes(), path), str(path))
        super().__init__(module, str(path))
