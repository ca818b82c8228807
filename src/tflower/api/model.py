"""A model, with the user's choice of what in it to compile."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, get_args

import numpy as np

from tflower.dialects.tf_saved_model import named_inputs
from tflower.formats.files import UNNAMED, PathLike
from tflower.formats.inputs import ShapeLike, as_feeds
from tflower.frontends.selection import Selection, parse_shapes
from tflower.ir.collector import collector_paused
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.pass_manager import PassManager
from tflower.ir.types import Array
from tflower.runtimes.numpy.session import Backend as Backend
from tflower.runtimes.numpy.session import RunReport as RunReport
from tflower.runtimes.numpy.session import Session, State

if TYPE_CHECKING:
    from tflower.conversion.request import MeasuringSettings
    from tflower.runtimes.xla.jax_function import JaxFunction
    from tflower.tools.describe.description import Description

BACKENDS = get_args(Backend)


def load(
    path: PathLike | Any,
    *,
    signatures: Sequence[str] = (),
    tags: Sequence[str] = (),
    inputs: Mapping[str, ShapeLike | None] | Sequence[str] = (),
    constants: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    custom_objects: Mapping[str, Any] | None = None,
) -> Model:
    """Opens a SavedModel, a GraphDef, a Keras model, StableHLO, a .meta, .mlir or .tflite file.

    Args:
        path: It may also be an archive with a model in it, or a live Keras model.
        signatures: The signatures to keep. By default, all that serve.
        tags: Chooses among a SavedModel's graphs. By default the only one, else `serve`.
        inputs: Names, each with a shape or None. In a GraphDef or a SavedModel any `node` or
            `node:port` will do, and the graph is cut there. A shape is text such as "?x80", or a
            sequence in which None is an unknown size and a string names one.
        constants: Inputs to fix, with their values.
        outputs: Some of a signature's outputs, or tensors that are named as for `inputs`.
        custom_objects: For a Keras file, its own classes and functions by name, and a function
            for each Lambda layer by the layer's name.
    """
    shapes = dict(inputs) if isinstance(inputs, Mapping) else dict.fromkeys(_names(inputs))
    parsed = parse_shapes(shapes)
    selection = replace(
        _opened(path, _names(tags), custom_objects),
        named_signatures=_names(signatures),
        shapes=parsed,
        constants=dict(constants or {}),
        outputs=_names(outputs),
    )
    if parsed or constants or outputs:
        from tflower.frontends.cutting import with_cuts

        with collector_paused(), PassManager().stage("cut"):
            selection = with_cuts(selection)
    return Model(selection)


def _opened(given: Any, tags: Sequence[str], custom_objects: Mapping[str, Any] | None) -> Selection:
    is_path = isinstance(given, str | os.PathLike)
    if is_path and custom_objects is None:
        return Selection.open(given, tags)
    from tflower.frontends.keras.live import open_live

    return open_live(given, tags, custom_objects or {})


def selection_of(model: Model | PathLike) -> Selection:
    """What the layers below the API work on."""
    return model._selection if isinstance(model, Model) else _opened(model, (), None)


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


class Model:
    """What `tflower.load` returns."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._sessions: dict[tuple[str, ...], Session] = {}
        self._state: State = {}
        self.last_run: RunReport = {}
        """Plain data on the latest `run`: its backend and, for XLA, how many ops ran where."""

    @property
    def signatures(self) -> list[str]:
        """The keys of the chosen signatures."""
        return self._selection.signatures

    def run(
        self, feeds: Mapping[str, Any], *, signature: str | None = None, backend: Backend = "numpy"
    ) -> dict[str, Array]:
        """Runs one call. Variables keep their values between calls.

        In a GraphDef the keys of `feeds` may be any tensors. Strings come back as `bytes` objects.
        With the backend "xla", only what XLA cannot run is left to the NumPy interpreter, and
        `last_run` says how much that was.
        """
        if backend not in BACKENDS:
            hint = suggestion(backend, BACKENDS, "backends")
            raise error("bad-usage", f"'{backend}' is not a backend", hint=hint)
        key = self._selection.choose(signature)
        cuts = sorted(set(feeds) - {UNNAMED}) if self._selection.source.is_bare_graph else []
        with collector_paused(), PassManager().stage("run"):
            session = self._xla_session(cuts) if backend == "xla" else self._session(key, cuts)
            results = session.run(key, as_feeds(feeds, named_inputs(session.functions[key])))
        self.last_run = {"backend": backend, **session.report}
        return {name: np.array(result) for name, result in results.items()}

    def _session(self, key: str, cuts: Sequence[str]) -> Session:
        if (name := ("numpy", key, *cuts)) not in self._sessions:
            self._sessions[name] = Session(self._selection.import_module([key], cuts), self._state)
        return self._sessions[name]

    def _xla_session(self, cuts: Sequence[str]) -> Session:
        from tflower.runtimes.xla.session import XlaSession

        if (name := ("xla", *cuts)) not in self._sessions:
            self._sessions[name] = XlaSession(self._selection.import_module((), cuts), self._state)
        return self._sessions[name]

    def to_jax(self, signature: str | None = None) -> JaxFunction:
        """A function from a dict of arrays to a dict of arrays, which works inside `jax.jit`."""
        from tflower.backends.stablehlo import xla

        xla.require("to_jax")
        from tflower.runtimes.xla.jax_function import JaxFunction

        with collector_paused(), PassManager().stage("import"):
            return JaxFunction(
                self._selection.import_module([self._selection.choose(signature)]), self
            )

    def inspect(
        self,
        *,
        html: PathLike | None = None,
        verify: bool = True,
        **quantization: Unpack[MeasuringSettings],
    ) -> Description:
        """Signatures, op counts, weight size and whether it converts, as `inspect --json` gives.

        `html` also draws the graph there, beside its conversion to TFLite. `verify`, `quantize` and
        the settings that go with that are as in `convert`.
        """
        from tflower.tools.describe.model import describe

        if html is not None:
            from tflower.tools.viewer.document import write_page

            return write_page(self._selection, html, verify, quantization)
        for name in quantization:
            raise error("bad-usage", f"'{name}' needs html")
        with collector_paused():
            return describe(self._selection)

    def __repr__(self) -> str:
        return f"<tflower.Model: {self._selection.source.format} {self._selection.given_path}>"
