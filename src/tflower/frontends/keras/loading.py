"""From a file to a live model of Keras 3."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keras

from tflower.frontends.keras import files
from tflower.frontends.keras.building import Builder
from tflower.frontends.keras.weights import load_weights
from tflower.ir.diagnostics import error


class Loaded(NamedTuple):
    model: Any
    """A functional one."""
    inputs: list[str]
    outputs: list[str]
    layers: Mapping[str, str] | None


def load(path: Path, custom_objects: Mapping[str, Any]) -> Loaded:
    stored = files.read(path)
    if stored.version < (2,):
        hint = "load it with Keras 2.2, and save it again"
        raise error(
            "bad-file", f"{path} is from Keras 1, and tflower reads 2.0 and later", hint=hint
        )
    match stored.config:
        case {"class_name": str(), "config": dict() | list()}:
            builder = Builder(stored, custom_objects)
        case _:
            raise error("bad-file", f"{path} has no whole description of a model")
    with warnings.catch_warnings(action="ignore"), keras.saving.custom_object_scope(custom_objects):
        root, inputs, outputs = builder.whole()
        load_weights(root, stored)
    return Loaded(builder.model, inputs, outputs, builder.names)


def program(path: Path) -> Any:
    """What the child process serves."""
    from tflower.runtimes.keras.program import Program

    keras.config.disable_traceback_filtering()
    return Program(*load(path, {}))
