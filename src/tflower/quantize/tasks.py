"""How far an output is from the float one, in the terms of what it is used for."""

from __future__ import annotations

from collections import defaultdict
from typing import Literal, TypeAlias

import numpy as np

from tflower.backends.tflite.fuse.layers import LAYERS
from tflower.dialects.tfl import ACTIVATION
from tflower.ir.core import Value
from tflower.ir.types import Array
from tflower.quantize.modules import DENSE, is_computed_float
from tflower.quantize.reports import TaskReport
from tflower.quantize.statistics import channel_count

Kind: TypeAlias = Literal["probabilities", "logits", "vectors"]

_SHORTEST_VECTOR = 16
_MOST_ROWS = 1 << 20
"""In elements of one call. A language model gives many times that."""
_RAREST = 1e-7
"""An 8-bit softmax rounds small probabilities to zero, whose logarithm has no bound."""
_KEEP_SCORES = ("tfl.add", "tfl.mul", "tfl.reshape", "tfl.squeeze", "tfl.strided_slice")


def kind_of(x: Value) -> Kind | None:
    """What its rows may be, by the op that makes them. A file does not say."""
    if not is_computed_float(x) or (width := channel_count(x)) < 2:
        return None
    while x.op and x.op.name in _KEEP_SCORES and x.op.attrs.get(ACTIVATION, "NONE") == "NONE":
        inputs = list(filter(is_computed_float, x.op.operands))
        if len(inputs) != 1 or channel_count(inputs[0]) != width:
            break
        [x] = inputs
    if x.producer("tfl.softmax"):
        return "probabilities"
    layer = x.producer(*LAYERS)
    is_scoring = layer and (layer.name == DENSE or set(x.shape[1:-1] if x.has_rank else ()) == {1})
    if x.producer("tfl.log_softmax") or (
        layer and is_scoring and layer.attrs.get(ACTIVATION) == "NONE"
    ):
        return "logits"
    return "vectors" if width >= _SHORTEST_VECTOR else None


class TaskDistance:
    """Means over the rows of several calls."""

    def __init__(self, kind: Kind) -> None:
        self._kind, self._rows = kind, 0
        self._sums: dict[str, float] = defaultdict(float)

    def add(self, found: Array, expected: Array) -> None:
        if found.shape != expected.shape or not expected.size:
            return
        stride = -(-expected.size // _MOST_ROWS)
        found, expected = (x.reshape(-1, x.shape[-1])[::stride] for x in (found, expected))
        self._rows += len(expected)
        with np.errstate(all="ignore"):
            if self._kind != "vectors":
                self._sums["top"] += np.count_nonzero(found.argmax(1) == expected.argmax(1))
                own, exact = self._logarithms(found), self._logarithms(expected)
                self._sums["kl"] += np.nansum(np.exp(exact) * (exact - own), dtype=np.float64)
            if self._kind == "logits":
                found, expected = (x - x.mean(1, keepdims=True) for x in (found, expected))
            if self._kind != "probabilities" and expected.shape[1] >= _SHORTEST_VECTOR:
                self._sums["cosine"] += _cosines(found, expected).sum(dtype=np.float64)

    def _logarithms(self, rows: Array) -> Array:
        """Of the probabilities."""
        rows = np.log(np.maximum(rows, _RAREST)) if self._kind == "probabilities" else rows
        rows = rows - rows.max(1, keepdims=True)
        logarithms: Array = rows - np.log(np.exp(rows).sum(1, keepdims=True))
        return logarithms

    def to_json(self) -> TaskReport:
        """JSON has no infinity, so such a figure is left out."""
        means = {name: float(x) / self._rows for name, x in self._sums.items() if np.isfinite(x)}
        report = TaskReport()
        if "top" in means:
            report["top_agreement"] = means["top"]
        if "kl" in means:
            report["kl_divergence"] = max(means["kl"], 0)
        if "cosine" in means:
            report["cosine"] = min(means["cosine"], 1)
        return report


def _cosines(a: Array, b: Array) -> Array:
    """Two rows of zeros are alike."""
    lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    cosines: Array = np.where(lengths == 0, (a == b).all(1), (a * b).sum(1) / lengths)
    return cosines
