"""From decoded samples to the feeds of calls: scaled, in the inputs' types, and in batches."""

from __future__ import annotations

import itertools
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from tflower.formats.inputs import as_feed
from tflower.formats.samples.decoder import Decoder, Sample
from tflower.formats.samples.finding import Found
from tflower.formats.samples.preparation import Preparation, Scaling
from tflower.ir import types
from tflower.ir.diagnostics import Error, error
from tflower.ir.types import Array, TensorType


def decoder_for(found: Found, inputs: Mapping[str, TensorType], how: Preparation) -> Decoder:
    """Each is imported only when it is needed, and Pillow with it."""
    takes_files = found.kind != "tables" and all(x.dtype is types.string for x in inputs.values())
    name = "encoded" if takes_files else found.kind
    kind: type[Decoder] = pkgutil.resolve_name(f"{__package__}.{name}:{name.title()}")
    return kind(found, inputs, how)


def feeds_of(decoder: Decoder, samples: Iterable[Sample], scaling: Scaling) -> Iterator[Sample]:
    """Only inputs of floats are scaled. A last batch is filled by repeating its samples."""
    samples = iter(samples)
    while group := list(itertools.islice(samples, decoder.batch)):
        label, feed = group[0].label, {}
        group = list(itertools.islice(itertools.cycle(group), decoder.batch))
        for name, type in decoder.inputs.items():
            arrays = [sample.feed[name] for sample in group]
            if len({array.shape for array in arrays}) > 1:
                message = f"{label}: the {decoder.noun}s of its batch differ in size"
                raise error("bad-input", message, hint=f"pin the size with --input {name}=SHAPE")
            array: Array = np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
            if type.dtype.is_float:
                array = scaling.applied(array, decoder.channel_axis if array.ndim else None)
            try:
                feed[name] = as_feed(name, array, type)
            except Error as failure:
                [cause] = failure.diagnostics
                raise Error(replace(cause, message=f"{label}: {cause.message}")) from None
        yield Sample(label, feed)
