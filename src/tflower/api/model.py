"""A model, with the user's choice of what in it to compile."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.formats.files import UNNAMED, PathLike, os_errors, require_apart
from tflower.formats.inputs import ShapeLike, as_constant, as_feeds, parse_shape, shape_text
from tflower.frontends.locating import Located
from tflower.frontends.opening import Source, open_source
from tflower.frontends.tensorflow.frozen import DEFAULT_SIGNATURE, FrozenGraph
from tflower.frontends.tensorflow.saved_model import SavedModel
from tflower.ir.collector import collector_paused
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, error, listed, suggestion
from tflower.ir.dims import Shape, Symbol
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array, TensorType
from tflower.passes import pipeline
from tflower.passes.inline import require_bounded_expansion
from tflower.passes.pin_inputs import pin_type, pin_value
from tflower.runtimes.numpy.session import Session, State

if TYPE_CHECKING:
    from tflower.runtimes.xla.jax_function import JaxFunction

BACKENDS = ("numpy", "xla")


def load(
    path: PathLike,
    *,
    signatures: Sequence[str] = (),
    tags: Sequence[str] = (),
    inputs: Mapping[str, ShapeLike | None] | Sequence[str] = (),
    constants: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
) -> Model:
    """Opens a SavedModel, a GraphDef, a .meta, .mlir or .tflite file, or an archive of one.

    Args:
        signatures: The signatures to keep. By default, all that serve.
        tags: Chooses among a SavedModel's graphs. By default the only one, else `serve`.
        inputs: Names, each with a shape or None. In a GraphDef any `node` or `node:port` will
            do, and the graph is cut there. A shape is text such as "?x80", or a sequence in
            which None is an unknown size and a string names one.
        constants: Inputs to fix, with their values.
        outputs: A GraphDef's tensors, or some of a signature's outputs.
    """
    shapes = dict(inputs) if isinstance(inputs, Mapping) else dict.fromkeys(_names(inputs))
    return Model(
        Path(path), _names(signatures), _names(tags), shapes, dict(constants or {}), _names(outputs)
    )


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


class Model:
    """What `tflower.load` returns."""

    def __init__(
        self,
        path: Path,
        signatures: Sequence[str],
        tags: Sequence[str],
        shapes: Mapping[str, ShapeLike | None],
        constants: Mapping[str, Any],
        outputs: Sequence[str],
        source: Source | None = None,
        located: Located | None = None,
    ) -> None:
        """With a `source`, nothing is opened. It is in memory, or in the files of `located`."""
        symbols: dict[str, Symbol] = {}
        self._shapes = {
            name: None if s is None else parse_shape(name, s, symbols) for name, s in shapes.items()
        }
        self._constants, self._outputs = constants, outputs
        with os_errors("read", path), PassManager().stage("read"):
            self._located = located if source else Located(path)
            self._path = self._located.path if self._located else path
            self._source = source or open_source(self._path, tags)
        offered = self._source.signatures
        for key in (key for key in signatures if key not in offered):
            raise error(
                "unknown-name",
                f"there is no signature '{key}'",
                hint=suggestion(key, offered, "signatures"),
            )
        self._signatures = list(signatures) or sorted(
            offered, key=lambda key: key != DEFAULT_SIGNATURE
        )
        self._are_all_wanted = len(signatures) > 1
        self._sessions: dict[tuple[str, ...], Session] = {}
        self._state: State = {}
        self.last_run: dict[str, Any] = {}
        """Plain data on the latest `run`: its backend and, for XLA, how many ops ran where."""

    @property
    def signatures(self) -> list[str]:
        """The keys of the chosen signatures."""
        return list(self._signatures)

    def run(
        self, feeds: Mapping[str, Any], *, signature: str | None = None, backend: str = "numpy"
    ) -> dict[str, Array]:
        """Runs one call. Variables keep their values between calls.

        In a GraphDef the keys of `feeds` may be any tensors. Strings come back as `bytes` objects.
        With the backend "xla", only what XLA cannot run is left to the NumPy interpreter, and
        `last_run` says how much that was.
        """
        if backend not in BACKENDS:
            hint = suggestion(backend, BACKENDS, "backends")
            raise error("bad-usage", f"'{backend}' is not a backend", hint=hint)
        key = self._choose(signature)
        cuts = sorted(set(feeds) - {UNNAMED}) if isinstance(self._source, FrozenGraph) else []
        with collector_paused(), PassManager().stage("run"):
            session = self._xla_session(cuts) if backend == "xla" else self._session(key, cuts)
            results = session.run(key, as_feeds(feeds, named_inputs(session.functions[key])))
        self.last_run = {"backend": backend, **session.report}
        return {name: np.array(result) for name, result in results.items()}

    def _session(self, key: str, cuts: Sequence[str]) -> Session:
        if (name := ("numpy", key, *cuts)) not in self._sessions:
            self._sessions[name] = Session(self._import([key], cuts), self._state)
        return self._sessions[name]

    def _xla_session(self, cuts: Sequence[str]) -> Session:
        from tflower.runtimes.xla.session import XlaSession

        if (name := ("xla", *cuts)) not in self._sessions:
            self._sessions[name] = XlaSession(self._import((), cuts), self._state)
        return self._sessions[name]

    def to_jax(self, signature: str | None = None) -> JaxFunction:
        """A function from a dict of arrays to a dict of arrays, which works inside `jax.jit`."""
        from tflower.backends.stablehlo import xla

        xla.require("to_jax")
        from tflower.runtimes.xla.jax_function import JaxFunction

        with collector_paused(), PassManager().stage("import"):
            return JaxFunction(self, self._choose(signature))

    def inspect(self, *, html: PathLike | None = None, **quantization: Any) -> dict[str, Any]:
        """Signatures, op counts, weight size and whether it converts, as `inspect --json` gives.

        `html` also draws the graph there. With `quantize` and the settings that go with it in
        `convert`, that page has each layer's error.
        """
        from tflower.tools.describe.model import describe

        if html is not None:
            from tflower.tools.viewer.document import write_page

            return write_page(self, html, **quantization)
        for name in quantization:
            raise error("bad-usage", f"'{name}' needs html")
        with collector_paused():
            return describe(self)

    def __repr__(self) -> str:
        return f"<tflower.Model: {self._source.format} {self._given_path}>"

    @property
    def _given_path(self) -> Path:
        """An archive's own, and not that of the folder which it was unpacked to."""
        return self._located.given if self._located else self._path

    def _only_signature(self) -> str:
        """For a target that holds one."""
        if self._are_all_wanted:
            raise error(
                "bad-usage", f"this format holds one signature, not {listed(self._signatures)}"
            )
        return self._choose(None)

    def _require_apart(self, output: Path) -> None:
        for path in (self._path, self._given_path):
            require_apart(output, path)

    def _choose(self, signature: str | None) -> str:
        keys = self._signatures
        if signature is None and self._outputs and len(keys) > 1:
            keys = self._signatures_with_outputs
        if signature is not None and signature not in keys:
            raise error(
                "unknown-name",
                f"there is no signature '{signature}'",
                hint=suggestion(signature, keys, "signatures"),
            )
        if signature is None and len(keys) > 1 and DEFAULT_SIGNATURE not in keys:
            raise error(
                "bad-input",
                "the model has several signatures",
                hint=f"choose with --signature among: {listed(keys)}",
            )
        return signature or (keys[0] if len(keys) == 1 else DEFAULT_SIGNATURE)

    @functools.cached_property
    def _signatures_with_outputs(self) -> list[str]:
        return [signature_key(function) for function in entry_functions(self._import())]

    def _import(
        self, signatures: Sequence[str] = (), cuts: Sequence[str] = (), islands: bool = False
    ) -> Op:
        """A new module, with the chosen shapes and constants in place.

        `islands` keeps a graph's control edges, which otherwise only decide the order of its ops.
        """
        names = list(dict.fromkeys([*self._shapes, *self._constants, *cuts]))
        with os_errors("read", self._path):
            choice = signatures or self._signatures, names, self._outputs
            if islands and isinstance(self._source, FrozenGraph | SavedModel):
                module = self._source.import_module(*choice, islands=True)
            else:
                module = self._source.import_module(*choice)
        require_bounded_expansion(module)
        inputs = {function: named_inputs(function) for function in entry_functions(module)}
        offered = list(dict.fromkeys(name for own in inputs.values() for name in own))
        # One signature of several may rightly lack an input that another has.
        if len(signatures or self._signatures) == len(self._signatures):
            for name in (name for name in names if name not in offered):
                raise error(
                    "unknown-name",
                    f"there is no input '{name}'",
                    hint=suggestion(name, offered, "inputs"),
                )
        for function, own in inputs.items():
            for name, value in own.items():
                if (shape := self._shapes.get(name)) is not None:
                    pin_type(function, value, self._pinned(name, value, shape))
                elif name in self._shapes and not value.has_rank and not cuts:
                    pin_type(function, value, self._inferred(name, value))
                if name in self._constants:
                    array = as_constant(name, self._constants[name], value.tensor_type)
                    pin_value(function, value, name, Constant.of(array, value.dtype))
        return module

    def _pinned(self, name: str, value: Value, shape: Shape) -> TensorType:
        """A GraphDef's shape may be overridden. A signature's was traced into its functions."""
        declared, wanted = value.tensor_type, value.tensor_type.with_shape(shape)
        if isinstance(self._source, FrozenGraph):
            return wanted
        if not declared.admits(shape):
            stated, given = shape_text(declared.shape), shape_text(shape)
            message = f"input '{name}' has shape {stated}, so it cannot be {given}"
            raise error("bad-input", message, hint="only unknown sizes can be pinned")
        return declared.refined(wanted)

    def _inferred(self, name: str, value: Value) -> TensorType:
        """The shape of a tensor at which a GraphDef is cut, from the part that is cut off."""
        if isinstance(self._source, FrozenGraph):
            try:
                upstream = self._source.import_module(self._signatures, (), [name])
                PassManager().run(upstream, pipeline.PASSES)
            except Error:
                return value.tensor_type
            return value.tensor_type.with_shape(
                named_outputs(entry_functions(upstream)[0])[name].tensor_type.erased.shape
            )
        return value.tensor_type
