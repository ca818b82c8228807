"""Unpacks a .zip or a .tar, within limits, and never outside the folder given."""

from __future__ import annotations

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from tflower.formats import FormatError, most_unpacked, too_large

_MOST_FILES = 20_000
_DAMAGED = (
    tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError,
    ValueError,
)  # fmt: skip


def unpack(archive: Path, folder: Path) -> None:
    room = most_unpacked(archive.stat().st_size)
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    try:
        for count, (name, size, stream) in enumerate(members(archive)):
            if (room := room - size) < 0:
                raise too_large(archive)
            if count >= _MOST_FILES:
                raise FormatError("too-large", f"{archive} holds over {_MOST_FILES:,} files")
            # Windows' rules are the wider: either slash separates, and a drive is a root.
            if (path := PureWindowsPath(name)).anchor or ".." in path.parts:
                raise FormatError("bad-file", f"'{name}' in {archive} lies outside its folder")
            if stream is not None:
                (target := folder.joinpath(*path.parts)).parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(stream, file)
    except _DAMAGED as fault:
        cause = str(fault).partition("\n")[0].rstrip(":")
        raise FormatError("bad-file", f"{archive} is not a whole archive: {cause}") from None


def _zip_members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """The reader stops at a member's stated size, so that size can be trusted."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                yield member.filename, member.file_size, None if member.is_dir() else stream


def _tar_members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if not (member.isfile() or member.isdir()):
                message = f"'{member.name}' in {path} is a link or a device, not a file"
                raise FormatError("bad-file", message, "if you trust it, unpack it first")
            yield member.name, member.size, archive.extractfile(member)
