"""Unpacks a .zip or a .tar, within limits, and never outside the folder given."""

from __future__ import annotations

import bz2
import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import IO, Any, cast

from tflower.formats import BOUNDED_ZIP_METHODS, most_unpacked, too_large
from tflower.ir.diagnostics import error

_MOST_FILES = 20_000
"""Folders count too."""
_MOST_DEPTH = 64
_HEADER_BYTES, _SPARE_HEADER_BYTES = 2560, 1 << 20
"""For each member of a .tar, and for all of them beyond that."""
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open, b"]\x00\x00": lzma.open,
}  # fmt: skip
_UNPACK_FIRST = "if you trust it, unpack it first"
_DAMAGED = (
    tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError,
    ValueError,
)  # fmt: skip


def unpack(archive: Path, folder: Path) -> None:
    room = most_unpacked(archive.stat().st_size)
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    paths: set[tuple[str, ...]] = set()
    try:
        for count, (name, size, stream) in enumerate(members(archive)):
            if size < 0 or (room := room - size) < 0:
                raise too_large(archive)
            # Windows' rules are the wider: either slash separates, and a drive is a root.
            if (path := PureWindowsPath(name)).anchor or ".." in path.parts:
                raise error("bad-file", f"'{name}' in {archive} lies outside its folder")
            if len(path.parts) > _MOST_DEPTH:
                raise error("too-large", f"{archive} nests over {_MOST_DEPTH} folders")
            paths.update(path.parts[: depth + 1] for depth in range(len(path.parts)))
            if max(count + 1, len(paths)) > _MOST_FILES:
                raise error("too-large", f"{archive} holds over {_MOST_FILES:,} files")
            if stream is not None:
                (target := folder.joinpath(*path.parts)).parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(stream, file)
    except _DAMAGED as fault:
        cause = str(fault).partition("\n")[0].rstrip(":")
        raise error("bad-file", f"{archive} is not a whole archive: {cause}") from None


def _zip_members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """The reader stops at a member's stated size, so that size can be trusted."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.compress_type not in BOUNDED_ZIP_METHODS:
                message = f"'{member.filename}' in {path} is neither stored nor deflated"
                raise error("bad-file", message, hint=_UNPACK_FIRST)
            with archive.open(member) as stream:
                yield member.filename, member.file_size, None if member.is_dir() else stream


class _Rationed:
    """A file that can be read only as far as `limit`. tarfile holds a header of any size whole."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._file, self._path, self.tell = file, path, file.tell
        self.limit = _SPARE_HEADER_BYTES

    def read(self, size: int) -> bytes:
        self._require_within(self.tell(), self.tell() + size)
        return self._file.read(size)

    def seek(self, position: int) -> int:
        # tarfile steps back one byte, to see that a member is whole.
        self._require_within(self.tell() - 1, position)
        return self._file.seek(position)

    def _require_within(self, start: int, end: int) -> None:
        if not start <= end <= self.limit:
            message = f"{self._path} has oversized headers"
            raise error("too-large", message, hint=_UNPACK_FIRST)


def _tar_members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with path.open("rb") as start:
        opener = _DECOMPRESSORS.get(start.read(3), open)
    with opener(path, "rb") as file:
        rationed = _Rationed(file, path)
        archive = tarfile.TarFile(fileobj=cast(IO[bytes], rationed))
        for member in archive:
            if not (member.isfile() or member.isdir()):
                message = f"'{member.name}' in {path} is a link or a device, not a file"
                raise error("bad-file", message, hint=_UNPACK_FIRST)
            rationed.limit += member.size + _HEADER_BYTES
            yield member.name, member.size, archive.extractfile(member)
