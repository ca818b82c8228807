"""Reads calibration data once, checks it, and keeps it on disk for the runs that need it."""

from __future__ import annotations

import itertools
import os
import pickle
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tflower.dialects.tf_saved_model import named_inputs
from tflower.formats.files import array_files, os_errors, read_arrays
from tflower.formats.inputs import as_feeds
from tflower.formats.samples.finding import READABLE, Found, find_samples, grouped, nothing_in
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, error, listed, suggestion
from tflower.ir.types import Array
from tflower.quantize.modules import signatures
from tflower.quantize.settings import Progress
from tflower.verify.inputs.given import examples_in
from tflower.verify.inputs.samples import SampleReader


class Call(NamedTuple):
    label: str
    """Where it came from: the file or the item, or in a measurement, the kind of inputs."""
    signature: str
    feed: Mapping[str, Array]


class _Item(NamedTuple):
    label: str
    signature: str | None
    feed: Any


class Feeds:
    """Holds one feed in memory at a time, however many there are."""

    def __init__(
        self, given: Any, module: Op, spool: Path, progress: Progress, reader: SampleReader
    ) -> None:
        inputs = {key: named_inputs(function) for key, function in signatures(module).items()}
        self._spool = spool
        self.labels: dict[str, list[str]] = {key: [] for key in inputs}
        """Those of each signature's calls."""
        with spool.open("wb") as file:
            for item in _items(given, inputs, reader):
                for call in _checked(item, inputs):
                    pickle.dump(call, file, pickle.HIGHEST_PROTOCOL)
                    self.labels[call.signature].append(call.label)
                progress("reading feeds", len(self), None)
        if not len(self):
            where = nothing_in(Path(given)) if _is_path(given) else "it is empty"
            hint = READABLE if _is_path(given) else ""
            raise error("bad-input", f"there is no calibration data: {where}", hint=hint)
        self.unfed = [key for key in inputs if not self.labels[key]]
        """The signatures that no feed suits."""
        reader.judge_arrays(str(given) if _is_path(given) else "the calibration data", self)

    def __len__(self) -> int:
        return sum(map(len, self.labels.values()))

    def __iter__(self) -> Iterator[Call]:
        with self._spool.open("rb") as file:
            yield from (pickle.load(file) for _ in range(len(self)))


def spread(calls: Sequence[Call], most: int) -> list[Call]:
    """At most so many of each label and signature, evenly spaced and in their order."""
    kinds = [call[:2] for call in calls]
    return list(itertools.compress(calls, evenly(kinds, most)))


def evenly(kinds: Sequence[Hashable], most: int) -> Iterator[bool]:
    """Whether to take each item, so as to have at most so many of each kind."""
    counts, passed = Counter(kinds), Counter[Hashable]()
    for kind in kinds:
        yield passed[kind] * most % counts[kind] < most
        passed[kind] += 1


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _items(given: Any, keys: Iterable[str], reader: SampleReader) -> Iterator[_Item]:
    if _is_path(given):
        for source, key in _sources(Path(given), keys):
            if isinstance(source, Found):
                yield from (_Item(x, key, y) for x, y in reader.read(source, "calibration", key))
            else:
                yield _Item(str(source), key, read_arrays(source))
        return
    # A generator function, as tf.lite takes.
    given = given() if callable(given) else [given] if isinstance(given, Mapping) else given
    if not isinstance(given, Iterable):
        message = f"calibration must be a folder or an iterable, not {type(given).__name__}"
        raise error("bad-usage", message)
    for index, item in enumerate(grouped(_users_items(given))):
        label = f"calibration item {index}"
        match item:
            case Found():
                yield from (_Item(x, None, y) for x, y in reader.read(item, "calibration"))
            case str() | os.PathLike():
                yield _Item(str(item), None, read_arrays(item))
            case (str() as key, Mapping() as feed):
                yield _Item(label, key, feed)
            case _:
                yield _Item(label, None, item)


def _users_items(given: Iterable[Any]) -> Iterator[Any]:
    """A fault in the user's own generator is not one of tflower's."""
    try:
        yield from given
    except Exception as fault:
        message = f"the calibration data raised {type(fault).__name__}: {fault}"
        raise error("bad-input", message) from fault


def _sources(root: Path, keys: Iterable[str]) -> list[tuple[Path | Found, str | None]]:
    """Those in a subfolder that is named after a signature are for it alone."""
    with os_errors("read", root):
        if not root.is_dir():
            return [(find_samples(root) or root, None)]
        own = [sub for sub in sorted(root.iterdir()) if sub.name in keys]
    sources: list[tuple[Path | Found, str | None]] = []
    for folder, key in [(root, None), *((sub, sub.name) for sub in own)]:
        # Beside arrays for the signatures, other files are not samples.
        found = None if not key and any(map(array_files, own)) else find_samples(folder, own)
        sources += [(found, key)] if found else [(path, key) for path in array_files(folder)]
    return sources


def _checked(item: _Item, inputs: Mapping[str, Mapping[str, Value]]) -> list[Call]:
    """The calls of each signature that can take the feed."""
    calls, failures = [], []
    for key in _candidates(item, inputs):
        try:
            examples = examples_in(_named(item.feed, inputs[key]), inputs[key])
            calls += [Call(item.label, key, _as_feed(each, inputs[key])) for each in examples]
        except Error as failure:
            failures.append(failure.diagnostics[0])
    if not calls:
        raise Error(replace(failures[0], message=f"{item.label}: {failures[0].message}"))
    return calls


def _candidates(item: _Item, inputs: Mapping[str, Mapping[str, Value]]) -> list[str]:
    """The likeliest first, since its objection is the one reported."""
    if item.signature is None:
        names = set(item.feed) if isinstance(item.feed, Mapping) else set()
        return sorted(inputs, key=lambda key: len(names ^ set(inputs[key])))
    if item.signature not in inputs:
        message = f"{item.label}: there is no signature '{item.signature}'"
        raise error("unknown-name", message, hint=suggestion(item.signature, inputs, "signatures"))
    return [item.signature]


def _named(given: Any, inputs: Mapping[str, Value]) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        arrays = given if isinstance(given, list | tuple) else [given]
        if len(arrays) != len(inputs):
            message = f"it has {len(arrays)} arrays, for the inputs {listed(inputs)}"
            raise error(
                "bad-input", message, hint="give a dict from each input's name to its array"
            )
        given = dict(zip(inputs, arrays, strict=True))
    return dict(given)


def _as_feed(given: Mapping[str, Any], inputs: Mapping[str, Value]) -> dict[str, Array]:
    feed = as_feeds(given, inputs)
    for name, array in feed.items():
        if array.dtype.kind != "f":
            continue
        # Integers here are most often pixels that were not scaled as the model expects.
        if (dtype := np.asarray(given[name]).dtype).kind in "biu":
            raise error("bad-input", f"input '{name}' takes {array.dtype}, not {dtype}")
        if not np.isfinite(array).all():
            fault = "NaN" if np.isnan(array).any() else "infinity"
            raise error("bad-input", f"input '{name}' holds {fault}")
    if feed and not any(array.size for array in feed.values()):
        raise error("bad-input", f"input {listed(feed)} is empty")
    return feed
