"""The fused recurrent layers. Each rule returns its output, then the new value of each state."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tflower.frontends.tflite.raising.rules import activated, biased, raising
from tflower.ir.core import Op, Unknown, Value
from tflower.ops.control.control_flow import build_while
from tflower.ops.core.builder import TfBuilder

STATES = {
    "tfl.lstm": (18, 19),
    "tfl.unidirectional_sequence_lstm": (18, 19),
    "tfl.rnn": (4,),
    "tfl.svdf": (4,),
    "tfl.unidirectional_sequence_rnn": (4,),
}
"""The operands that each op changes in place. Its fused activation is inside its cell."""

Cell = Callable[..., list[Value]]
"""From a builder, one step's input and the states, to the new states. The first is the output."""

_LSTM_OPERANDS = 24
_VARIANCE_EPSILON = 1e-8


def _product(tf: TfBuilder, x: Value, weights: Value | None) -> Value:
    return tf.MatMul(x, weights, transpose_b=True)


def _clipped(tf: TfBuilder, x: Value, limit: float) -> Value:
    return tf.Minimum(tf.Maximum(x, -limit), limit) if limit > 0 else x


def _standardized(tf: TfBuilder, x: Value) -> Value:
    centred = tf.Sub(x, tf.Mean(x, -1, keep_dims=True))
    variance = tf.Mean(tf.Square(centred), -1, keep_dims=True)
    return tf.RealDiv(centred, tf.Sqrt(tf.AddV2(variance, _VARIANCE_EPSILON)))


def _lstm_cell(op: Op, operands: Sequence[Value | None]) -> Cell:
    """The gates are in the kernel's order: input, forget, candidate, output."""
    weights, recurrent, biases = operands[1:5], operands[5:9], operands[12:16]
    peepholes, norms = [*operands[9:11], None, operands[11]], operands[20:24]
    projection, projection_bias = operands[16:18]
    activation = op.attrs["fused_activation_function"]

    def cell(tf: TfBuilder, x: Value, output: Value, state: Value) -> list[Value]:
        def gate(index: int, seen: Value) -> Value:
            total = tf.AddV2(
                _product(tf, x, weights[index]), _product(tf, output, recurrent[index])
            )
            if peepholes[index] is not None:
                total = tf.AddV2(total, tf.Mul(seen, peepholes[index]))
            if norms[index] is not None:
                total = tf.Mul(_standardized(tf, total), norms[index])
            return biased(tf, total, biases[index])

        forget = tf.Sigmoid(gate(1, state))
        admit = tf.Sub(1, forget) if weights[0] is None else tf.Sigmoid(gate(0, state))
        new = tf.AddV2(
            tf.Mul(forget, state), tf.Mul(admit, activated(tf, gate(2, state), activation))
        )
        new = _clipped(tf, new, op.attrs.get("cell_clip", 0))
        emitted = tf.Mul(tf.Sigmoid(gate(3, new)), activated(tf, new, activation))
        if projection is not None:
            emitted = biased(tf, _product(tf, emitted, projection), projection_bias)
            emitted = _clipped(tf, emitted, op.attrs.get("proj_clip", 0))
        return [emitted, new]

    return cell


def _over_time(tf: TfBuilder, op: Op, cell: Cell, x: Value, states: list[Value]) -> list[Value]:
    if "sequence" not in op.name:
        states = cell(tf, x, *states)
        return [states[0], *states]

    def time_first(y: Value) -> Value:
        return y if op.attrs.get("time_major") else tf.Transpose(y, [1, 0, 2])

    def step(inner: TfBuilder, time: Value, outputs: Value, *old: Value) -> list[Value]:
        new = cell(inner, inner.GatherV2(x, time, 0), *old)
        outputs = inner.XlaDynamicUpdateSlice(outputs, inner.ExpandDims(new[0], 0), [time, 0, 0])
        return [inner.AddV2(time, 1), outputs, *new]

    x = time_first(x)
    steps = tf.size(x, 0)
    blank = tf.Fill([steps, *tf.sizes(states[0])], tf.const(0, x.dtype))
    initial = [tf.const(0), blank, *states]
    loop = build_while(tf, initial, lambda inner, time, *_: [inner.Less(time, steps)], step)
    for result, first in zip(loop.results, initial, strict=True):
        result.type = first.type
    return [time_first(loop.results[1]), *loop.results[2:]]


def _rows(tf: TfBuilder, state: Value | None, like: Value | None, axis: int) -> Value:
    """The kernels care only how many elements a state has."""
    if state is None or like is None:
        raise ValueError("a state or a matrix is absent")
    return tf.Reshape(state, [-1, tf.size(like, axis)])


@raising("lstm", "unidirectional_sequence_lstm")
def lstm(tf: TfBuilder, x: Value, *rest: Value | None, op: Op) -> list[Value]:
    if op.attrs.get("diagonal_recurrent_tensors") or op.attrs.get("kernel_type", "FULL") != "FULL":
        raise Unknown("it is not the full kernel")
    operands = [x, *rest, *[None] * _LSTM_OPERANDS]
    states = [_rows(tf, operands[18], operands[8], 1), _rows(tf, operands[19], operands[8], 0)]
    return _over_time(tf, op, _lstm_cell(op, operands), x, states)


@raising("rnn", "unidirectional_sequence_rnn")
def rnn(
    tf: TfBuilder, x: Value, weights: Value, recurrent: Value, bias: Value, state: Value, *, op: Op
) -> list[Value]:
    def cell(inner: TfBuilder, step: Value, old: Value) -> list[Value]:
        total = inner.AddV2(_product(inner, step, weights), _product(inner, old, recurrent))
        return [activated(inner, inner.AddV2(total, bias), op.attrs["fused_activation_function"])]

    return _over_time(tf, op, cell, x, [_rows(tf, state, recurrent, 1)])


@raising("svdf")
def svdf(
    tf: TfBuilder,
    x: Value,
    weights: Value,
    taps: Value,
    bias: Value | None,
    state: Value,
    *,
    rank: int,
    op: Op,
) -> list[Value]:
    """Each filter weighs its latest features, and each unit sums `rank` filters."""
    filters, memory = taps.static_shape
    older = tf.Slice(tf.Reshape(state, [-1, filters, memory]), [0, 0, 1], [-1, -1, -1])
    features = tf.ConcatV2([older, tf.ExpandDims(_product(tf, x, weights), 2)], 2)
    total = tf.Sum(tf.Reshape(tf.Mul(features, taps), [-1, filters // rank, rank * memory]), 2)
    return [activated(tf, biased(tf, total, bias), op.attrs["fused_activation_function"]), features]
