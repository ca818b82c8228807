"""The inputs that the user gives."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tflower.formats.files import UNNAMED, PathLike, array_files, read_arrays
from tflower.formats.inputs import as_feeds
from tflower.formats.samples.finding import READABLE, Found, find_samples, grouped, nothing_in
from tflower.ir.core import Value
from tflower.ir.diagnostics import error
from tflower.ir.types import Array
from tflower.verify.inputs.samples import LabelledFeed, SampleReader, Use

GivenInputs: TypeAlias = PathLike | Mapping[str, Any] | Sequence[PathLike | Mapping[str, Any]]


def given_files(given: GivenInputs | None) -> list[Path]:
    paths = (Path(item) for item in _items(given) if isinstance(item, str | os.PathLike))
    return [file for path in paths for file in (array_files(path) if path.is_dir() else [path])]


def read_given(
    given: GivenInputs | None, reader: SampleReader, use: Use = "verification"
) -> list[Mapping[str, Any]]:
    feeds = [feed for item in grouped(_items(given)) for _, feed in read_item(item, reader, use)]
    if given is not None and not feeds:
        raise error("bad-input", f"there are no inputs to verify on in {given}", hint=READABLE)
    return feeds


def read_item(item: Any, reader: SampleReader, use: Use) -> Iterator[LabelledFeed]:
    """A feed itself, a file, a folder, or the files that `grouped` has gathered."""
    if isinstance(item, str | os.PathLike):
        item = find_samples(Path(item)) or Path(item)
    if isinstance(item, Found):
        yield from reader.read(item, use)
    elif not isinstance(item, Path):
        yield LabelledFeed("", item)
    elif files := given_files(item):
        yield from (LabelledFeed(str(file), read_arrays(file)) for file in files)
    else:
        raise error("bad-input", f"there are no inputs: {nothing_in(item)}", hint=READABLE)


def _items(given: GivenInputs | None) -> Sequence[PathLike | Mapping[str, Any]]:
    if given is None:
        return []
    return [given] if isinstance(given, str | os.PathLike | Mapping) else given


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
            for example in examples_in(feed, inputs[key]):
                yield key, as_feeds(example, inputs[key])


def examples_in(given: dict[str, Any], inputs: Mapping[str, Value]) -> list[dict[str, Any]]:
    """A batch is split if the signature takes one example at a time. Scalars go with each."""
    if list(given) == [UNNAMED] and len(inputs) == 1:
        given = dict.fromkeys(inputs, given[UNNAMED])
    shapes = {name: getattr(given.get(name), "shape", ()) for name in inputs}
    batched = {name: shape for name, shape in shapes.items() if shape}
    counts = {shape[0] for shape in batched.values()}
    fit = [
        [inputs[name].tensor_type.admits((size, *shape[1:])) for name, shape in batched.items()]
        for size in (1, *counts)
    ]
    if len(counts) != 1 or 0 in counts or not all(fit[0]) or all(fit[1]):
        return [given]
    return [given | {name: given[name][i : i + 1] for name in batched} for i in range(*counts)]
