"""Layers that are traced as one custom call, because JAX would spell them out beyond recognition.

The model that verification runs keeps Keras's own code for them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import jax
import keras
from keras import ops

CALLS = ("tflower.lookup", "tflower.nearest", "tflower.bilinear", "tflower.mean_of_pixels")


def _custom_call(name: str, shape: tuple[Any, ...], x: Any, *others: Any) -> Any:
    return jax.ffi.ffi_call(f"tflower.{name}", jax.ShapeDtypeStruct(shape, x.dtype))(x, *others)


def _embedding(layer: Any, ids: Any) -> Any:
    """An id out of range fails, as on TensorFlow. JAX would test each, to give NaN."""
    table = ops.convert_to_tensor(layer.embeddings)
    ids = ids if ids.dtype in ("int32", "int64") else ops.cast(ids, "int32")
    if getattr(layer, "takes_negative_ids", True):
        ids = ops.where(ids < 0, ids + len(table), ids)
    rows = _custom_call("lookup", (*ids.shape, table.shape[1]), table, ids)
    return ops.cast(rows, layer.compute_dtype)


def _is_images(layer: Any, x: Any) -> bool:
    return bool(x.ndim == 4 and x.dtype == "float32" and layer.data_format == "channels_last")


def _up_sampling(layer: Any, x: Any) -> Any:
    if not _is_images(layer, x) or layer.interpolation not in ("nearest", "bilinear"):
        return None
    (batch, height, width, channels), (down, across) = x.shape, layer.size
    return _custom_call(layer.interpolation, (batch, height * down, width * across, channels), x)


def _resizing(layer: Any, x: Any) -> Any:
    is_plain = not (layer.antialias or layer.crop_to_aspect_ratio or layer.pad_to_aspect_ratio)
    if not _is_images(layer, x) or layer.interpolation != "bilinear" or not is_plain:
        return None
    return _custom_call("bilinear", (x.shape[0], layer.height, layer.width, x.shape[3]), x)


def _global_average(layer: Any, x: Any) -> Any:
    if not _is_images(layer, x):
        return None
    shape = (x.shape[0], *[1, 1] * layer.keepdims, x.shape[3])
    return _custom_call("mean_of_pixels", shape, x)


_STAND_INS = {
    keras.layers.Embedding: _embedding,
    keras.layers.GlobalAveragePooling2D: _global_average,
    keras.layers.Resizing: _resizing,
    keras.layers.UpSampling2D: _up_sampling,
}
"""Each gives None for what it leaves to Keras."""


def _call(layer: Any, own: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    is_usual = arguments and ops.is_tensor(arguments[0])
    result = _STAND_INS[type(layer)](layer, arguments[0]) if is_usual else None
    return own(*arguments, **keywords) if result is None else result


@contextmanager
def kept_whole(layers: Iterable[Any]) -> Iterator[None]:
    """A user's subclass may compute something else, so it is traced as it is."""
    with ExitStack() as patches:
        for layer in (x for x in layers if type(x) in _STAND_INS):
            call = functools.partial(_call, layer, layer.call)
            patches.enter_context(mock.patch.dict(vars(layer), call=call))
        yield
