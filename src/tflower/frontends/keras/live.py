"""A model that is in the caller's own Keras, on whichever back end that has."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tflower.formats.files import os_errors
from tflower.frontends.keras.source import KerasModel
from tflower.frontends.locating import Located
from tflower.frontends.opening import open_source
from tflower.frontends.selection import Selection
from tflower.frontends.source import Source, require_no_tags
from tflower.ir.diagnostics import error
from tflower.ir.names import Names
from tflower.ir.pass_manager import PassManager

_PATH = Path("<model>")


def package_of(model: Any) -> Any:
    """The Keras that it is a model of. None if it is not a model."""
    packages = (sys.modules.get(name) for name in ("keras", "tf_keras"))
    return next((x for x in packages if x and isinstance(model, x.Model)), None)


def open_live(given: Any, tags: Sequence[str], custom_objects: Mapping[str, Any]) -> Selection:
    """`given` is a model, or the path of one to build with the caller's own objects."""
    path = Path(given) if isinstance(given, str | os.PathLike) else _PATH
    require_no_tags(path, tags)
    with os_errors("read", path), PassManager().stage("read"):
        if path is _PATH:
            return Selection(_live(given))
        located = Located(path)
        return Selection(_with_custom_objects(located.path, custom_objects), located)


def _live(model: Any) -> Source:
    if (keras := package_of(model)) is None:
        raise error("bad-usage", f"a {type(model).__name__} is neither a path nor a Keras model")
    if keras.backend.backend() not in ("jax", "tensorflow"):
        return _by_way_of("model.keras", lambda path: model.save(path))
    if not getattr(model, "inputs", None):
        shape = (model.get_build_config() or {}).get("input_shape")
        if not isinstance(shape, list | tuple) or not isinstance(shape[-1], int):
            hint = "wrap it: x = keras.Input(shape); model = keras.Model(x, model(x))"
            raise error("unknown-shape", "the model does not state its inputs", hint=hint)
        x = keras.Input(shape[1:], name="input")
        model = keras.Model(x, model(x))
    inputs, outputs = (
        [x._keras_history[0].name for x in xs] for xs in (model.inputs, model.outputs)
    )
    return _functional(keras, model, inputs, outputs)


def _with_custom_objects(path: Path, custom_objects: Mapping[str, Any]) -> Source:
    """The objects belong to the caller's Keras, so the model is built there."""
    keras: Any = sys.modules.get("keras")
    if not hasattr(keras, "ops") or keras.backend.backend() not in ("jax", "tensorflow"):
        message = "custom_objects needs Keras 3 to be imported, on JAX or TensorFlow"
        hint = "set KERAS_BACKEND=jax and import keras; with tf_keras, give the live model"
        raise error("bad-usage", message, hint=hint)
    from tflower.frontends.keras.loading import load

    return _functional(keras, *load(path, keras.saving.get_custom_objects() | dict(custom_objects)))


def _functional(
    keras: Any,
    model: Any,
    inputs: Sequence[str],
    outputs: Sequence[str],
    layers: Mapping[str, str] | None = None,
) -> Source:
    if keras.backend.backend() == "jax":
        from tflower.runtimes.keras.program import Program

        return KerasModel(_PATH, Program(model, inputs, outputs, layers))
    tf, names = importlib.import_module("tensorflow"), Names(first=1)
    keys = [names.claim(name, "_") for name in outputs]

    def serve(*tensors: Any) -> dict[str, Any]:
        packed = tf.nest.pack_sequence_as(getattr(model, "_functional", model).input, tensors)
        return dict(zip(keys, tf.nest.flatten(model(packed, training=False)), strict=True))

    def export(folder: Path) -> None:
        pairs = zip(inputs, model.inputs, strict=True)
        archive = keras.export.ExportArchive()
        archive.track(model)
        specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in pairs]
        archive.add_endpoint("serving_default", serve, specs)
        with contextlib.redirect_stdout(io.StringIO()):
            archive.write_out(str(folder))

    return _by_way_of("saved_model", export)


def _by_way_of(name: str, save: Callable[[Path], object]) -> Source:
    """The files last as long as the source."""
    folder = tempfile.TemporaryDirectory(prefix="tflower-")
    with contextlib.ExitStack() as held:
        save(path := Path(held.enter_context(folder), name))
        source = open_source(path, ())
        weakref.finalize(source, held.pop_all().close)
    return source
