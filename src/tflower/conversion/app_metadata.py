"""Labels and input normalization, as users give them, for a .tflite file's metadata."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from tflower.backends.tflite.metadata import Normalization, attach_metadata
from tflower.conversion.job import Job
from tflower.conversion.request import Labels, Numbers
from tflower.formats.files import os_errors
from tflower.formats.protos import decode_text
from tflower.ir.core import Op
from tflower.ir.diagnostics import error


def add_metadata(
    job: Job, module: Op, labels: Labels | None, mean: Numbers | None, std: Numbers | None
) -> None:
    normalization = None
    if mean is not None or std is not None:
        normalization = Normalization(_numbers(mean, 0), _numbers(std, 1))
    names = _read_labels(Path(labels)) if isinstance(labels, str | os.PathLike) else labels
    names = None if names is None else list(names)
    if names is not None and (not names or any("\n" in name for name in names)):
        raise error("bad-input", "the labels must be at least one name, each of one line")
    with job.manager.stage("add-metadata"):
        attach_metadata(module, job.output.stem, names, normalization)


def _read_labels(file: Path) -> list[str]:
    """One to a line. A blank line among them is a class with no name."""
    with os_errors("read", file):
        return [line.strip() for line in decode_text(file.read_bytes(), file).rstrip().splitlines()]


def _numbers(given: Numbers | None, default: float) -> list[float]:
    items = default if given is None else given.split(",") if isinstance(given, str) else given
    try:
        return list(map(float, np.ravel(items)))
    except ValueError:
        message = f"'{given}' is not a number, or one for each channel, as in 123.7,116.3,103.5"
        raise error("bad-usage", message) from None
