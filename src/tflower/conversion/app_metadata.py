"""Labels and input normalization, as users give them, for a .tflite file's metadata."""

from __future__ import annotations

import os
from pathlib import Path

from tflower.backends.tflite.metadata import attach_metadata
from tflower.conversion.job import Job
from tflower.conversion.request import Labels
from tflower.formats.files import os_errors
from tflower.formats.protos import decode_text
from tflower.formats.samples.preparation import Numbers, Scaling
from tflower.ir.core import Op
from tflower.ir.diagnostics import error


def add_metadata(
    job: Job, module: Op, labels: Labels | None, mean: Numbers | None, std: Numbers | None
) -> None:
    scaling = Scaling.stated(mean, std)
    names = _read_labels(Path(labels)) if isinstance(labels, str | os.PathLike) else labels
    names = None if names is None else list(names)
    if names is not None and (not names or any("\n" in name for name in names)):
        raise error("bad-input", "the labels must be at least one name, each of one line")
    with job.manager.stage("add-metadata"):
        attach_metadata(module, job.output.stem, names, scaling)


def _read_labels(file: Path) -> list[str]:
    """One to a line. A blank line among them is a class with no name."""
    with os_errors("read", file):
        return [line.strip() for line in decode_text(file.read_bytes(), file).rstrip().splitlines()]
