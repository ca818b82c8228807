"""Sliding windows, shared by convolutions and pooling. Arrays here have their channels last."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tflower.dialects.op_defs import attribute, op_def
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim, Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder

T = TypeVar("T")
WINDOW_ATTRIBUTES = ("ksize", "strides", "padding", "explicit_paddings", "data_format", "dilations")


def is_channels_first(op: Op) -> bool:
    data_format = op.attrs.get("data_format", "NHWC")
    if "VECT" in data_format:
        raise ValueError(f"the data format {data_format} is not supported")
    return bool(data_format.startswith("NC"))


def channel_axis(op: Op, rank: int) -> int:
    return 1 if is_channels_first(op) else rank - 1


def channels_last(items: Sequence[T], channels_first: bool) -> tuple[T, ...]:
    return (items[0], *items[2:], items[1]) if channels_first else tuple(items)


def in_layout(items: Sequence[T], channels_first: bool) -> tuple[T, ...]:
    """The inverse of `channels_last`."""
    return (items[0], items[-1], *items[1:-1]) if channels_first else tuple(items)


def to_channels_last(x: Array, op: Op) -> Array:
    return np.moveaxis(x, 1, -1) if is_channels_first(op) else x


def to_layout(x: Array, op: Op) -> Array:
    return np.moveaxis(x, -1, 1) if is_channels_first(op) else x


def build_channels_last(tf: TfBuilder, x: Value, op: Op) -> Value:
    return tf.Transpose(x, channels_last(range(x.rank), True)) if is_channels_first(op) else x


def build_layout(tf: TfBuilder, x: Value, op: Op) -> Value:
    return tf.Transpose(x, in_layout(range(x.rank), True)) if is_channels_first(op) else x


@dataclass(frozen=True)
class Window:
    """Each field has one entry for each spatial axis."""

    sizes: Shape
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: str
    explicit: tuple[tuple[int, int], ...] = ()

    @staticmethod
    def of(op: Op, sizes: Sequence[Dim]) -> Window:
        definition = op_def(op.name.removeprefix("tf."))
        has_dilations = definition is not None and "dilations" in definition.attr_kinds
        dilations = spatial(op, "dilations") if has_dilations else (1,) * len(sizes)
        dilations = spatial(op, "rates") if "rates" in op.attrs else dilations
        explicit = explicit_paddings(op, is_channels_first(op))
        return Window(
            tuple(sizes), spatial(op, "strides"), dilations, op.attrs["padding"], explicit
        )

    @property
    def spans(self) -> Shape:
        return tuple(
            (size - 1) * step + 1 for size, step in zip(self.sizes, self.dilations, strict=True)
        )

    def output_sizes(self, sizes: Sequence[Dim]) -> Shape:
        if self.padding == "SAME":
            return tuple(
                (size + stride - 1) // stride
                for size, stride in zip(sizes, self.strides, strict=True)
            )
        extra = (
            [sum(pair) for pair in self.explicit]
            if self.padding == "EXPLICIT"
            else [0] * len(sizes)
        )
        axes = zip(sizes, extra, self.spans, self.strides, strict=True)
        found = tuple(
            _truncated(size + more - span + stride, stride) for size, more, span, stride in axes
        )
        if any(isinstance(size, int) and size < 0 for size in found):
            raise ValueError(f"the window {list(self.spans)} is larger than the input")
        return found

    def paddings(self, sizes: Sequence[Dim]) -> list[tuple[int, int]] | None:
        """Before and after each axis, or None if that depends on an unknown size."""
        if self.padding != "SAME":
            return list(self.explicit) if self.padding == "EXPLICIT" else [(0, 0)] * len(sizes)
        pairs = []
        for size, count, span, stride in zip(
            sizes, self.output_sizes(sizes), self.spans, self.strides, strict=True
        ):
            if not isinstance(needed := (count - 1) * stride + span - size, int):
                return None
            pairs.append((max(needed, 0) // 2, (max(needed, 0) + 1) // 2))
        return pairs

    def pad(self, x: Array, value: Any = 0) -> Array:
        pairs = self.paddings(x.shape[1:-1]) or []
        return (
            np.pad(x, [(0, 0), *pairs, (0, 0)], constant_values=value)
            if any(map(any, pairs))
            else x
        )

    def taps(self, sizes: Sequence[int]) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...]]]:
        """Each position in the window, and the index of all that it sees in the padded input."""
        counts: Any = self.output_sizes(sizes)
        window: Any = self.sizes
        for tap in itertools.product(*map(range, window)):
            axes = zip(tap, self.dilations, counts, self.strides, strict=True)
            yield tap, (slice(None), *(slice(i * d, i * d + n * s, s) for i, d, n, s in axes))

    def patches(self, x: Array) -> Array:
        """A view, indexed by batch, output position, position in the window, and channel."""
        padded, counts = self.pad(x), self.output_sizes(x.shape[1:-1])
        batch, *steps, channel = padded.strides
        moves = [
            step * n
            for by in (self.strides, self.dilations)
            for step, n in zip(steps, by, strict=True)
        ]
        shape: Any = (len(x), *counts, *self.sizes, x.shape[-1])
        return np.lib.stride_tricks.as_strided(
            padded, shape, (batch, *moves, channel), writeable=False
        )


def spatial(op: Op, name: str) -> tuple[int, ...]:
    """An attribute that has an entry for every axis, less the batch's and the channels'."""
    batch, *sizes, channels = channels_last(attribute(op, name), is_channels_first(op))
    if (batch, channels) != (1, 1) or min(sizes) < 1:
        raise ValueError(f"'{name}' must be positive, and 1 for the batch and the channels")
    return tuple(sizes)


def explicit_paddings(op: Op, channels_first: bool) -> tuple[tuple[int, int], ...]:
    flat = op.attrs.get("explicit_paddings", ())
    pairs = list(zip(flat[::2], flat[1::2], strict=True))
    return channels_last(pairs, channels_first)[1:-1] if pairs else ()


def _truncated(length: Dim, stride: int) -> Dim:
    """TensorFlow divides towards zero, so a window that is a little too large fits no times."""
    return 0 if isinstance(length, int) and -stride < length < 0 else length // stride
