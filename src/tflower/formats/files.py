"""Files of arrays, and output that appears whole or not at all."""

from __future__ import annotations

import os
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np

from tflower.formats.stored_strings import from_stored, to_stored
from tflower.ir.diagnostics import error, listed
from tflower.ir.types import Array

PathLike: TypeAlias = str | os.PathLike[str]
UNNAMED = ""
"""The name of an .npy file's array. It feeds a model's only input."""
_USER_DEFINED = 2
_MANIFEST = ".tflower-files"
# zipfile raises RuntimeError for encryption and unknown methods; NumPy tokenizes a bad header.
_DAMAGED_ARCHIVE = (
    zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, RuntimeError, ValueError,
)  # fmt: skip


@contextmanager
def os_errors(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        subject = fault.filename if verb == "read" and fault.filename else path
        raise error(
            f"cannot-{verb}", f"cannot {verb} {subject}: {fault.strerror or fault}"
        ) from None


def real_path(path: PathLike) -> Path:
    """Unlike Path.resolve, it bears a loop of links on every version of Python."""
    return Path(os.path.realpath(path))


def require_apart(output: Path, model: Path) -> None:
    root = model.parent if model.name.startswith("saved_model.pb") else model
    parts = ("saved_model.pb*", "variables/*", "assets/*")
    with os_errors("write", output):
        own = [path for part in parts for path in root.glob(part)] if root.is_dir() else [root]
        if root.suffix == ".meta":
            own += (x for x in root.parent.iterdir() if x.stem == root.stem and _is_weights(x))
        if output.exists() and any(p.exists() and output.samefile(p) for p in [root, *own]):
            raise error("cannot-write", f"cannot write {output}: it is part of the model")
        if output.is_dir() and real_path(model).is_relative_to(real_path(output)):
            raise error("cannot-write", f"cannot write {output}: the model is inside it")


def _is_weights(file: Path) -> bool:
    return file.suffix.startswith((".index", ".data-"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new file beside `path`, which takes its place only if the block succeeds."""
    with os_errors("write", path):
        target = real_path(path)
        if target.exists() and not target.is_file():
            raise error(
                "cannot-write", f"cannot write {path}: it is a folder or a device, not a file"
            )
        staged = _staged_beside(target)
        staged.touch(exist_ok=False)
        try:
            yield staged
            staged.replace(target)
        finally:
            staged.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """As `replacing`. An old folder is replaced only if all that it holds came from here."""
    with os_errors("write", path):
        target = real_path(path)
        if target.exists() and not target.is_dir():
            raise error("cannot-write", f"cannot write {path}: it is a file, not a folder")
        manifest = target / _MANIFEST
        ours = manifest.read_bytes().split(b"\n") if manifest.is_file() else []
        if others := [name for name in _files_in(target) if os.fsencode(name) not in ours]:
            message = f"cannot replace {path}: tflower did not write {listed(others, 3)} in it"
            raise error("cannot-write", message, hint="remove the folder, or choose another")
        staged = _staged_beside(target)
        old = staged.with_suffix(".old")
        staged.mkdir()
        try:
            yield staged
            names = dict.fromkeys([_MANIFEST, *_files_in(staged)])
            (staged / _MANIFEST).write_bytes(b"\n".join(map(os.fsencode, names)))
            if target.exists():
                target.rename(old)
            staged.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            for leftover in (staged, old):
                shutil.rmtree(leftover, ignore_errors=True)


def _staged_beside(target: Path) -> Path:
    """A plain name, since LiteRT takes only UTF-8, but with the suffixes that tell the format."""
    suffixes = "".join(suffix for suffix in target.suffixes[-2:] if suffix.isascii())
    return target.with_name(f".tflower-{os.urandom(4).hex()}.part{suffixes[-32:]}")


def _files_in(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def array_files(folder: Path) -> list[Path]:
    """Sorted by name. A Mac leaves a shadow, `._name`, of each file that it copies."""
    with os_errors("read", folder):
        files = (path for path in folder.iterdir() if not path.name.startswith("._"))
        return sorted(path for path in files if path.suffix.lower() in (".npz", ".npy"))


def read_arrays(path: PathLike) -> dict[str, Array]:
    path = Path(path)
    with os_errors("read", path), path.open("rb") as file:
        try:
            if path.suffix.lower() == ".npy":
                array = np.lib.format.read_array(file, allow_pickle=False)
                return {UNNAMED: from_stored(str(path), array)}
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return {
                    name: from_stored(f"'{name}' in {path}", np.asarray(archive[name]))
                    for name in archive.files
                }
        except _DAMAGED_ARCHIVE as fault:
            hint = "write it with numpy.savez(path, name=array), with strings as bytes arrays"
            raise error(
                "bad-file",
                f"{path} is not a usable {path.suffix or '.npz'} file: {fault}",
                hint=hint,
            ) from None


def write_arrays(file: Path, arrays: Mapping[str, Array]) -> None:
    """As numpy.savez does, but any name is allowed, even `file`."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _storable(name, array))


def _storable(name: str, array: Array) -> Array:
    """An .npy file cannot name bfloat16 and its kin, all of which float32 holds exactly."""
    if array.dtype.hasobject:
        return to_stored(name, array)
    return array.astype(np.float32) if array.dtype.isbuiltin == _USER_DEFINED else array
