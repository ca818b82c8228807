"""Builds a model from its config. Keras's own loader is not used, since it trusts the file more."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import keras

from tflower.frontends.keras import keras2, known, layers, tf_calls
from tflower.frontends.keras.files import Stored
from tflower.frontends.keras.values import decoded, leaves, mapped, plain
from tflower.frontends.keras.wiring import Tensor, name_of, wiring
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.locations import NameLoc
from tflower.runtimes.keras.faults import cause_of

LIVE_MODEL = "load the model in Keras, and give it to tflower.load in place of the path"
_FOR_TRAINING = ("_regularizer", "_constraint")
_POLICIES = ("Policy", "DTypePolicy", "FloatDTypePolicy")
_WEIGHT_SETTINGS = (keras.initializers, keras.regularizers, keras.constraints)


@dataclass(eq=False)
class Part:
    """An entry of the config, and what was built from it."""

    entry: dict[str, Any]
    layer: Any = None
    """None if the outputs do not need it."""
    parts: list[Part] = field(default_factory=list)
    """A model's layers, in the file's order, or the model that a wrapper holds."""

    @property
    def name(self) -> str:
        return name_of(self.entry)

    @property
    def is_model(self) -> bool:
        return self.entry["class_name"] in known.MODELS


class Builder:
    def __init__(self, stored: Stored, custom_objects: Mapping[str, Any]) -> None:
        self._stored, self._custom = stored, custom_objects
        self._is_keras_2 = stored.version < (3,)
        groups = (stored.by_path, *stored.by_layer.values())
        self._blank = layers.Blank(max((x.size for xs in groups for x in xs.values()), default=0))
        self._shared: dict[int, Part] = {}
        self.names: dict[str, str] = {}
        """The user's name for each layer. Keras 3 forbids some, and makes up others that clash."""

    def whole(self) -> tuple[Part, list[str], list[str]]:
        """A functional model, and the names of its inputs and of its outputs."""
        root = Part(self._stored.config)
        with self._blaming(root):
            if root.is_model and "input_layers" in root.entry["config"]:
                return root, *self._functional(root)
            chain = (
                self._parts(_layers_of(root.entry)) if root.is_model else [self._part(root.entry)]
            )
            name, x = self._first_input(root.entry)
            y = x
            for part in chain:
                y = y if part.entry["class_name"] == "InputLayer" else self._call(part, [y], {})
            root = Part(root.entry, parts=chain) if root.is_model else chain[0]
            self.model = keras.Model(x, y)
        return root, [name], [chain[-1].name] * len(self.model.outputs)

    @contextmanager
    def _blaming(self, part: Part) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except Exception as fault:
            message, place = f"Keras 3 cannot build it: {cause_of(fault)}", NameLoc(part.name)
            hint = f"if the file is whole, {LIVE_MODEL}"
            raise error("bad-graph", message, place, hint=hint) from fault

    def _name(self, name: str) -> str:
        own = f"{name.replace('/', '_')}.{len(self.names)}"
        self.names[own] = name
        return own

    def _parts(self, entries: list[Any], needed: set[str] | None = None) -> list[Part]:
        """Raises for all that it refuses."""
        parts: list[Part] = []
        refusals: list[Diagnostic] = []
        for entry in entries:
            try:
                is_needed = needed is None or name_of(entry) in needed
                parts.append(self._part(entry) if is_needed else Part(entry))
            except Error as failure:
                refusals += failure.diagnostics
        if refusals:
            raise Error(*refusals)
        return parts

    def _part(self, entry: dict[str, Any]) -> Part:
        if (key := entry.get("shared_object_id")) in self._shared:
            return Part(entry, self._shared[key].layer, self._shared[key].parts)
        part = Part(entry)
        with self._blaming(part):
            if not part.is_model:
                part.layer = self._layer(part)
            elif "input_layers" in entry["config"]:
                self._functional(part)
            else:
                part.parts = self._parts(_layers_of(entry))
                chain = [inner.layer for inner in part.parts]
                part.layer = keras.Sequential(chain, name=self._name(part.name))
        if key is not None:
            self._shared[key] = part
        return part

    def _functional(self, model: Part) -> tuple[list[str], list[str]]:
        wires = wiring(model.entry["config"], self._is_keras_2)
        inputs, outputs = leaves(wires.inputs), leaves(wires.outputs)
        needed = {call.layer for call in (*wires.calls, *inputs)}
        model.parts = self._parts(_layers_of(model.entry), needed)
        parts = {part.name: part for part in model.parts}
        results = {x[:2]: [parts[x.layer].layer.output] for x in inputs}

        def value(x: Any) -> Any:
            return results[x[:2]][x.output] if isinstance(x, Tensor) else x

        for call in wires.calls:
            found = self._call(parts[call.layer], *mapped(value, call[2:]))
            results[call[:2]] = keras.tree.flatten(found)
        for x in inputs:
            keras.layers.Identity()(value(x))  # Keras 3 rejects an input that nothing uses.
        sides = [mapped(value, wires.inputs), tf_calls.as_tensors(mapped(value, wires.outputs))]
        is_root = model.entry is self._stored.config
        sides = [leaves(x) if is_root else x[0] if _is_one(x) else x for x in sides]
        self.model = model.layer = keras.Model(
            *sides, name=self._name("" if is_root else model.name)
        )
        return [x.layer for x in inputs], [x.layer for x in outputs]

    def _call(self, part: Part, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        with self._blaming(part):
            if isinstance(part.layer, tf_calls.Function):
                return part.layer(self._name(part.name), arguments, keywords)
            arguments, keywords = tf_calls.as_tensors((arguments, keywords))
            if self._is_keras_2:
                arguments, keywords = keras2.migrated_call(part.entry, arguments, keywords)
            elif self._stored.version < (3, 16):  # These wrote a value, and overrode it to predict.
                keywords.pop("training", None)
            return part.layer(*arguments, **keywords)

    def _first_input(self, entry: dict[str, Any]) -> tuple[str, Any]:
        """Of a model that has no list of inputs."""
        first, names = entry, []
        while first["class_name"] in known.MODELS and _layers_of(first):
            first = _layers_of(first)[0]
            names.append(name_of(first))
        config = first["config"] if entry["class_name"] != "Sequential" or names else {}
        shapes = [config.get(key) for key in ("batch_shape", "batch_input_shape")]
        shapes.append((entry.get("build_config") or {}).get("input_shape"))
        if isinstance(entry["config"], dict):
            shapes.append(entry["config"].get("build_input_shape"))
        if not (shape := next(filter(None, map(plain, shapes)), None)):
            hint = "build it in Keras, with keras.Input, and save it again"
            raise error("unknown-shape", "the model does not state its input's shape", hint=hint)
        is_own = first["class_name"] == "InputLayer" and len(names) == 1
        name = names[0] if is_own else f"{names[0]}_input" if names else "input"
        dtype = config.get("dtype") if isinstance(config.get("dtype"), str) else None
        return name, keras.Input(batch_shape=shape, dtype=dtype, name=self._name(name))

    def _layer(self, part: Part) -> Any:
        entry, kind = part.entry, part.entry["class_name"]
        if (custom := self._custom_object(entry.get("registered_name"), kind)) is not None:
            return self._custom_layer(part, custom)
        if kind == "Lambda":
            return self._lambda(part)
        if kind in tf_calls.KINDS:
            return tf_calls.Function(entry, NameLoc(part.name))
        if not self._is_keras_2 and (operation := known.operation(entry)):
            config = decoded(entry["config"], lambda inner: self._object(inner, part))
            return operation(**config | {"name": self._name(part.name)})
        config, classes = dict(entry["config"]), keras2.classes(self._stored.version)
        if self._is_keras_2 and known.is_from_keras(entry):
            kind, config = keras2.migrated(kind, config, self._stored.backend, NameLoc(part.name))
        if kind not in classes or not known.is_from_keras(entry):
            raise _refusal(part, entry["class_name"])
        is_time_major = config.pop("time_major", False)
        settings = {
            key: self._setting(key, value, part)
            for key, value in config.items()
            if not key.endswith(_FOR_TRAINING)
        }
        layer = layers.built(classes[kind], settings, self._name(part.name), self._stored.version)
        return keras2.TimeMajor(layer) if is_time_major else layer

    def _setting(self, key: str, value: Any, owner: Part) -> Any:
        if key.endswith("_initializer"):
            return self._blank
        if key.endswith("activation") and isinstance(value, str):
            return self._activation(value, owner)
        return decoded(value, lambda entry: self._object(entry, owner))

    def _object(self, entry: dict[str, Any], owner: Part) -> Any:
        """One that is a setting of a layer."""
        kind, config = entry["class_name"], entry.get("config")
        if kind in _POLICIES:
            return entry["config"]["name"]
        if kind == "function":
            is_builtin = known.is_from_keras(entry) or str(entry["module"]).startswith(
                "tensorflow."
            )
            return self._activation(str(config), owner, is_builtin)
        if kind.startswith("__") or not isinstance(config, dict | list):
            raise _refusal(owner, kind)
        inner = self._part(entry)
        if inner.is_model:
            owner.parts.append(inner)
        return inner.layer

    def _activation(self, name: str, owner: Part, may_be_builtin: bool = True) -> Any:
        builtin = (
            keras2.activations(self._stored.version) if self._is_keras_2 else known.ACTIVATIONS
        )
        if function := self._custom_object(name) or (may_be_builtin and builtin.get(name)):
            return function
        message = f"its activation '{name}' is not one of Keras's, and a file's code is never run"
        hint = f"in Python, give tflower.load custom_objects={{'{name}': ...}}, or the live model"
        raise error("custom-object", message, NameLoc(owner.name), hint=hint)

    def _custom_object(self, *names: Any) -> Any:
        """A registered name is `package>name`."""
        keys = [key for x in names if isinstance(x, str) for key in (x, x.rpartition(">")[2])]
        return next((self._custom[key] for key in keys if key in self._custom), None)

    def _custom_layer(self, part: Part, kind: Any) -> Any:
        """Its own `from_config` may hand any setting to Keras's loader."""
        if keras.Operation not in getattr(kind, "__mro__", ()):
            message = f"the custom object for '{part.name}' is not a layer of Keras 3"
            raise error("bad-usage", message, hint=LIVE_MODEL)

        def checked(entry: dict[str, Any]) -> dict[str, Any]:
            name = entry["class_name"]
            if name == "function":
                self._object(entry, part)
            elif not (
                self._custom_object(entry.get("registered_name"), name)
                or (
                    name in (*known.LAYERS, *known.MODELS, *_POLICIES)
                    and known.is_from_keras(entry)
                )
                or name == "__keras_tensor__"
                or any(isinstance(getattr(home, name, None), type) for home in _WEIGHT_SETTINGS)
            ):
                raise _refusal(part, name)
            decoded(entry.get("config"), checked)
            return entry

        config = decoded(part.entry["config"], checked)
        config.pop("batch_input_shape", None)
        if isinstance(config.get("dtype"), dict):
            config["dtype"] = self._object(config["dtype"], part)
        return kind.from_config(
            config | ({"name": self._name(part.name)} if "name" in config else {})
        )

    def _lambda(self, part: Part) -> Any:
        """The user's function stands in for the stored one."""
        config = part.entry["config"]
        stored = config["function"]
        named = stored.get("config") if isinstance(stored, dict) else stored
        if (function := self._custom_object(part.name, named)) is None:
            message = "a Lambda layer holds Python code, and a file's code is never run"
            hint = "in Python, give tflower.load the live model, or custom_objects with a function "
            raise error("custom-object", message, NameLoc(part.name), hint=f"{hint}for its name")
        if config.get("mask"):
            raise _refusal(part, "a Lambda's mask")
        arguments = decoded(config.get("arguments") or {}, lambda x: self._object(x, part))
        return keras.layers.Lambda(function, arguments=arguments, name=self._name(part.name))


def _layers_of(model: dict[str, Any]) -> list[Any]:
    """Up to Keras 2.2.2, a Sequential's config is only the list."""
    config = model["config"]
    return list(config if isinstance(config, list) else config["layers"])


def _is_one(tensors: Any) -> bool:
    return type(tensors) is list and len(tensors) == 1


def _refusal(part: Part, kind: str) -> Error:
    if kind in known.LOOKUPS:
        message = f"a {kind} layer runs only on TensorFlow"
        hint = (
            "with TensorFlow, give tflower.load the live model, or convert model.export()'s folder"
        )
        return error("unsupported-op", message, NameLoc(part.name), hint=hint)
    message = f"'{kind}' is not a Keras layer that tflower reads, and a file's code is never run"
    hint = f"in Python, give tflower.load custom_objects={{'{kind}': ...}}, or the live model"
    return error("custom-object", message, NameLoc(part.name), hint=hint)
