"""Which front end reads which files."""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tflower.formats import require_fetched
from tflower.frontends.source import Source


class FrontEnd(NamedTuple):
    source: str
    """Its class in this package. It is imported only when a file needs it."""
    patterns: Sequence[str]
    magic: bytes = b""
    """The first or the second four bytes of such a file, whatever its name."""


_GRAPH = "tensorflow.frozen:FrozenGraph"
FRONT_ENDS = [
    FrontEnd("tensorflow.saved_model:SavedModel", ["saved_model.pb", "saved_model.pbtxt"]),
    FrontEnd(_GRAPH, ["*.pb"]),
    FrontEnd("tflite.source:TfliteFile", ["*.tflite", "*.lite"], b"TFL3"),
    FrontEnd("tensorflow.checkpointed:CheckpointedGraph", ["*.meta"]),
    FrontEnd(_GRAPH, ["*.pbtxt"]),
    FrontEnd("mlir:MlirFile", ["*.mlir"]),
    FrontEnd("stablehlo.source:StablehloFile", ["*.mlirbc"], b"ML\xefR"),
    FrontEnd("keras.source:KerasModel", ["*.keras", "*.h5", "*.hdf5"], b"\x89HDF"),
]
"""In an archive of several models, the first kind wins. Any other file is taken for a GraphDef."""


def named_front_end(path: Path) -> FrontEnd | None:
    name = path.name.lower()
    return next((x for x in FRONT_ENDS if any(fnmatchcase(name, p) for p in x.patterns)), None)


def open_source(path: Path, tags: Sequence[str]) -> Source:
    """`path` is a SavedModel's folder, or a file."""
    if path.is_dir():
        path = next(file for name in FRONT_ENDS[0].patterns if (file := path / name).is_file())
    start = b""
    if path.is_file():  # A pipe is judged by its name alone, since reading it would use it up.
        with path.open("rb") as stream:
            require_fetched(start := stream.read(64), path)
    marked = (x for x in FRONT_ENDS if x.magic and x.magic in (start[:4], start[4:8]))
    front_end = next(marked, None) or named_front_end(path)
    kind: type[Source] = pkgutil.resolve_name(
        f"{__package__}.{front_end.source if front_end else _GRAPH}"
    )
    return kind.open(path, tags)
