"""The losses of a training step. Each is a mean, as in Keras."""

from __future__ import annotations

from collections.abc import Callable

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.cotangents import reshape_like

Labels = Callable[[Value], Value]
"""Adds the input of labels, with the type of the value that it is given."""
Loss = Callable[[TfBuilder, Value, Labels, bool], Value]
"""From the output, to a loss for each example. The flag says that the output is probabilities."""

_LEAST_PROBABILITY = 1e-7
_SQUASHING = ("tf.Softmax", "tf.Sigmoid")
_ROUTING = {
    *RESHAPES, "tf.AvgPool", "tf.Cast", "tf.ClipByValue", "tf.FakeQuantWithMinMaxArgs",
    "tf.FakeQuantWithMinMaxVars", "tf.GatherNd", "tf.GatherV2", "tf.Max", "tf.MaxPool", "tf.Mean",
    "tf.Min", "tf.ResizeBilinear", "tf.ResizeNearestNeighbor", "tf.ReverseV2", "tf.Slice",
    "tf.StridedSlice", "tf.Sum", "tf.Tile", "tf.Transpose", "tf.Unpack",
}  # fmt: skip
"""They pick among the elements of their first operand, or average them."""
_MIXING = {
    "tf.AddN", "tf.AddV2", "tf.ConcatV2", "tf.Maximum", "tf.Minimum", "tf.Mul", "tf.Pack",
    "tf.RealDiv", "tf.SelectV2", "tf.Sub",
}  # fmt: skip


def activation_behind(output: Value, name: str) -> Value | None:
    """The operand of the Softmax or Sigmoid that ends the model, past any reshapes."""
    value = output
    while reshape := value.producer(*RESHAPES):
        value = reshape.operands[0]
    op = value.producer(name)
    keeps_classes = name == "tf.Sigmoid" or (
        value.has_rank and value.shape[-1:] == output.shape[-1:]
    )
    return op.operands[0] if op and keeps_classes else None


def source_of_probabilities(output: Value) -> Op | None:
    """An op that makes probabilities, if the output only moves, averages or mixes such."""
    found, seen, pending = None, {output}, [output]
    while pending:
        if (op := pending.pop().op) is None:
            return None
        if _makes_probabilities(op):
            found = op
        elif op.name in _ROUTING or op.name in _MIXING:
            operands = op.operands[:1] if op.name in _ROUTING else op.operands
            new = [x for x in operands if x.dtype.is_float and not x.constant and x not in seen]
            seen.update(new)
            pending += new
        else:
            return None
    return found


def _makes_probabilities(op: Op) -> bool:
    if op.name == "tf.RealDiv" and (total := op.operands[1].producer("tf.Sum")):
        return total.operands[0] is op.operands[0]
    if op.name == "tf.Exp":
        return op.operands[0].producer("tf.LogSoftmax") is not None
    return op.name in _SQUASHING


def _log(tf: TfBuilder, probability: Value) -> Value:
    return tf.Log(tf.Maximum(probability, _LEAST_PROBABILITY))


def _log_probabilities(tf: TfBuilder, output: Value, is_probability: bool) -> Value:
    if logits := activation_behind(output, "tf.Softmax"):
        return tf.LogSoftmax(reshape_like(tf, logits, output))
    return _log(tf, output) if is_probability else tf.LogSoftmax(output)


def cross_entropy(tf: TfBuilder, output: Value, labels: Labels, is_probability: bool) -> Value:
    classes = labels(tf.ArgMax(output, -1, output_type=types.i32))
    if behind := activation_behind(output, "tf.Softmax"):
        logits = behind
    else:
        logits = _log(tf, output) if is_probability else output
    rows, wanted = tf.Reshape(logits, [-1, tf.size(logits, -1)]), tf.Reshape(classes, [-1])
    return tf.call("SparseSoftmaxCrossEntropyWithLogits", rows, wanted)[0]


def soft_cross_entropy(tf: TfBuilder, output: Value, labels: Labels, is_probability: bool) -> Value:
    return tf.Neg(
        tf.Sum(tf.Mul(labels(output), _log_probabilities(tf, output, is_probability)), -1)
    )


def binary_cross_entropy(
    tf: TfBuilder, output: Value, labels: Labels, is_probability: bool
) -> Value:
    wanted, logits = labels(output), activation_behind(output, "tf.Sigmoid")
    if is_probability and not logits:
        yes, no = _log(tf, output), _log(tf, tf.Sub(1, output))
        return tf.Neg(tf.AddV2(tf.Mul(wanted, yes), tf.Mul(tf.Sub(1, wanted), no)))
    logits = reshape_like(tf, logits, output) if logits else output
    return tf.Sub(tf.Softplus(logits), tf.Mul(logits, wanted))


def squared_error(tf: TfBuilder, output: Value, labels: Labels, is_probability: bool) -> Value:
    return tf.SquaredDifference(output, labels(output))


LOSSES: dict[str, Loss] = {
    "cross-entropy": cross_entropy,
    "soft-cross-entropy": soft_cross_entropy,
    "binary-cross-entropy": binary_cross_entropy,
    "squared-error": squared_error,
}
ACTIVATIONS = {
    "cross-entropy": "tf.Softmax",
    "soft-cross-entropy": "tf.Softmax",
    "binary-cross-entropy": "tf.Sigmoid",
}
"""What turns logits into the probabilities that a loss is about."""
