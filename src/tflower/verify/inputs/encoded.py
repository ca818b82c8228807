"""Strings that a model can decode: image and WAV files, records, numbers and sentences."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from tflower.dialects.op_defs import attribute
from tflower.dialects.tf import WHILE
from tflower.formats import protos
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value, reachable
from tflower.ir.literals import to_bytes
from tflower.ir.types import Array
from tflower.ops.media.audio import encode_wav
from tflower.ops.media.image_files import FORMATS
from tflower.ops.text.examples import EXAMPLE_OPS, Feature, features_of

Maker: TypeAlias = Callable[[Generator, int], bytes]
"""It also takes the number of the attempt, from 0. Later ones are plainer."""

_MOST_ELEMENTS = 1 << 22
_DEEPEST = 4
_SIDES = (0, 224, 32)
_INTEGER_ENDS = (8, 3, 2)
_SAMPLE_RATE = 16000
_SPLITTERS = ("tf.StringSplit", "tf.StringSplitV2")


def maker_for(x: Value, words: Sequence[bytes], depth: int = 0) -> Maker | None:
    """Judging by the first op that decodes it. `words` are some that the model knows."""
    if depth > _DEEPEST:
        return None
    for op in (op for y in reachable([x], _carried) for op, index in y.uses if not index):
        try:
            if maker := _maker(op, words, depth + 1):
                return maker
        except (Unknown, ValueError):
            return None
    return None


def _carried(x: Value) -> Iterator[Value]:
    for op, index in x.uses:
        owner = op.parent if op.info.terminator else op
        if owner and owner.name == WHILE and index < len(owner.results):
            yield from (owner.results[index], *(block.arguments[index] for block in owner.blocks))
        elif owner:
            yield from (y for y in owner.results if y.dtype in (types.string, types.variant))


def _maker(op: Op, words: Sequence[bytes], depth: int) -> Maker | None:
    def within(x: Value) -> Maker:
        return maker_for(x, words, depth) or partial(_sentence, words, 1)

    if op.name in FORMATS:
        return partial(_image, FORMATS[op.name][0], _stated_shape(op.result)[-3:-1])
    if op.name in EXAMPLE_OPS:
        return partial(_record, [_field(x, within) for x in features_of(op)])
    match op.name:
        case "tf.DecodeWav":
            return partial(_sound, min(attribute(op, "desired_samples"), _MOST_ELEMENTS))
        case "tf.DecodeBase64":
            inner = within(op.result)
            return lambda *how: base64.urlsafe_b64encode(inner(*how))
        case "tf.DecodeRaw":
            count, numbers = math.prod(_stated_shape(op.result) or [16]), op.result.dtype.numpy
            return lambda *how: _numbers(numbers, count, *how).tobytes()
        case "tf.StringToNumber":
            return partial(_number, op.result.dtype.numpy)
        case "tf.DecodeCSV":
            cells = [
                within(x) if x.dtype is types.string else partial(_number, x.dtype.numpy)
                for x in op.results
            ]
            comma = to_bytes(attribute(op, "field_delim"))
            return lambda *how: comma.join(cell(*how) for cell in cells)
    if op.name in _SPLITTERS and not maker_for(op.results[1], words, depth):
        gap = op.operands[1].item() if op.operands[1].constant else b""
        return partial(_sentence, words, 9, gap=gap or b" ")
    return None


def _stated_shape(x: Value) -> list[int]:
    """The known sizes that the model goes on to give a tensor."""
    for y in reachable([x], lambda y: [op.result for op in y.users if op.name == "tf.Cast"]):
        for op in (op for op in y.users if op.name in ("tf.EnsureShape", "tf.Reshape")):
            sizes = [size for size in op.result.tensor_type.shape or () if isinstance(size, int)]
            if 0 < math.prod(sizes) <= _MOST_ELEMENTS:
                return sizes
    return []


def _image(format: str, size: Sequence[int], random: Generator, attempt: int) -> bytes:
    from PIL import Image

    sides = [_SIDES[attempt] or int(side) for side in random.integers(24, 96, 2)]
    height, width = size if len(size) == 2 else sides
    coarse = Image.fromarray(random.integers(0, 256, (5, 6, 3), np.uint8))
    coarse.resize((width, height)).save(stream := io.BytesIO(), format)
    return stream.getvalue()


def _sound(length: int, random: Generator, attempt: int) -> bytes:
    length = length if length > 0 else _SAMPLE_RATE + (not attempt) * int(random.integers(4000))
    return encode_wav(random.uniform(-0.5, 0.5, (length, 1)), np.array(_SAMPLE_RATE))


def _numbers(dtype: np.dtype[Any], count: int, random: Generator, attempt: int) -> Array:
    if dtype.kind == "f":
        return random.uniform(0.05 if attempt else -1, 1, count).astype(dtype)
    return random.integers(
        256 if dtype == np.uint8 else _INTEGER_ENDS[attempt], size=count, dtype=dtype
    )


def _number(dtype: np.dtype[Any], random: Generator, attempt: int) -> bytes:
    return str(_numbers(dtype, 1, random, attempt)[0]).encode()


def _sentence(
    words: Sequence[bytes], most: int, random: Generator, attempt: int, gap: bytes = b" "
) -> bytes:
    choices = [*words, *words, b"word0", b"Word1", b"word2!"]
    return gap.join(
        choices[i] for i in random.integers(len(choices), size=random.integers(most) + 1)
    )


_Field: TypeAlias = tuple[str, int | None, Callable[[int, Generator, int], dict[str, Any]]]
"""A key, how many values it has if that is fixed, and what makes them."""


def _field(feature: Feature, within: Callable[[Value], Maker]) -> _Field:
    dtype = feature.values.dtype.numpy
    inner = within(feature.values) if dtype.hasobject else None
    if (step := math.prod(feature.step)) > _MOST_ELEMENTS:
        raise ValueError("it is too large to generate")

    def make(steps: int, random: Generator, attempt: int) -> dict[str, Any]:
        if inner:
            return {"bytes_list": {"value": [inner(random, attempt) for _ in range(steps * step)]}}
        values = _numbers(dtype, steps * step, random, attempt).tolist()
        return {"float_list" if dtype.kind == "f" else "int64_list": {"value": values}}

    return feature.key, 1 if feature.is_fixed else None, make


def _record(fields: Sequence[_Field], random: Generator, attempt: int) -> bytes:
    features = {
        key: protos.new(
            "Feature", **make(steps or 1 + (not attempt) * int(random.integers(3)), random, attempt)
        )
        for key, steps, make in fields
    }
    record = protos.new("Example", features={"feature": features})
    return bytes(record.SerializeToString(deterministic=True))
