"""Reads a .keras archive or an HDF5 file as plain data: a config, and arrays."""

from __future__ import annotations

import itertools
import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np

from tflower.formats import BOUNDED_ZIP_METHODS, most_unpacked, too_large
from tflower.ir.diagnostics import error
from tflower.ir.types import Array

_CONFIG, _METADATA, _WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
_MOST_OBJECTS = 1_000_000
_DAMAGED = (
    zipfile.BadZipFile, zlib.error, AttributeError, EOFError, LookupError, OSError, RuntimeError,
    TypeError, ValueError,
)  # fmt: skip


class Stored(NamedTuple):
    config: Any
    version: tuple[int, ...]
    """That of the Keras that saved it."""
    backend: str
    by_layer: dict[str, dict[str, Array]]
    """An HDF5 file's weights: by the name of a top-level layer, and then in their order."""
    by_path: dict[str, Array]
    """An archive's weights."""


def read(path: Path) -> Stored:
    room = most_unpacked(path.stat().st_size)
    with path.open("rb") as file:
        try:
            if file.read(2) == b"PK":
                return _archive(file, path, room)
            beside = [path.with_name(name) for name in (_CONFIG, _METADATA)]
            if path.name == _WEIGHTS and all(map(Path.is_file, beside)):
                return _unzipped(map(Path.read_bytes, beside), file, path, room)
            return _hdf5(file, path, room)
        except _DAMAGED as fault:
            message = f"{path} is not a whole Keras model: {type(fault).__name__}: {fault}"
            raise error("bad-file", message) from None


def _archive(file: IO[bytes], path: Path, room: int) -> Stored:
    with zipfile.ZipFile(file) as archive, tempfile.TemporaryFile() as unpacked:
        members = [archive.getinfo(name) for name in (_CONFIG, _METADATA, _WEIGHTS)]
        if any(member.compress_type not in BOUNDED_ZIP_METHODS for member in members):
            raise ValueError("it is neither stored nor deflated")
        if sum(member.file_size for member in members) > room:
            raise too_large(path)
        with archive.open(members[2]) as packed:
            shutil.copyfileobj(packed, unpacked)
        return _unzipped(map(archive.read, members[:2]), unpacked, path, room)


def _unzipped(texts: Iterable[bytes], weights: IO[bytes], path: Path, room: int) -> Stored:
    config, metadata = map(json.loads, texts)
    with h5py.File(weights, "r") as root:
        arrays = _arrays(root, path, room)
    # Keras 2 joined names with the separator of the system that it ran on.
    by_path = {name.replace("\\", "/"): array for name, array in arrays.items()}
    return Stored(config, _version(metadata["keras_version"]), "", {}, by_path)


def _hdf5(file: IO[bytes], path: Path, room: int) -> Stored:
    with h5py.File(file, "r") as root:
        if "model_config" not in root.attrs:
            if "layer_names" in root.attrs or {"vars", "layers", "model_weights"} & set(root):
                hint = "build the model in Keras, call load_weights(), and then model.save()"
                raise error("bad-file", f"{path} has only weights, and no model", hint=hint)
            raise error("bad-file", f"{path} is an HDF5 file, but not a Keras model")
        arrays = _arrays(root, path, room)  # From here on, every link is known to stay inside.
        group = root["model_weights"]
        by_layer = {
            layer: {
                name: arrays[re.sub("/+", "/", f"model_weights/{layer}/{name}")]
                for name in _names(group[layer], "weight_names")
            }
            for layer in _names(group, "layer_names")
        }
        version, backend = (_text(root.attrs.get(key, "")) for key in ("keras_version", "backend"))
        config = json.loads(_text(root.attrs["model_config"]))
    return Stored(config, _version(version), backend, by_layer, {})


def _arrays(root: Any, path: Path, room: int) -> dict[str, Array]:
    """All the numbers but the optimizer's. Refuses whatever would read another file."""
    arrays: dict[str, Array] = {}
    groups = [("", root)]
    for prefix, group in groups:
        for name in group:
            where = f"'{prefix}{name}' in {path}"
            if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                raise error("bad-file", f"{where} is a link, which Keras never writes")
            if len(groups) + len(arrays) > _MOST_OBJECTS or prefix.count("/") > 64:
                raise error("too-large", f"{path} has too many groups, or a loop of them")
            if isinstance(item := group[name], h5py.Group):
                if prefix or name not in ("optimizer", "optimizer_weights"):
                    groups.append((f"{prefix}{name}/", item))
            elif item.external or item.is_virtual:
                raise error("bad-file", f"{where} is stored in another file")
            elif (room := room - item.size * item.dtype.itemsize) < 0:
                raise too_large(path)
            elif item.dtype.kind in "biuf":
                arrays[prefix + name] = np.asarray(item[()])
            elif item.attrs.get("dtype") == "bfloat16":
                arrays[prefix + name] = np.asarray(item[()]).view("bfloat16")
    return arrays


def _names(group: Any, key: str) -> Iterator[str]:
    """A list that is too long for one attribute is split among `key0`, `key1` and so on."""
    parts = itertools.takewhile(group.attrs.__contains__, (f"{key}{n}" for n in itertools.count()))
    for part in [key] if key in group.attrs else parts:
        yield from map(_text, group.attrs[part])


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _version(text: str) -> tuple[int, ...]:
    """Converters write their own names, such as `tfjs-layers 1.3.1`, on files of Keras 2's form."""
    found = re.match(r"(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else (2, 4)
