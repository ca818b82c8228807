"""The inputs that the user gives."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tflower.formats.files import PathLike, array_files, read_arrays
from tflower.formats.inputs import as_feeds
from tflower.ir.core import Value
from tflower.ir.diagnostics import error
from tflower.ir.types import Array

GivenInputs: TypeAlias = PathLike | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def given_files(given: GivenInputs | None) -> list[Path]:
    if not isinstance(given, str | os.PathLike):
        return []
    return array_files(Path(given)) if Path(given).is_dir() else [Path(given)]


def read_given(given: GivenInputs | None) -> list[Mapping[str, Any]]:
    if given is None:
        return []
    if isinstance(given, str | os.PathLike):
        feeds: list[Mapping[str, Any]] = list(map(read_arrays, given_files(given)))
    else:
        feeds = [given] if isinstance(given, Mapping) else list(given)
    if not feeds:
        raise error(
            "bad-input",
            f"there are no inputs to verify on in {given}",
            hint="it must hold .npz or .npy files",
        )
    return feeds


def given_calls(
    given: Sequence[Mapping[str, Any]],
    inputs: Mapping[str, Mapping[str, Value]],
    fixed: Collection[str],
) -> Iterator[tuple[str, dict[str, Array]]]:
    """Each feed goes to every signature that has exactly its inputs, and else to the first."""
    for whole in given:
        feed = {name: array for name, array in whole.items() if name not in fixed}
        keys = [key for key, own in inputs.items() if set(own) == set(feed)]
        for key in keys or list(inputs)[:1]:
            yield key, as_feeds(feed, inputs[key])
