"""What a model's first ops say about the values that an input should have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.dialects.tf_saved_model import named_inputs, set_outputs
from tflower.frontends.flattening import SHAPE_OPS, fixed_ops, flattened
from tflower.frontends.selection import Selection
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.runtime import Feed

_COPIES = {"tf.BroadcastTo", "tf.Cast", "tf.Identity", "tf.Reshape", "tf.ExpandDims", "tf.Squeeze"}
_MOVES = _COPIES | {
    "tf.MirrorPad", "tf.Pad", "tf.ResizeBicubic", "tf.ResizeBilinear", "tf.ResizeNearestNeighbor",
    "tf.ReverseV2", "tf.StridedSlice", "tf.Transpose",
}  # fmt: skip
_SHIFTS = {"tf.Add", "tf.AddV2", "tf.BiasAdd", "tf.Sub"}
_AFFINE = _SHIFTS | {"tf.Div", "tf.Mul", "tf.RealDiv"}
_LAYERS = {"tf.Conv2D", "tf.DepthwiseConv2dNative", "tf.MatMul"}
_FUSED_NORM = "tf.FusedBatchNorm"


class Rescaling(NamedTuple):
    """The model begins with (x - centre) / width."""

    centre: float
    width: float


class Fit(NamedTuple):
    """Of the values that reach a batch norm to those that it was trained on, in a usual channel."""

    spread: float
    """The ratio of their standard deviations."""
    shift: float
    """The distance of their means, in standard deviations of training."""

    @property
    def misfit(self) -> float:
        return abs(float(np.log(max(self.spread, 1e-9)))) + self.shift / max(1, self.spread)


class FirstLayers:
    """The ops from an input to its first activation, as the user wrote them."""

    def __init__(self, model: Selection, key: str, name: str) -> None:
        module = flattened(model, [key])
        [function] = entry_functions(module)
        self._key, self._name, self._is_channels_first = key, name, False
        self._fixed = fixed_ops(function, also=SHAPE_OPS)
        x = self._end(named_inputs(function)[name], _MOVES | _AFFINE)
        wanted = {"rescaled": x}
        if (layer := self._next(x)) and layer.name in _LAYERS:
            x, self._is_channels_first = layer.result, layer.attrs.get("data_format") == "NCHW"
        wanted |= self._batch_norm(x)
        if (clip := self._next(self._end(x, _MOVES | _AFFINE))) and clip.name == "tf.Relu6":
            wanted["clipped"] = clip.result
        set_outputs(function, wanted)
        self._session = Session(module)

    def _next(self, x: Value) -> Op | None:
        """The one op that reads it, if that reads nothing else but weights."""
        users = [op for op in x.users if op not in self._fixed]
        is_alone = len(users) == 1 and sum(y.op not in self._fixed for y in users[0].operands) == 1
        return users[0] if is_alone else None

    def _chain(self, x: Value, names: set[str]) -> Iterator[Op]:
        while (op := self._next(x)) and op.name in names:
            yield op
            x = op.results[0]

    def _end(self, x: Value, names: set[str]) -> Value:
        return [x, *(op.results[0] for op in self._chain(x, names))][-1]

    def _batch_norm(self, start: Value) -> dict[str, Value]:
        """One op, or x * k + (b - mean * k), or (x - mean) * k, where k has rsqrt(variance)."""
        x = self._end(start, _COPIES | _SHIFTS)
        if (op := self._next(x)) and op.name.startswith(_FUSED_NORM):
            self._is_channels_first = attribute(op, "data_format") == "NCHW"
            stored = {"x": x, "mean": op.operands[3], "variance": op.operands[4]}
            return {} if attribute(op, "is_training") else stored
        if not op or op.name != "tf.Mul":
            return {}
        factor = _copied(next(y for y in op.operands if y is not x))
        parts = [factor, *(factor.op.operands if factor.op and factor.op.name == "tf.Mul" else ())]
        root = next((root for y in parts if (root := _copied(y).producer("tf.Rsqrt"))), None)
        if root is None:  # It has been folded.
            has_shift = any(user.name in _SHIFTS for user in op.result.users)
            return {"scaled": op.result, "factor": factor} if has_shift else {}
        if sub := x.producer("tf.Sub"):
            return {"x": sub.operands[0], "mean": sub.operands[1], "variance": root.operands[0]}
        for product in (user for user in factor.users if user is not op and user.name == "tf.Mul"):
            mean = next((y for y in product.operands if y is not factor), factor)
            mean = negated.operands[0] if (negated := mean.producer("tf.Neg")) else mean
            return {"x": x, "mean": mean, "variance": root.operands[0]}
        return {}

    def rescaling(self, feed: Feed) -> Rescaling | None:
        """It is measured, on inputs that are otherwise like this one."""
        like = feed[self._name]
        filled = ({**feed, self._name: np.full_like(like, x)} for x in (0, 1))
        zeros, ones = (self._session.run(self._key, x)["rescaled"].astype(float) for x in filled)
        if not (is_moved := ones != zeros).any():
            return None
        slopes = (ones - zeros)[is_moved]
        found = Rescaling(*(float(np.median(x)) for x in (-zeros[is_moved] / slopes, 1 / slopes)))
        return None if found == (0, 1) else found

    def measure(self, feeds: Sequence[Feed]) -> Measures:
        runs = [self._session.run(self._key, feed) for feed in feeds]
        first, fit, spread, clipped = runs[0], None, None, None
        if "x" in first and (x := self._by_channel(runs, "x")).shape[1] == first["mean"].size:
            deviation = np.sqrt(first["variance"].ravel().astype(float))
            # A channel that training has switched off says nothing.
            if (live := deviation > deviation.max() / 20).any():
                spreads, shifts = x.std(0), abs(x.mean(0) - first["mean"].ravel())
                fit = Fit(*(float(np.median(y[live] / deviation[live])) for y in (spreads, shifts)))
            # A batch norm that was never trained has the statistics that it began with.
            fit = fit if np.ptp(deviation) and len(x) > 1 else None
        if "scaled" in first and np.ptp(first["factor"]):
            spread = float(np.median(self._by_channel(runs, "scaled").std(0)))
        if "clipped" in first:
            clipped = float(np.mean(self._by_channel(runs, "clipped") == 6))
        return Measures(fit, spread, clipped)

    def _by_channel(self, runs: Sequence[Feed], name: str) -> Array:
        arrays = (np.moveaxis(x[name], 1 if self._is_channels_first else -1, -1) for x in runs)
        return np.concatenate([x.reshape(-1, x.shape[-1]) for x in arrays], dtype=np.float32)


class Measures(NamedTuple):
    """Each is None if the model has no such op."""

    fit: Fit | None = None
    folded_spread: float | None = None
    """The standard deviation after a batch norm whose statistics are lost, which is near 1."""
    clipped: float | None = None
    """The share of values that the first ReLU6 cuts off at 6."""


def _copied(x: Value) -> Value:
    while x.op and x.op.name in _COPIES:
        x = x.op.operands[0]
    return x
