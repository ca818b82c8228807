"""From the path that a user gives to the model that it means."""

from __future__ import annotations

import itertools
import re
import shutil
import tempfile
import weakref
from fnmatch import fnmatchcase
from pathlib import Path

from tflower.frontends.foreign import refuse_foreign, refuse_foreign_among
from tflower.frontends.opening import FRONT_ENDS
from tflower.frontends.tensorflow.saved_model import FILE_NAMES
from tflower.ir.diagnostics import Error, error, listed

READABLE = (
    "tflower reads SavedModels, GraphDefs (.pb, .pbtxt), Keras models (.keras, .h5), "
    "and .meta, .tflite, .mlir and .mlirbc files"
)
_ARCHIVES = ("*.zip", "*.tar", "*.tar.*", "*.tgz")
_CHECKPOINT_PART = re.compile(r"\.(index|data-\d+-of-\d+)$")
_LATEST = re.compile(rb'^model_checkpoint_path: *"(.+)"', re.MULTILINE)


class Located:
    """An archive is unpacked to a folder that lasts as long as this object."""

    def __init__(self, given: Path) -> None:
        self.given = self.path = given
        if given.exists():
            refuse_foreign(given)
        if given.is_file() and any(fnmatchcase(given.name.lower(), x) for x in _ARCHIVES):
            self.path = self._unpacked(given)
        self.path = _in_folder(self.path) if self.path.is_dir() else _as_file(self.path)
        self.root = self.path.parent if self.path.name in FILE_NAMES else self.path
        """A SavedModel's folder, even if it was given by the file in it."""

    def _unpacked(self, archive: Path) -> Path:
        from tflower.formats.archives import unpack

        folder = Path(tempfile.mkdtemp(prefix="tflower-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        unpack(archive, folder)
        for front_end in FRONT_ENDS:
            files = (path for pattern in front_end.patterns for path in folder.rglob(pattern))
            # An archive from a Mac has a shadow, `._name`, of each file.
            found = sorted(path for path in files if not path.name.startswith("._"))
            above = {path.parent.parent for path in found}
            if len(above) == 1 and (root := above.pop()).is_relative_to(folder) and _versions(root):
                return root
            if len(found) == 1:
                refuse_foreign_among(found, folder, archive)
                return found[0].parent if found[0].name in FILE_NAMES else found[0]
            if found:
                names = listed((path.relative_to(folder).as_posix() for path in found), 3)
                hint = "unpack it, and give one of them"
                raise error("bad-file", f"{archive} holds several models: {names}", hint=hint)
        refuse_foreign_among(folder.rglob("*"), folder, archive)
        raise error("bad-file", f"{archive} holds no model", hint=READABLE)


def _is_saved_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in FILE_NAMES)


def _versions(folder: Path) -> list[Path]:
    """TensorFlow Serving's, the oldest first."""
    numbered = (path for path in folder.iterdir() if path.name.isdecimal())
    return sorted(filter(_is_saved_model, numbered), key=lambda path: int(path.name))


def _in_folder(folder: Path) -> Path:
    if _is_saved_model(folder):
        return folder
    if versions := _versions(folder):
        return versions[-1]
    if (state := folder / "checkpoint").is_file():
        return _as_file(state)
    if (weights := folder / "model.weights.h5").is_file():  # A .keras file that is not zipped.
        return weights
    patterns = ("*.pb", "*.meta", "*.tflite", "*.keras", "*.h5", "*/saved_model.pb")
    inside = sorted(x.parent if "/" in p else x for p in patterns for x in folder.glob(p))
    if not inside and any(folder.glob("*.index")):
        raise _only_weights(folder)
    if not inside:
        refuse_foreign_among(itertools.chain(folder.glob("*"), folder.glob("*/*")), folder, folder)
    hint = f"did you mean {listed(map(str, inside), 3)}?" if inside else READABLE
    raise error("bad-file", f"{folder} is not a SavedModel: it has no saved_model.pb", hint=hint)


def _as_file(path: Path) -> Path:
    """Any part of a checkpoint, or its prefix, stands for the .meta file beside it."""
    prefix = _CHECKPOINT_PART.sub("", path.name)
    if path.name == "checkpoint" and (latest := _LATEST.search(path.read_bytes())):
        prefix = re.split(r"[/\\]", latest[1].decode(errors="replace"))[-1]
    meta, index = (path.parent / f"{prefix}{suffix}" for suffix in (".meta", ".index"))
    if prefix != path.name or not path.exists():
        if meta.is_file():
            return meta
        if index.is_file() or (prefix != path.name and path.exists()):
            raise _only_weights(path)
    path.stat()
    return path


def _only_weights(path: Path) -> Error:
    hint = "restore it in TensorFlow, then export a SavedModel"
    if _is_saved_model(path.parent.parent):
        hint = f"give the SavedModel's folder, {path.parent.parent}"
    return error("bad-file", f"{path} is a checkpoint: it has weights, but no graph", hint=hint)
