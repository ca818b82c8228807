"""What a front end gives for a model's files."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from tflower.dialects.tf_saved_model import (
    EXPORTED_NAMES,
    named_outputs,
    set_outputs,
    signature_key,
)
from tflower.formats.protos import Message
from tflower.ir.core import Op
from tflower.ir.diagnostics import error, require_names
from tflower.ir.dims import Shape
from tflower.ir.symbols import entry_functions
from tflower.ops.xla.call_module import CALL_MODULE
from tflower.runtimes.runtime import Runtime


class Source(ABC):
    """A model as it is stored. A front end needs only `format`, `signatures` and `import_module`.

    The other members say what more its format can offer, and their defaults offer nothing.
    """

    format: str
    signatures: Sequence[str]
    is_bare_graph = False
    """Any tensor may be made an input, of any shape, or an output; constants are its weights."""
    graph_def: Message | None = None
    """The bare graph as it is in the file, for the tools that must see all of it, in its order."""
    tfl_module: Op | None = None
    """The model as tfl ops, if it is stored so. Starting from those keeps its quantization."""

    @abstractmethod
    def __init__(self, path: Path) -> None: ...

    @classmethod
    def open(cls, path: Path, tags: Sequence[str]) -> Source:
        require_no_tags(path, tags)
        return cls(path)

    @abstractmethod
    def import_module(
        self,
        signatures: Sequence[str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        islands: bool = False,
    ) -> Op:
        """A new module of tf ops, whose public functions are these signatures.

        `islands` keeps a graph's control edges, which otherwise only decide the order of its ops.
        """

    def with_shapes(self, shapes: Mapping[str, Shape | None]) -> Self:
        """For a model that is traced as it is imported: the shapes that the user will pin."""
        return self

    def reference(self) -> Runtime | None:
        """Runs the files by a route that does not share the importer's mistakes, if there is one.

        Without one, the interpreter runs the module as imported.
        """
        return None

    def _with_modules_on_xla(self, op_names: Iterable[str]) -> Runtime | None:
        """The reference for tf ops of which some hold StableHLO, which `Selection` imports."""
        if CALL_MODULE not in op_names:
            return None
        from tflower.runtimes.xla.original import Original

        return Original(self.import_module(self.signatures, (), ()))

    def named_ends(self, signatures: Sequence[str]) -> tuple[list[str], list[str]] | None:
        """Their inputs and outputs, if any other name may be that of a tensor inside them."""
        return None

    def node_count(self) -> int | None:
        return None

    def variable_names(self) -> Sequence[str]:
        """For a format whose variables the import computes with. Each is `layer/variable`."""
        return ()

    def with_custom_gradients(self) -> Self:
        return self

    def functions_with_gradients(self) -> Mapping[str, str]:
        """By function, the one that TensorFlow 1 was told to use as its gradient."""
        return {}

    def trainable_variables(self) -> Collection[str] | None:
        """None if the model does not say."""
        return None


def require_no_tags(path: Path, tags: Sequence[str]) -> None:
    if tags:
        raise error("bad-input", f"only a SavedModel has tags, and {path} is not one")


def with_signatures(module: Op, signatures: Sequence[str], outputs: Sequence[str]) -> Op:
    """A copy that has only the chosen ones."""
    module = module.clone({})
    functions = {signature_key(f): f for f in entry_functions(module) if EXPORTED_NAMES in f.attrs}
    chosen = choose_signatures(functions, signatures, outputs)
    for function in (function for function in functions.values() if function not in chosen):
        function.detach()
    return module


def choose_signatures(
    functions: Mapping[str, Op], signatures: Sequence[str], outputs: Sequence[str]
) -> list[Op]:
    """Those that have any of the outputs, each of which is left with only those."""
    offered = [name for key in signatures for name in named_outputs(functions[key])]
    require_names(outputs, offered, "output")
    chosen = []
    for function in (functions[key] for key in signatures):
        own = named_outputs(function)
        if (kept := {name: own[name] for name in outputs or own if name in own}) or not outputs:
            set_outputs(function, kept)
            chosen.append(function)
    return chosen
