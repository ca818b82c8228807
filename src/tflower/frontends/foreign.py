"""Models in formats that tflower does not read, and the tools that convert them."""

from __future__ import annotations

import itertools
import os
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tflower.frontends.opening import named_front_end
from tflower.ir.diagnostics import error


class _Format(NamedTuple):
    what: str
    hint: str
    patterns: str = ""
    start: bytes = rb"(?!)"
    """A regular expression for its first bytes."""


_FROM_LAYERS = (
    "`tensorflowjs_converter --input_format=tfjs_layers_model --output_format=keras"
    " model.json model.h5`, from the package tensorflowjs"
)
_FROM_GRAPH = "`tfjs_graph_converter FOLDER model.pb`, from the package tfjs-graph-converter"
_LAYERS = _Format("a TensorFlow.js layers model", f"convert it first with {_FROM_LAYERS}")
_GRAPH = _Format("a TensorFlow.js graph model", f"convert it first with {_FROM_GRAPH}")
_PYTORCH = _Format(
    "a PyTorch file",
    "load the model in PyTorch, and convert it with LiteRT's own litert-torch",
    "*.pt *.pt2 *.pth *.pth.tar *.ptl *.torchscript pytorch_model*.bin",
    rb"\x80[\x02-\x05].{0,9}\x8a\x0al\xfc\x9cF\xf9",  # The pickled number that begins an old one.
)
_FORMATS = [
    # The version of its IR, then a later field. No graph starts so, and a SavedModel's is 1.
    _Format(
        "an ONNX model",
        "convert it to a SavedModel or a .tflite file first, with onnx2tf",
        "*.onnx",
        rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]",
    ),
    _Format(
        "an ONNX Runtime model", "give onnx2tf the .onnx file it came from", "*.ort", b"....ORTM"
    ),
    _PYTORCH,
    _Format("a PyTorch program for ExecuTorch", _PYTORCH.hint, "*.pte", rb"....ET\d\d"),
    _Format(
        "a file of weights, with no graph",
        "load it in its framework, and export; for PyTorch, use litert-torch",
        "*.safetensors",
        rb'....\0\0\0\0\{"',
    ),
    _Format(
        "a part of the weights of a TensorFlow.js model",
        f"convert a layers model with {_FROM_LAYERS}, and a graph model with {_FROM_GRAPH}",
        "group*-shard*of*",
    ),
]
_PYTORCH_MEMBER = re.compile(r"[^/]+/(data\.pkl|archive_format)|serialized_exported_program\.json")
_JSON_BYTES, _MOST_FILES = 16 << 20, 200


def refuse_foreign(path: Path) -> None:
    if found := _by_content(path) or _by_name(path):
        raise error("bad-file", f"{path} is {found.what}", hint=found.hint)


def refuse_foreign_among(files: Iterable[Path], folder: Path, given: Path) -> None:
    """For a folder that has no other model. `given` is it, or the archive that it came from."""
    visible = (path for path in files if not path.name.startswith("."))
    formats = {x: _by_content(x) or _by_name(x) for x in itertools.islice(visible, _MOST_FILES)}
    order = [_LAYERS, _GRAPH, *_FORMATS]
    for _, path in sorted((order.index(x), path) for path, x in formats.items() if x):
        found, name = formats[path], path.relative_to(folder).as_posix()
        assert found is not None
        raise error("bad-file", f"{given} holds {found.what}, '{name}'", hint=found.hint)


def _by_name(path: Path) -> _Format | None:
    name = path.name.lower()
    named = (x for x in _FORMATS if any(fnmatchcase(name, p) for p in x.patterns.split()))
    return None if path.is_dir() or named_front_end(path) else next(named, None)


def _by_content(path: Path) -> _Format | None:
    if not path.is_file() or not os.access(path, os.R_OK):  # Reading a pipe would use it up.
        return None
    with path.open("rb") as file:
        start = file.read(64)
        if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start):
            text = start + file.read(_JSON_BYTES)
            if b'"modelTopology"' in text or b'"weightsManifest"' in text:
                return _LAYERS if b'"class_name"' in text else _GRAPH
        if start.startswith(b"PK\3\4"):
            # A damaged archive is for its own reader to report.
            with (
                suppress(zipfile.BadZipFile, ValueError, RuntimeError),
                zipfile.ZipFile(file) as zip,
            ):
                names = zip.namelist()
                is_own = any(named_front_end(Path(name)) for name in names)
                if not is_own and any(map(_PYTORCH_MEMBER.fullmatch, names)):
                    return _PYTORCH
    return next((x for x in _FORMATS if re.match(x.start, start, re.DOTALL)), None)
