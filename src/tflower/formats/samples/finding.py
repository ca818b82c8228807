"""Which of the files that a user points at are samples, and of what kind."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from tflower.formats.files import array_files, os_errors
from tflower.ir.diagnostics import error, listed

Kind: TypeAlias = Literal["images", "sounds", "tables"]
READABLE = "give PNG or JPEG images, WAV files, a CSV file, or .npz or .npy files"
_SUFFIXES: dict[Kind, str] = {
    "images": ".bmp .gif .jfif .jpeg .jpg .pbm .pgm .png .ppm .tif .tiff .webp",
    "sounds": ".wav .wave",
    "tables": ".csv .tsv",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_OTHER_MEDIA = ".avif .flac .heic .m4a .mp3 .ogg .parquet .xls .xlsx".split()
_LITTER = ("__macosx", "desktop.ini", "thumbs.db")


class Found(NamedTuple):
    label: str
    kind: Kind
    files: Sequence[Path]
    skipped: Sequence[str] = ()
    """The other files in the folder, less the hidden ones."""


def kind_of(path: object) -> Kind | None:
    return _KINDS.get(Path(path).suffix.lower()) if isinstance(path, str | os.PathLike) else None


def find_samples(path: Path, but: Sequence[Path] = ()) -> Found | None:
    """None if it is a file of arrays, or a folder that has any. `but` are subfolders to leave."""
    with os_errors("read", path):
        if not path.is_dir():
            if path.suffix.lower() in _OTHER_MEDIA:
                raise error("bad-file", f"{path} is in a format that is not read", hint=READABLE)
            return Found(str(path), kind, [path]) if (kind := kind_of(path)) else None
        if array_files(path):
            return None
        files = list(_walk(path, {folder.resolve() for folder in but}))
    groups = {kind: [file for file in files if kind_of(file) == kind] for kind in _SUFFIXES}
    # A table among images or sounds lists their labels.
    kind = max(groups, key=lambda x: (bool(groups[x]) and x != "tables", len(groups[x])))
    skipped = [file.relative_to(path).as_posix() for file in files if kind_of(file) != kind]
    return Found(str(path), kind, groups[kind], skipped) if groups[kind] else None


def grouped(items: Iterable[Any]) -> Iterator[Any]:
    """Successive paths of one kind become one `Found`, as if they were a folder."""
    for kind, group in itertools.groupby(items, kind_of):
        if kind is None:
            yield from group
        else:
            first, *others = files = list(map(Path, group))
            yield Found(f"{first} and {len(others):,} more" if others else str(first), kind, files)


def nothing_in(folder: Path) -> str:
    """Why a folder gave no inputs."""
    with os_errors("read", folder):
        names = [file.relative_to(folder).as_posix() for file in _walk(folder, set())]
    others = f", only {listed(names, 3)}" if names else ""
    return f"{folder} holds no .npz or .npy files, images, WAV or CSV files{others}"


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Sorted by name. It follows links, since data sets are often put together from them."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _LITTER:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in seen:
            yield from _walk(path, seen)
