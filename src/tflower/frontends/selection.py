"""A source, with the user's choice of what in it to compile."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects.tf_saved_model import (
    DEFAULT_SIGNATURE,
    named_inputs,
    named_outputs,
    signature_key,
)
from tflower.formats.files import PathLike, os_errors, require_apart
from tflower.formats.inputs import ShapeLike, as_constant, parse_shape, shape_text
from tflower.frontends.locating import Located
from tflower.frontends.opening import open_source
from tflower.frontends.source import Source, with_signatures
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, error, listed, require_names
from tflower.ir.dims import Shape, Symbol
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.ops.xla.call_module import CALL_MODULE
from tflower.passes import pipeline
from tflower.passes.inline import require_bounded_expansion
from tflower.passes.pin_inputs import forget_recorded_sizes, pin_type, pin_value


def parse_shapes(given: Mapping[str, ShapeLike | None]) -> dict[str, Shape | None]:
    """A size that has a name is the same in all of them."""
    symbols: dict[str, Symbol] = {}
    return {name: None if s is None else parse_shape(name, s, symbols) for name, s in given.items()}


@dataclass(frozen=True, eq=False)
class Selection:
    source: Source
    located: Located | None = None
    """Its files. A graph that is built in memory has none."""
    named_signatures: Sequence[str] = ()
    shapes: Mapping[str, Shape | None] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)
    outputs: Sequence[str] = ()

    @staticmethod
    def open(path: PathLike, tags: Sequence[str] = ()) -> Selection:
        """With nothing chosen."""
        with os_errors("read", path := Path(path)), PassManager().stage("read"):
            located = Located(path)
            return Selection(open_source(located.path, tags), located)

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", self.source.with_shapes(self.shapes))
        require_names(self.named_signatures, self.source.signatures, "signature")

    @property
    def signatures(self) -> list[str]:
        return list(self.named_signatures) or sorted(
            self.source.signatures, key=lambda key: key != DEFAULT_SIGNATURE
        )

    @property
    def path(self) -> Path:
        """The model's file or folder."""
        return self.located.root if self.located else Path("<graph>")

    @property
    def given_path(self) -> Path:
        """An archive's own, and not that of the folder which it was unpacked to."""
        return self.located.given if self.located else self.path

    def require_apart(self, output: Path) -> None:
        for path in (self.path, self.given_path):
            require_apart(output, path)

    def only_signature(self) -> str:
        """For a target that holds one."""
        if len(self.named_signatures) > 1:
            message = f"this format holds one signature, not {listed(self.signatures)}"
            raise error("bad-usage", message)
        return self.choose()

    def choose(self, signature: str | None = None) -> str:
        """The one given, or else the evident one."""
        keys = self.signatures
        if signature is not None:
            require_names([signature], keys, "signature")
            return signature
        if self.outputs and len(keys) > 1:
            keys = self._signatures_with_outputs
        if len(keys) > 1 and DEFAULT_SIGNATURE not in keys:
            hint = f"choose with --signature among: {listed(keys)}"
            raise error("bad-input", "the model has several signatures", hint=hint)
        return keys[0] if len(keys) == 1 else DEFAULT_SIGNATURE

    def only(self, *signatures: str) -> Selection:
        return replace(self, named_signatures=list(map(self.choose, signatures)))

    @functools.cached_property
    def _signatures_with_outputs(self) -> list[str]:
        return [signature_key(function) for function in entry_functions(self.import_module())]

    def import_module(
        self, signatures: Sequence[str] = (), cuts: Sequence[str] = (), islands: bool = False
    ) -> Op:
        """A new module of tf ops, with the chosen shapes and constants in place.

        `cuts` are more inputs, of any shape. `islands` is as in `Source.import_module`.
        """
        keys, names = signatures or self.signatures, [*self.shapes, *self.constants, *cuts]
        with os_errors("read", self.path):
            module = self.source.import_module(keys, [*dict.fromkeys(names)], self.outputs, islands)
        # One signature of several may rightly lack an input that another has.
        self._pin(module, names if len(keys) == len(self.signatures) else (), infers=not cuts)
        if not islands and (calls := [op for op in module.walk() if op.name == CALL_MODULE]):
            from tflower.frontends.stablehlo.call_modules import import_calls

            import_calls(module, calls, self.source)
        return module

    def import_tfl(self) -> Op:
        """As `import_module`, but as tfl ops. The source must have a `tfl_module`."""
        from tflower.frontends.tflite.resizing import settle_shapes

        assert self.source.tfl_module is not None
        for function in entry_functions(self.source.tfl_module):
            for name, value in named_inputs(function).items():
                if name in self.constants and quantization_of(value):
                    raise error("bad-input", f"input '{name}' is quantized, so it cannot be fixed")
        module = with_signatures(self.source.tfl_module, self.signatures, self.outputs)
        self._pin(module, [*self.shapes, *self.constants])
        if self.shapes or self.constants or self.outputs:
            settle_shapes(module)
        return module

    def _pin(self, module: Op, required: Sequence[str], infers: bool = False) -> None:
        require_bounded_expansion(module)
        inputs = {function: named_inputs(function) for function in entry_functions(module)}
        offered = list(dict.fromkeys(name for own in inputs.values() for name in own))
        require_names(required, offered, "input")
        for function, own in inputs.items():
            for name, value in own.items():
                if (shape := self.shapes.get(name)) is not None:
                    if not value.tensor_type.admits(shape):
                        forget_recorded_sizes(module)
                    pin_type(function, value, self._pinned(name, value, shape))
                elif name in self.shapes and not value.has_rank and infers:
                    pin_type(function, value, self._inferred(name, value))
                if name in self.constants:
                    array = as_constant(name, self.constants[name], value.tensor_type)
                    pin_value(function, value, name, Constant.of(array, value.dtype))

    def _pinned(self, name: str, value: Value, shape: Shape) -> TensorType:
        """A GraphDef's shape may be overridden. A signature's was traced into its functions."""
        declared, wanted = value.tensor_type, value.tensor_type.with_shape(shape)
        if self.source.is_bare_graph:
            return wanted
        if not declared.admits(shape):
            stated, given = shape_text(declared.shape), shape_text(shape)
            message = f"input '{name}' has shape {stated}, so it cannot be {given}"
            raise error("bad-input", message, hint="only unknown sizes can be pinned")
        return declared.refined(wanted)

    def _inferred(self, name: str, value: Value) -> TensorType:
        """The shape of a tensor at which a GraphDef is cut, from the part that is cut off."""
        if self.source.is_bare_graph:
            try:
                upstream = self.source.import_module(self.signatures, (), [name])
                PassManager().run(upstream, pipeline.PASSES)
            except Error:
                return value.tensor_type
            return value.tensor_type.with_shape(
                named_outputs(entry_functions(upstream)[0])[name].tensor_type.erased.shape
            )
        return value.tensor_type
