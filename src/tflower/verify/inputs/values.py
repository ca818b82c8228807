"""The shapes and values of generated inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from tflower.analysis.input_ranges import Usage, usage_of
from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects.tf_saved_model import named_inputs, signature_key
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Dim
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array

Usages: TypeAlias = Mapping[str, Mapping[str, Usage]]
"""By signature, then by input."""

# (batch, length, spread): an unknown size on a later axis is length + spread * axis. Models
# restrict their sizes in ways that they do not state, so the first two that run are used.
_SIZES = [
    (1, 16, 8), (3, 24, 4), (1, 64, 32), (2, 96, 32), (1, 32, 0), (2, 64, 0), (1, 224, 0),
    (2, 256, 0), (1, 1024, 0), (2, 4096, 0), (1, 16000, 0), (1, 1, 0), (2, 2, 0), (3, 3, 0),
    (4, 4, 0), (32, 32, 0), (1024, 1024, 0), (16000, 16000, 0),
]  # fmt: skip
_SAMPLE_RATE = 16000
_MOST_ELEMENTS, _MOST_ELEMENTS_AT_FIRST = 1 << 24, 1 << 26
TOO_LARGE = "the inputs are too large to generate"
ANY_USE = Usage(None, False, False)
FLOAT_RANGES = [(-1.0, 1.0), (0.05, 0.95), (1.5, 4.0)]
"""Tried in turn, for a model that takes roots or logarithms of its inputs, or asserts a range."""


def input_usages(module: Op) -> Usages:
    """`module` must be simplified: shapes are known, and no call hides a consumer."""
    return {
        signature_key(function): {
            name: usage_of(value) for name, value in named_inputs(function).items()
        }
        for function in entry_functions(module)
    }


def candidate_shapes(inputs: Mapping[str, Value]) -> Iterator[Mapping[str, tuple[int, ...]]]:
    """All different, and none if they are huge. Sizes that the user named as equal are equal."""
    seen: list[dict[str, tuple[int, ...]]] = []
    for batch, length, spread in _SIZES:
        chosen: dict[Dim, int] = {}
        shapes = {
            name: tuple(
                size
                if isinstance(size, int)
                else chosen.setdefault(size, length + spread * axis if axis else batch)
                for axis, size in enumerate(value.shape)
            )
            for name, value in inputs.items()
        }
        most = _MOST_ELEMENTS if seen else _MOST_ELEMENTS_AT_FIRST
        if shapes not in seen and sum(map(math.prod, shapes.values())) <= most:
            seen.append(shapes)
            yield shapes


def generate(
    x: Value,
    shape: tuple[int, ...],
    usage: Usage,
    floats: tuple[float, float],
    random: np.random.Generator,
) -> Array:
    dtype, is_first_try = x.dtype, floats == FLOAT_RANGES[0]
    if quantization_of(x):
        limits = np.iinfo(dtype.numpy)
        return random.integers(limits.min, limits.max, shape).astype(dtype.numpy)
    if dtype is types.string:
        return np.array(
            [b"word%d" % n for n in random.integers(0, 4, math.prod(shape))], object
        ).reshape(shape)
    if usage.is_sample_rate:
        return np.full(shape, _SAMPLE_RATE, dtype.numpy)
    if usage.limit is not None:
        limit = min(usage.limit, np.iinfo(dtype.numpy).max) if dtype.is_integer else usage.limit
        values: Array = random.integers(0, max(limit, 1), shape)
    elif dtype is types.ui8:
        values = random.integers(0, 256, shape)
    elif dtype is types.i1 or (dtype.is_integer and usage.is_cast_to_float):
        # Mostly ones, as in a real mask.
        values = random.random(shape) < (0.75 if is_first_try else 1)
    elif dtype.is_integer:
        values = (
            random.integers(0, 10, shape)
            if is_first_try
            else random.integers(1, 1 + math.ceil(floats[1]), shape)
        )
    else:
        values = random.uniform(*floats, shape)
        values = values + 1j * random.uniform(*floats, shape) if dtype.is_complex else values
    return np.asarray(values).astype(dtype.numpy)
