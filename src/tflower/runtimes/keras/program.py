"""A live Keras model on the JAX back end, as a pure function of its inputs and variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import keras
import numpy as np

from tflower.ir.diagnostics import Error, error, listed
from tflower.ir.names import Names
from tflower.ir.types import Array
from tflower.runtimes.keras.faults import cause_of
from tflower.runtimes.keras.traced import Pins, State, Traced, Variable
from tflower.runtimes.keras.unknown_sizes import UnknownSizes
from tflower.runtimes.keras.whole_layers import CALLS, kept_whole

_SEED = "seed_generator_state"


class Program:
    def __init__(
        self,
        model: Any,
        inputs: Sequence[str],
        outputs: Sequence[str],
        layers: Mapping[str, str] | None = None,
    ) -> None:
        """`model` is functional. `layers` is as in `Traced`, if their own names will not do."""
        names = Names(first=1)  # A layer's second output is `name_1`, as in Keras 2.
        self._model, self._outputs = model, [names.claim(name, "_") for name in outputs]
        self._inputs = dict(zip(inputs, model.inputs, strict=True))
        self._structure = getattr(model, "_functional", model).input
        inner = model._flatten_layers(include_self=False)
        self._layers = {layer.name: layer.name for layer in inner} if layers is None else layers
        # A stateful layer keeps its state out of `variables`.
        states = [getattr(layer, "states", None) for layer in inner]
        found = [x for x in keras.tree.flatten(states) if isinstance(x, keras.Variable)]
        self._variables = list({id(x): x for x in (*model.variables, *found)}.values())
        # The user may go on training the model, which frees the buffers of its variables.
        self._values = [np.array(x.value) for x in self._variables]
        self._compiled = jax.jit(self._call, keep_unused=True)

    def _call(self, inputs: Sequence[Any], values: Sequence[Any]) -> tuple[Any, dict[int, Any]]:
        with keras.StatelessScope(list(zip(self._variables, values, strict=True))) as scope:
            before = [scope.get_current_value(x) for x in self._variables]
            packed = keras.tree.pack_sequence_as(self._structure, inputs)
            outputs = keras.tree.flatten(self._model(packed, training=False))
        # A recurrent layer draws dropout masks even when it will not use them.
        return outputs, {
            index: value
            for index, x in enumerate(self._variables)
            if (value := scope.get_current_value(x)) is not before[index] and x.name != _SEED
        }

    def trace(self, pins: Pins) -> Traced:
        sizes = UnknownSizes({name: x.shape for name, x in self._inputs.items()}, pins)
        while True:
            try:
                exported = self._export(sizes.shapes())
                break
            except Exception as fault:
                if not sizes.learn_from(cause := cause_of(fault)):
                    raise _untraceable(cause, sizes) from fault
        _, written = exported.out_tree.unflatten(exported.out_avals)
        variables = [
            Variable(self._path(x), value, x.name == _SEED)
            for x, value in zip(self._variables, self._values, strict=True)
        ]
        text, inputs = exported.mlir_module(), list(self._inputs)
        return Traced(text, inputs, self._outputs, variables, sorted(written), self._layers)

    def _export(self, shapes: Mapping[str, str]) -> Any:
        scope = jax.export.SymbolicScope()
        inputs = [
            # A ShapeDtypeStruct would narrow an int64.
            jax.core.ShapedArray(
                jax.export.symbolic_shape(shapes[name], scope=scope), np.dtype(x.dtype)
            )
            for name, x in self._inputs.items()
        ]
        # JAX keeps a function's traces, and this one must not serve `run`.
        anew = jax.jit(lambda *arguments: self._call(*arguments), keep_unused=True)
        allowed = list(map(jax.export.DisabledSafetyCheck.custom_call, CALLS))
        with kept_whole(self._model._flatten_layers()):
            export = jax.export.export(anew, platforms=["cpu"], disabled_checks=allowed)
            return export(inputs, self._values)

    def _path(self, variable: Any) -> str:
        return "/".join(self._layers.get(step, step) for step in variable.path.split("/"))

    def run(
        self, feed: Mapping[str, Array], state: State, seconds: float
    ) -> tuple[dict[str, Array], State]:
        """Only a process can be stopped, so `seconds` has no effect here."""
        values = [state.get(index, value) for index, value in enumerate(self._values)]
        try:
            inputs = [
                keras.ops.convert_to_tensor(feed[k], x.dtype) for k, x in self._inputs.items()
            ]
            outputs, written = jax.device_get(self._compiled(inputs, values))
        except Exception as fault:
            raise error("run-failed", f"Keras cannot run the model: {cause_of(fault)}") from fault
        return dict(zip(self._outputs, outputs, strict=True)), written


def _untraceable(cause: str, sizes: UnknownSizes) -> Error:
    if unknown := sizes.inputs():
        message = f"Keras cannot trace the model with unknown sizes in {listed(unknown)}: {cause}"
        return error("unknown-shape", message, hint=f"fix them, with --input {unknown[0]}=SHAPE")
    return error("shape-mismatch", f"Keras cannot call the model with these shapes: {cause}")
