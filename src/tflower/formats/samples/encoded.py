"""For a model that decodes its own images or sounds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from tflower.formats.files import os_errors
from tflower.formats.samples.decoder import Decoder, Sample
from tflower.formats.samples.finding import Found
from tflower.formats.samples.preparation import Preparation
from tflower.ir.types import TensorType


class Encoded(Decoder):
    noun = "file"

    def __init__(self, found: Found, inputs: Mapping[str, TensorType], how: Preparation) -> None:
        super().__init__(found, inputs, how)
        self._name, type = self.only_input()
        sizes = () if type.shape is None else self.sizes(self._name)
        self._shape, self.batch = (1,) * len(sizes), sizes[0] or 1 if sizes else 1
        self.steps["not decoded, since the input takes strings"] = None

    def samples(self, most: int | None) -> Iterator[Sample]:
        for path in self.chosen_files(most):
            with os_errors("read", path):
                contents = np.array(path.read_bytes(), object)
            yield Sample(str(path), {self._name: contents.reshape(self._shape)})
