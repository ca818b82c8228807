"""Keras 2's layers in Keras 3: the settings that were renamed, and the meanings that changed."""

from __future__ import annotations

import functools
import re
from typing import Any

import keras
from keras import ops

from tflower.frontends.keras import known, layers
from tflower.frontends.keras.layers import registered
from tflower.frontends.keras.values import plain
from tflower.ir.diagnostics import error
from tflower.ir.locations import Location

_RECURRENT = re.compile(r"(Simple)?RNN|LSTM|GRU|ConvLSTM\dD|Bidirectional")
_ONLY_IN_TRAINING = (*known.AUGMENTATIONS, "RandomHeight", "RandomWidth")
_GONE = """
    batch_input_shape input_length force_generator rng_type virtual_batch_size adjustment fused
    query_shape key_shape value_shape enable_caching_device implementation
""".split()
_GONE_FROM = {
    r"(Depthwise|Separable)Conv.D": "groups kernel_initializer",
    r"Conv.DTranspose": "groups",
    r"Embedding": "sparse",
    r"(Simple)?RNN|LSTM|GRU": "input_dim",
    r"SpatialDropout.D": "noise_shape",
}
_REMOVED = r"LocallyConnected.D|CuDNN(LSTM|GRU)|DenseFeatures|RandomCrop|Merge|Highway|MaxoutDense"
_LIVE = "load the model with tf_keras, and give it to tflower.load in place of the path"
_VERY_NEGATIVE = {"float16": -65504.0}


def migrated(
    kind: str, config: dict[str, Any], backend: str, place: Location
) -> tuple[str, dict[str, Any]]:
    """The name of one of `classes`, and its settings."""
    if re.fullmatch(_REMOVED, kind):
        raise error("unsupported-op", f"Keras 3 has no {kind} like Keras 2's", place, hint=_LIVE)
    if backend == "theano" and re.search("Conv|Pooling", kind) and "Global" not in kind:
        message = "the model was saved on Theano, whose convolutions and pooling differ"
        raise error("unsupported-op", message, place, hint="save it again on TensorFlow")
    if kind == "InputLayer":
        if config.get("sparse") or config.get("ragged"):
            raise error("unsupported-signature", "the input is sparse or ragged", place)
        return kind, {"batch_shape": config["batch_input_shape"], "dtype": config.get("dtype")}
    if kind in _ONLY_IN_TRAINING:
        return "AsFloat", {}
    gone = [key for x, keys in _GONE_FROM.items() if re.fullmatch(x, kind) for key in keys.split()]
    config = {key: value for key, value in config.items() if key not in (*_GONE, *gone)}
    if isinstance(dtype := config.get("dtype"), str) and "float" not in dtype:
        del config["dtype"]  # It was the type of the layer's input.
    match kind:
        case "BatchNormalization" if isinstance(axes := plain(config["axis"]), list | tuple):
            if len(axes) != 1:
                message = "Keras 3 has no BatchNormalization over several axes"
                raise error("unsupported-op", message, place, hint=_LIVE)
            config["axis"] = axes[0]
        case "LeakyReLU":
            config["negative_slope"] = config.pop("alpha")
        case "ThresholdedReLU":
            kind, config["threshold"] = "ReLU", config.pop("theta")
        case "GRU" | "GRUCell":
            config.setdefault("reset_after", False)
        case "Bidirectional":
            config |= _directions(config)
    return kind, config


def _directions(config: dict[str, Any]) -> dict[str, Any]:
    """Keras 3 takes the given layer to run forwards."""
    forward = config["layer"]
    turned = {"go_backwards": not forward["config"].get("go_backwards")}
    backward = config.get("backward_layer") or {**forward, "config": forward["config"] | turned}
    pair = {"layer": forward, "backward_layer": backward}
    return {"time_major": forward["config"].get("time_major")} | {
        key: {**x, "config": x["config"] | {"time_major": False}, "shared_object_id": None}
        for key, x in pair.items()
    }


def migrated_call(
    entry: dict[str, Any], arguments: list[Any], keywords: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    keywords = {key: value for key, value in keywords.items() if value is not None}
    if keywords.pop("training", False):  # Keras 3 would override it.
        raise ValueError(
            "it is called with training=True, so it is random or learns as it predicts"
        )
    if _RECURRENT.fullmatch(entry["class_name"]) and isinstance(arguments[0], list):
        sequences, *state = arguments[0]
        return [sequences], keywords | {"initial_state": state}
    return arguments, keywords


@registered
def hard_sigmoid(x: Any) -> Any:
    """Keras 3's has a slope of 1/6."""
    return ops.clip(x * 0.2 + 0.5, 0.0, 1.0)


def activations(version: tuple[int, ...]) -> dict[str, Any]:
    """Any other name was the user's own function, even if Keras 3 has one like it."""
    names = "elu exponential linear relu relu6 selu sigmoid softmax softplus softsign swish tanh"
    names += " leaky_relu log_softmax silu" + " gelu" * (version >= (2, 4))
    names += " mish" * (version >= (2, 12))
    found = {name: known.ACTIVATIONS[name] for name in names.split()}
    from_tf_nn = {f"{name}_v2": found[name] for name in ("softmax", "log_softmax")}
    return found | from_tf_nn | {"hard_sigmoid": hard_sigmoid}


class AsFloat(keras.Layer):
    def call(self, x: Any) -> Any:
        return ops.cast(x, self.compute_dtype)


class _Merge:
    """Keras 3 leaves masked steps out of the result, and keeps a step that any input has."""

    def _merge_function(self, inputs: list[Any]) -> Any:
        return functools.reduce(self.combine, inputs)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        masks = [x for x in mask or () if x is not None]
        return functools.reduce(ops.logical_and, masks) if masks else None

    combine: Any


class Average(_Merge, keras.layers.Average):
    def _merge_function(self, inputs: list[Any]) -> Any:
        return functools.reduce(ops.add, inputs) / len(inputs)


class Concatenate(keras.layers.Concatenate):
    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if all(x is None for x in mask or ()):
            return None
        if self.axis in (-1, inputs[0].ndim - 1) and all(
            x is None or x.ndim < inputs[0].ndim for x in mask
        ):
            return functools.reduce(ops.logical_and, [x for x in mask if x is not None])
        whole = [
            ops.ones_like(x, "bool")
            if own is None
            else own[..., None]
            if own.ndim < x.ndim
            else own
            for x, own in zip(inputs, mask, strict=True)
        ]
        if self.axis not in (-1, inputs[0].ndim - 1):
            return ops.concatenate([ops.all(x, -1) for x in whole], self.axis % inputs[0].ndim)
        return ops.all(ops.concatenate(whole, -1), -1)


class Softmax(keras.layers.Softmax):
    """Where a whole row is masked, Keras 3 gives zeros and Keras 2 gave equal shares."""

    def __init__(self, robust_masking: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self._selects = robust_masking

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return super().call(inputs if mask is None else _masked(inputs, mask, self._selects))


def _masked(scores: Any, mask: Any, selects: bool = False) -> Any:
    lowest = _VERY_NEGATIVE.get(dtype := keras.backend.standardize_dtype(scores.dtype), -1e9)
    mask = ops.cast(mask, dtype)
    return ops.where(mask > 0.5, scores, lowest) if selects else scores + (1.0 - mask) * lowest


class MultiHeadAttention(keras.layers.MultiHeadAttention):
    def __init__(self, softmax_robust_masking: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self._selects = softmax_robust_masking

    def _compute_attention(
        self, query: Any, key: Any, value: Any, mask: Any = None, *others: Any
    ) -> tuple[Any, Any]:
        scores = ops.einsum(self._dot_product_equation, key, query * self._key_dim**-0.5)
        if mask is not None:
            while len(mask.shape) < len(scores.shape):
                mask = ops.expand_dims(mask, -2 * len(self._attention_axes) - 1)
            scores = _masked(scores, mask, self._selects)
        shares = self._softmax(scores)
        return ops.einsum(self._combine_equation, shares, value), shares


class _Attention:
    def __init__(self, causal: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self._is_causal = causal

    def _calculate_score_mask(self: Any, scores: Any, mask: Any, is_causal: bool) -> Any:
        inherited = keras.layers.Attention._calculate_score_mask
        return inherited(self, scores, mask, is_causal or self._is_causal)

    def _apply_scores(self, scores: Any, value: Any, scores_mask: Any, training: Any) -> Any:
        if scores_mask is not None:
            is_one_row = len(scores_mask.shape) < len(scores.shape)
            scores = _masked(
                scores, ops.expand_dims(scores_mask, -2) if is_one_row else scores_mask
            )
        shares = ops.softmax(scores)
        return ops.matmul(shares, value), shares


class _Recurrent:
    """Until the first step that is not masked, Keras 2 gave zeros and not the initial state."""

    def call(
        self: Any,
        sequences: Any,
        initial_state: Any = None,
        mask: Any = None,
        training: Any = False,
        sequences_mask: Any = None,
    ) -> Any:
        """Beside an initial state, Keras 3 passes a mask only as `sequences_mask`."""
        mask = sequences_mask if mask is None else mask
        inherited: Any = super()
        results = inherited.call(sequences, initial_state, mask, training)
        if mask is None or self.zero_output_for_mask or not (initial_state or self.stateful):
            return results
        output, *state = results if self.return_state else [results]
        if self.return_sequences:
            steps = ops.cast(ops.flip(mask, 1) if self.go_backwards else mask, "int32")
            has_begun = ops.cumsum(steps, 1) > 0
        else:
            has_begun = ops.any(mask, 1)
        while len(has_begun.shape) < len(output.shape):
            has_begun = ops.expand_dims(has_begun, -1)
        output = ops.where(has_begun, output, 0)
        return (output, *state) if self.return_state else output


class TimeDistributed(layers.TimeDistributed):
    """The mask goes through the inner layer."""

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if isinstance(inputs, keras.KerasTensor):
            return None  # The next layer finds the mask when the model is called.
        inner = None if mask is None else self._folded(mask)
        is_asked = self.layer.supports_masking and not isinstance(self.layer, keras.Model)
        if is_asked and (inner := self.layer.compute_mask(self._folded(inputs), inner)) is not None:
            return self._unfolded(inner, inputs)
        return None if mask is None else ops.any(mask, tuple(range(2, len(mask.shape))))


class TimeMajor(keras.Layer):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    def build(self, sequences_shape: Any) -> None:
        self.layer.build((sequences_shape[1], sequences_shape[0], *sequences_shape[2:]))

    def call(self, sequences: Any, initial_state: Any = None, mask: Any = None) -> Any:
        mask = None if mask is None else ops.swapaxes(mask, 0, 1)
        results = self.layer(ops.swapaxes(sequences, 0, 1), initial_state=initial_state, mask=mask)
        if not self.layer.return_sequences:
            return results
        rank = len(sequences.shape)
        return keras.tree.map_structure(
            lambda y: ops.swapaxes(y, 0, 1) if len(y.shape) == rank else y, results
        )

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self.layer.compute_mask(inputs, mask)


def _with(mixin: type, name: str, **members: Any) -> Any:
    return registered(type(name, (mixin, known.LAYERS[name]), {"__module__": __name__, **members}))


_COMBINATIONS = {
    "Add": ops.add,
    "Subtract": ops.subtract,
    "Multiply": ops.multiply,
    "Maximum": ops.maximum,
    "Minimum": ops.minimum,
}
_MERGES = [_with(_Merge, name, combine=staticmethod(x)) for name, x in _COMBINATIONS.items()]
_UNTIL: dict[tuple[int, int], list[Any]] = {
    (3, 0): [
        AsFloat,
        TimeDistributed,
        *(_with(_Attention, name) for name in ("Attention", "AdditiveAttention")),
        *(_with(_Recurrent, name) for name in ("RNN", "SimpleRNN", "LSTM", "GRU")),
    ],
    (3, 4): [Average, Concatenate, *_MERGES],
    (3, 10): [MultiHeadAttention, Softmax],
}
"""Some of Keras 2's meanings lasted into Keras 3. Each key is the first version without them."""


def classes(version: tuple[int, ...]) -> dict[str, Any]:
    """What each name meant to that version."""
    older = (kind for end, kinds in _UNTIL.items() if version < end for kind in kinds)
    return known.LAYERS | {kind.__name__: kind for kind in older}
