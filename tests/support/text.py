"""Data for the cases of the string, sparse and ragged ops."""

import functools
import json
import lzma
import struct
from pathlib import Path

import numpy as np

from tests.support.case import Case, op

run_only = functools.partial(op, converts=False)
RunOnly = functools.partial(Case, converts=False)


def text(items):
    """Strings as UTF-8. Unlike NumPy's own, they keep trailing zero bytes."""
    array = np.array(items, object)
    encoded = (item.encode() if isinstance(item, str) else item for item in array.flat)
    return np.fromiter(encoded, object).reshape(array.shape)


def int32(items):
    return np.array(items, np.int32)


def int64(items):
    return np.array(items, np.int64)


def float32(items):
    return np.array(items, np.float32)


def _varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _field(number, data):
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _feature(values):
    """None holds no kind of list. A list is of strings, and an array is of its own type."""
    if values is None:
        return b""
    if isinstance(values, list):
        return _field(1, b"".join(_field(1, item.encode()) for item in values))
    if values.dtype.kind == "f":
        return _field(2, _field(1, values.astype("<f4").tobytes()))
    return _field(3, _field(1, b"".join(map(_varint, values.tolist()))))


def _map(entries, encode):
    pairs = (_field(1, key.encode()) + _field(2, encode(value)) for key, value in entries.items())
    return b"".join(_field(1, pair) for pair in pairs)


def example(**features):
    """A serialized tf.Example."""
    return _field(1, _map(features, _feature))


def sequence_example(context, **lists):
    def feature_list(steps):
        return b"".join(_field(1, _feature(step)) for step in steps)

    return example(**context) + _field(2, _map(lists, feature_list))


def wav(samples, rate=8000, extra_chunk=b""):
    """A WAV file of the integers [samples, channels]."""
    frame_size = samples.shape[1] * samples.itemsize
    header = struct.pack(
        "<IHHIIHH",
        16,
        1,
        samples.shape[1],
        rate,
        rate * frame_size,
        frame_size,
        8 * samples.itemsize,
    )
    data = b"data" + struct.pack("<I", samples.nbytes) + samples.tobytes()
    body = b"WAVEfmt " + header + extra_chunk + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


def recorded_images():
    """By name: a file, and what each of several calls made of it in TensorFlow."""
    path = Path(__file__).parents[1] / "fixtures/images.json.xz"
    return json.loads(lzma.decompress(path.read_bytes()))
