"""Finds the outputs of a detector, which cannot be compared element by element.

Suppression orders boxes by score, so the least rounding shuffles all that it returns. The boxes and
scores that it chooses from are judged instead.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tflower.backends.tflite.fuse.layers import LAYERS
from tflower.dialects.tf_saved_model import named_outputs
from tflower.ir.core import Op, Value
from tflower.ops.media.detection import DETECTION_CODE
from tflower.quantize.groups import only_moves
from tflower.quantize.modules import is_computed_float, is_float

_SUPPRESSIONS = ("tfl.non_max_suppression_v4", "tfl.non_max_suppression_v5", DETECTION_CODE)
_CHOICES = (*_SUPPRESSIONS, "tfl.topk_v2", "tfl.where")
"""A detector also sorts and filters its boxes, before suppression and after it."""


class DetectorOutputs(NamedTuple):
    outputs: list[str]
    candidates: list[Value]
    """The tensors from which those outputs are picked."""


def detector_outputs(function: Op) -> DetectorOutputs:
    """What passes through another layer after the choice, as in a second stage, is not among it."""
    if _kinds_in(function).isdisjoint(_SUPPRESSIONS):
        return DetectorOutputs([], [])
    picked: set[Value] = set()
    recomputed: set[Value] = set()
    read: list[Value] = []
    for op in function.body:
        kinds, follows = _kinds_in(op), not picked.isdisjoint(op.operands)
        if not recomputed.isdisjoint(op.operands) or (follows and not kinds.isdisjoint(LAYERS)):
            recomputed.update(op.results)
        elif op.results and (follows or not kinds.isdisjoint(_CHOICES)):
            picked.update(op.results)
            read += [x for x in op.operands if x not in picked]
    outputs = [name for name, x in named_outputs(function).items() if x in picked]
    candidates = list(_as_computed(read))
    return (
        DetectorOutputs(outputs, candidates) if outputs and candidates else DetectorOutputs([], [])
    )


def _kinds_in(op: Op) -> set[str]:
    return {inner.attrs.get("custom_code", inner.name) for inner in op.walk()}


def _as_computed(values: Iterable[Value]) -> Iterator[Value]:
    """Whole, and not in the slices that each class gets: a class that is absent has no signal."""
    pending, seen = list(values), set[Value]()
    while pending:
        if (x := pending.pop()) in seen or x.producer("tfl.shape"):
            continue
        seen.add(x)
        if x.op and (only_moves(x.op) or not is_float(x)):
            pending += x.op.operands
        elif is_computed_float(x):
            yield x
