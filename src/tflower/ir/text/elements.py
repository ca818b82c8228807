"""From the literals of numbers and tensors to arrays. Faults are ValueErrors."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.types import Array, ScalarType, TensorType

NUMBER = re.compile(
    r"-?(?:0x[0-9A-Fa-f]+|\d{1,400}(?:\.\d*(?:[eE][-+]?\d+)?)?)|true|false", re.ASCII
)
Leaf: TypeAlias = str | bytes | list[str]
"""A number's text, a string, or the texts of a complex number's parts."""
_BOOLEANS = {"true": 1, "false": 0}


def read_numbers(texts: Sequence[str], type: ScalarType) -> Array:
    if type.numpy.hasobject or type.is_complex:
        raise ValueError(f"a number is not a valid {type}")
    if not type.is_float:
        return _from_bits(texts, type)
    # A float in hexadecimal is its bits.
    in_hex = [index for index, text in enumerate(texts) if "x" in text]
    with np.errstate(over="ignore"):
        array = np.array([0.0 if "x" in text else float(text) for text in texts]).astype(type.numpy)
    if in_hex:
        array[in_hex] = _from_bits([texts[index] for index in in_hex], type)
    return array


def _from_bits(texts: Sequence[str], type: ScalarType) -> Array:
    """A signless integer may be written signed or unsigned."""
    size, numbers = type.numpy.itemsize, []
    for text in texts:
        if "." in text:
            raise ValueError(f"{text} is not a valid {type}")
        number = _BOOLEANS[text] if text in _BOOLEANS else int(text, 16 if "x" in text else 10)
        if not -(256**size) // 2 <= number < 256**size:
            raise ValueError(f"integer constant out of range for {type}")
        numbers.append(number % 256**size)
    unsigned = np.array(numbers, f"u{size}")
    return unsigned.astype(bool) if type is types.i1 else unsigned.view(type.numpy)


def read_constant(
    leaves: Sequence[Leaf], shape: tuple[int, ...] | None, type: TensorType
) -> Constant:
    """`shape` is the literal's own: () for a splat or hex digits, and None if there is nothing."""
    wanted, dtype = cast(tuple[int, ...], type.shape), type.dtype
    if shape and shape != wanted:
        raise ValueError(f"the literal has shape {list(shape)}")
    if shape == () and isinstance(leaves[0], bytes) and not dtype.numpy.hasobject:
        array = _from_hex(leaves[0].decode("latin-1"), dtype, wanted)
    else:
        array = _flat(leaves, dtype).reshape(() if shape == () else wanted)
    return Constant.of(np.broadcast_to(array, wanted), type.element)


def _flat(leaves: Sequence[Any], dtype: ScalarType) -> Array:
    kind = bytes if dtype.numpy.hasobject else list if dtype.is_complex else str
    if set(map(type, leaves)) - {kind}:
        raise ValueError("an element is of another kind")
    if kind is list:
        if dtype not in (types.complex64, types.complex128) or any(len(x) != 2 for x in leaves):
            raise ValueError("a complex number has two parts, of f32 or f64")
        part = types.f32 if dtype is types.complex64 else types.f64
        return read_numbers([text for pair in leaves for text in pair], part).view(dtype.numpy)
    return np.array(leaves, object) if kind is bytes else read_numbers(leaves, dtype)


def _from_hex(text: str, dtype: ScalarType, shape: tuple[int, ...]) -> Array:
    if not text.startswith("0x"):
        raise ValueError("expected hex digits starting with 0x")
    data, size = bytes.fromhex(text[2:]), math.prod(shape)
    if dtype is types.i1 and len(data) == (size + 7) // 8:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), count=size, bitorder="little")
        return bits.astype(bool).reshape(shape)
    array = np.frombuffer(data, dtype.numpy)
    return array.reshape(() if array.size == 1 else shape)
