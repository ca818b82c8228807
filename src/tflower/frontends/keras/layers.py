"""What a loaded model has in place of Keras's own, in files of any version."""

from __future__ import annotations

import inspect
import math
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.src.layers.merging.base_merge import Merge

registered = keras.saving.register_keras_serializable("tflower")
"""Some layers copy what they are given by way of its config."""


def built(kind: Any, settings: dict[str, Any], name: str, version: tuple[int, ...]) -> Any:
    """`version` is that of the Keras that saved the layer."""
    kind = TimeDistributed if kind is keras.layers.TimeDistributed else kind
    if inspect.getfullargspec(kind).varkw is None:  # It has no weights to freeze.
        settings = {key: value for key, value in settings.items() if key != "trainable"}
    if "recurrent_dropout" in settings:  # For its sake, Keras multiplies gate by gate.
        settings = settings | {"dropout": 0.0, "recurrent_dropout": 0.0}
    layer = kind(**settings | {"name": name})
    # Keras 3.16 drops the mask after these, and a model from before was trained with it.
    if version < (3, 16) and isinstance(
        layer, keras.layers.RNN | keras.layers.Bidirectional | TimeDistributed
    ):
        layer.supports_masking = True
    if (3,) <= version < (3, 4) and isinstance(layer, Merge):
        layer.supports_masking = False  # These versions lost the masks of a list of inputs.
    if version < (3,) and isinstance(layer, keras.layers.Embedding):
        layer.takes_negative_ids = False
    return layer


@registered
class Blank(keras.Initializer):
    """Random numbers would take longer to make than the model takes to convert."""

    def __init__(self, most: int) -> None:
        self._most = most

    def __call__(self, shape: tuple[int, ...], dtype: Any = None) -> Any:
        if math.prod(shape) > self._most:
            raise ValueError(f"the file has no weight as large as {tuple(shape)}")
        return np.zeros(shape, dtype or "float32")

    def get_config(self) -> dict[str, Any]:
        return {"most": self._most}


class TimeDistributed(keras.layers.TimeDistributed):
    """Takes all the steps as one batch. Keras 3 repeats the layer, and needs their number."""

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        takes_mask = mask is not None and self.layer._call_has_mask_arg
        keywords = {"mask": self._folded(mask)} if takes_mask else {}
        return self._unfolded(self.layer(self._folded(inputs), **keywords), inputs)

    @staticmethod
    def _folded(x: Any) -> Any:
        batch, steps, *rest = ops.shape(x)
        return ops.reshape(x, (batch * steps, *rest))

    @staticmethod
    def _unfolded(y: Any, inputs: Any) -> Any:
        return ops.reshape(y, (*ops.shape(inputs)[:2], *ops.shape(y)[1:]))
