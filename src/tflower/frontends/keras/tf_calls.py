"""The layers that Keras 2 made of calls to TensorFlow's functions, between other layers.

What is computed from `tf.shape` alone is put off until a tensor needs it, since JAX takes sizes
only as numbers or symbols, and never from a tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from tflower.frontends.keras import tf_functions, tf_nodes
from tflower.frontends.keras.values import leaves, mapped
from tflower.ir.diagnostics import error
from tflower.ir.locations import Location

KINDS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")


@dataclass(frozen=True, eq=False)
class _Deferred:
    function: Callable[..., Any]
    arguments: Any
    keywords: Any

    def tensors(self) -> list[Any]:
        found = leaves((self.arguments, self.keywords), keras.KerasTensor | _Deferred)
        nested = [x.tensors() if isinstance(x, _Deferred) else [x] for x in found]
        return list({id(x): x for own in nested for x in own}.values())

    def result(self, values: dict[int, Any]) -> Any:
        """`values` has what each of its symbolic tensors turned out to be."""

        def value(x: Any) -> Any:
            if isinstance(x, _Deferred):
                return np.asarray(x.result(values), object).tolist()
            return values[id(x)] if isinstance(x, keras.KerasTensor) else x

        return self.function(*mapped(value, self.arguments), **mapped(value, self.keywords))


class _Computed(keras.Layer):
    def __init__(self, call: _Deferred, name: str | None = None) -> None:
        super().__init__(name=name, autocast=False)
        self._call = call

    def call(self, inputs: list[Any]) -> Any:
        return self._call.result(dict(zip(map(id, self._call.tensors()), inputs, strict=True)))


def as_tensors(values: Any) -> Any:
    """For a layer, or an output, that is given sizes."""

    def as_tensor(x: Any) -> Any:
        if not isinstance(x, _Deferred):
            return x
        return _Computed(_Deferred(tf_functions.tensor, [x], {}))(x.tensors())

    return mapped(as_tensor, values)


class Function:
    """Stands where a layer would."""

    def __init__(self, entry: dict[str, Any], place: Location) -> None:
        config = entry["config"]
        self._as_call: Callable[..., Any] = lambda *arguments, **keywords: (arguments, keywords)
        if entry["class_name"] == "TensorFlowOpLayer":
            shown = config["node_def"]["op"]
            self._name = tf_nodes.FUNCTIONS.get(shown, "")
            self._as_call = functools.partial(tf_nodes.as_call, config)
        else:
            shown = f"tf.{config['function']}"
            self._name = tf_functions.short_name(config["function"])
        if self._name not in tf_functions.FUNCTIONS:
            hint = "load the model with tf_keras, and give it to tflower.load in place of the path"
            message = f"the layer calls {shown}, which tflower cannot read from a Keras file"
            raise error("unsupported-op", message, place, hint=hint)

    def __call__(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        arguments, keywords = self._as_call(*arguments, **keywords)
        keywords = {key: x for key, x in keywords.items() if key != "name" and x is not None}
        takes_sizes = not leaves((arguments, keywords), keras.KerasTensor)
        if self._name == "shape" or (takes_sizes and self._name in tf_functions.ON_SIZES):
            return _Deferred(tf_functions.ON_SIZES[self._name], arguments, keywords)
        call = _Deferred(tf_functions.FUNCTIONS[self._name], arguments, keywords)
        return _Computed(call, name)(call.tensors())
