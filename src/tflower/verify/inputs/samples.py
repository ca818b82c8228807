"""Reads the user's files as feeds for one model, and keeps an account of what was done to them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, NotRequired, TypeAlias, TypedDict

import numpy as np

from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers.schemes import as_stored
from tflower.dialects.tf_saved_model import named_inputs, signature_key
from tflower.formats.samples.decoder import Decoder
from tflower.formats.samples.finding import Found, Kind
from tflower.formats.samples.preparation import Preparation, SampleSettings, Scaling, flag
from tflower.formats.samples.reading import decoder_for, feeds_of
from tflower.frontends.selection import Selection
from tflower.ir import types
from tflower.ir.core import Value
from tflower.ir.diagnostics import Diagnostic, Error, error, listed
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array, TensorType
from tflower.runtimes.runtime import Feed
from tflower.verify.inputs.expectations import UNIT, USUAL, Choice, Expectations

Use: TypeAlias = Literal["calibration", "verification", "comparison", "run"]
_MOST: dict[Use, int] = {"calibration": 500, "verification": 32, "comparison": 32}
"""Ranges settle long before, and verification holds every call in memory."""
_MAY_GUESS = ("verification", "comparison")
"""Two models must agree on any input, so a wrong scaling does no harm."""
_JUDGED = 8
_SETTINGS_FOR: dict[str, Sequence[Kind]] = {
    "resize": ["images"], "channel_order": ["images"], "sample_rate": ["sounds"],
    "ignore_columns": ["tables"],
}  # fmt: skip
_NAMES = {"images": "images", "sounds": "WAV files", "tables": "CSV files"}


class SamplesReport(TypedDict):
    path: str
    use: Use
    kind: Kind
    signature: str
    samples: int
    available: int
    skipped_files: int
    mean: list[float]
    std: list[float]
    scaling: Literal["stated", "assumed", "none"]
    range: list[float] | None
    summary: str
    resize: NotRequired[str]
    channels: NotRequired[str]
    layout: NotRequired[str]
    sample_rate: NotRequired[int]
    ignored_columns: NotRequired[list[str]]


class LabelledFeed(NamedTuple):
    label: str
    feed: Mapping[str, Any]


class SampleReader:
    def __init__(self, model: Selection, settings: Mapping[str, Any]) -> None:
        """Of the settings it takes the `SampleSettings`."""
        self._model, self._how = model, Preparation.of(settings)
        self._stated = [x for x in SampleSettings.__annotations__ if settings.get(x) is not None]
        self._expectations = functools.cache(functools.partial(Expectations, model))
        self._choices: dict[tuple[str, str], Choice] = {}
        self._reports: dict[tuple[str, Use], SamplesReport] = {}
        self._warnings: dict[tuple[str, Use], Diagnostic] = {}

    @property
    def reports(self) -> list[SamplesReport]:
        return list(self._reports.values())

    @property
    def diagnostics(self) -> list[Diagnostic]:
        notes = (Diagnostic("samples-read", x["summary"], severity="note") for x in self.reports)
        return [*notes, *self._warnings.values()]

    def require_used(self, but: Sequence[str] = ()) -> None:
        """After all has been read: a setting that had no effect was misunderstood."""
        read = {report["kind"] for report in self.reports}
        for name in (name for name in self._stated if name not in but):
            if read.isdisjoint(kinds := _SETTINGS_FOR.get(name, list(_NAMES))):
                what = " or ".join(_NAMES[kind] for kind in kinds)
                raise error("bad-usage", f"{flag(name)} applies to {what}, and none are given")

    @functools.cached_property
    def _inputs(self) -> dict[str, dict[str, Value]]:
        model = self._model
        module = model.import_tfl() if model.source.tfl_module else model.import_module()
        found = {signature_key(f): named_inputs(f) for f in entry_functions(module)}
        return {key: found[key] for key in model.signatures if key in found}

    def read(self, found: Found, use: Use, signature: str | None = None) -> Iterator[LabelledFeed]:
        """For that signature, or else for the first one that such samples suit."""
        key, decoder = self._decoder(found, signature)
        inputs, most = self._inputs[key], self._how.max_samples or _MOST.get(use)
        scaling, source, why = self._scaling(key, decoder, use)
        count, low, high = 0, np.inf, -np.inf

        def counted() -> Iterator[Any]:
            nonlocal count
            for sample in decoder.samples(most):
                count += 1
                yield sample

        for label, feed in feeds_of(decoder, counted(), scaling):
            for array in (x for x in feed.values() if not x.dtype.hasobject):
                low, high = min(low, float(array.min())), max(high, float(array.max()))
            yield LabelledFeed(label, {k: as_stored(x, inputs[k]) for k, x in feed.items()})
        share = f"{count:,}" if count == decoder.total else f"{count:,} of {decoder.total:,}"
        parts = [
            f"{use} read {share} {decoder.noun}{'s' * (decoder.total != 1)} from {found.label}"
        ]
        parts += [*decoder.steps, *[f"with values from {low:.4g} to {high:.4g}"] * (low <= high)]
        summary = ", ".join(parts)
        summary += {"stated": f", by {scaling}", "assumed": f"; assumed {scaling}"}.get(source, "")
        summary += f", since {why}" if why else ""
        summary += f"; skipped {listed(found.skipped, 3)}" if found.skipped else ""
        self._reports[found.label, use] = {
            "path": found.label, "use": use, "kind": found.kind, "signature": key, "samples": count,
            "available": decoder.total, "skipped_files": len(found.skipped),
            "mean": list(scaling.mean), "std": list(scaling.std), "scaling": source,
            "range": [low, high] if low <= high else None, "summary": summary,
            **decoder.facts,  # type: ignore[typeddict-item]
        }  # fmt: skip
        if source != "assumed" and _only_float(inputs):
            few = [feed for _, feed in feeds_of(decoder, decoder.samples(_JUDGED), scaling)]
            self._judge(found.label, use, key, few, found.kind == "images", is_scaled=True)

    def _decoder(self, found: Found, signature: str | None) -> tuple[str, Decoder]:
        failures = []
        for key in [signature] if signature else self._inputs:
            wanted = {name: _real_type(x) for name, x in self._inputs[key].items()}
            try:
                return key, decoder_for(found, wanted, self._how)
            except Error as failure:
                failures.append(failure)
        raise failures[0]

    def _scaling(
        self, key: str, decoder: Decoder, use: Use
    ) -> tuple[Scaling, Literal["stated", "assumed", "none"], str]:
        """What is applied, where it comes from, and why if it is not the stated one."""
        stated, (name, x) = self._how.scaling, next(iter(self._inputs[key].items()))
        if not any(type.dtype.is_float for type in decoder.inputs.values()):
            why = f"'{name}' takes {x.dtype.user_name}, which is not scaled" if stated else ""
            return Scaling(), "none", why
        if stated or decoder.found.kind != "images":
            return stated or Scaling(), "stated" if stated else "none", ""
        if choice := self._choices.get((key, name)) or self._evident(key, name, decoder):
            self._choices[key, name] = choice
            return choice.scaling, "assumed", choice.why
        why = f"the model does not show how the pixels of '{name}' are scaled"
        if use in _MAY_GUESS:
            return UNIT, "assumed", why
        hint = f"give --input-mean and --input-std as in training: {USUAL}"
        raise error("bad-usage", f"{decoder.found.label}: {why}", hint=hint)

    def _evident(self, key: str, name: str, decoder: Decoder) -> Choice | None:
        x = self._inputs[key][name]
        if scheme := quantization_of(x):
            lowest, bits = np.iinfo(x.dtype.numpy).min, np.iinfo(x.dtype.numpy).bits
            scaling = Scaling([scheme.zero_points[0] - lowest], [1 / scheme.scales[0]])
            return Choice(scaling, "the input is quantized to 8 bits") if bits == 8 else None
        few = list(decoder.samples(2 * _JUDGED))
        axis = decoder.channel_axis
        return self._expectations(key, name).choose(
            lambda scaling: [feed for _, feed in feeds_of(decoder, few, scaling)],
            few[0].feed[name].shape[axis] if axis else 1,
        )

    def judge_arrays(self, label: str, calls: Iterable[tuple[str, str, Feed]]) -> None:
        """Calibration calls that the user has prepared, if they look like images."""
        first = list(itertools.islice(calls, _JUDGED))
        _, key, feed = first[0]
        arrays: list[Array] = list(feed.values())
        is_image = len(arrays) == 1 and arrays[0].ndim == 4 and arrays[0].dtype.kind == "f"
        is_read = any(use == "calibration" for _, use in self._reports)
        if is_image and not is_read and {1, 3} & set(arrays[0].shape[1::2]):
            feeds = [feed for _, other, feed in first if other == key]
            self._judge(label, "calibration", key, feeds, is_image=True, is_scaled=False)

    def _judge(
        self, label: str, use: Use, key: str, feeds: Sequence[Feed], is_image: bool, is_scaled: bool
    ) -> None:
        [name] = feeds[0]
        if not (objection := self._expectations(key, name).objection(feeds, is_image)):
            return
        (why, scaling), arrays = objection, [feed[name] for feed in feeds]
        values = f"from {min(map(np.min, arrays)):.4g} to {max(map(np.max, arrays)):.4g}"
        message = f"{label} gives '{name}' values {values}, which it does not expect: {why}"
        warning = Diagnostic("unexpected-range", message, severity="warning")
        hint = "scale the arrays as in training; --input-mean and --input-std do not change them"
        if is_scaled:
            hint = f"give {scaling or '--input-mean and --input-std as in training'}"
        self._warnings[label, use] = replace(warning, hint=hint)


def _real_type(x: Value) -> TensorType:
    return TensorType(x.tensor_type.shape, types.f32) if quantization_of(x) else x.tensor_type


def _only_float(inputs: Mapping[str, Value]) -> bool:
    return [x.dtype.is_float for x in inputs.values()] == [True]
