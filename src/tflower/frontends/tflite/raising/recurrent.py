"""The fused recurrent layers. Each rule returns its outputs, then the new value of each state."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.tflite.builtins import quantization_of
from tflower.frontends.tflite.raising.cells import Cell, Operands, lstm_cell, product, rnn_cell
from tflower.frontends.tflite.raising.quantized import rounded, to_stored
from tflower.frontends.tflite.raising.rules import activated, biased, raising
from tflower.ir.core import Op, Value
from tflower.ops.control.control_flow import build_while
from tflower.ops.core.builder import TfBuilder

STATES = {
    "tfl.bidirectional_sequence_lstm": (35, 36, 37, 38),
    "tfl.bidirectional_sequence_rnn": (4, 8),
    "tfl.lstm": (18, 19),
    "tfl.unidirectional_sequence_lstm": (18, 19),
    "tfl.rnn": (4,),
    "tfl.svdf": (4,),
    "tfl.unidirectional_sequence_rnn": (4,),
}
"""The operands that each op changes in place. Its fused activation is inside its cell."""

_ABSENT = [None] * 48
"""Older files leave off the optional operands that came later."""


def states_of(op: Op) -> tuple[int, ...]:
    return (1, 4) if op.attrs.get("kernel_type") == "BASIC" else STATES.get(op.name, ())


def _over_time(
    tf: TfBuilder, op: Op, cell: Cell, x: Value, states: list[Value], backwards: bool = False
) -> list[Value]:
    if "sequence" not in op.name:
        states = cell(tf, x, *states)
        return [states[0], *states]

    def time_first(y: Value) -> Value:
        return y if op.attrs.get("time_major") else tf.Transpose(y, [1, 0, 2])

    def step(inner: TfBuilder, count: Value, outputs: Value, *old: Value) -> list[Value]:
        time = inner.Sub(inner.Sub(steps, 1), count) if backwards else count
        new = cell(inner, inner.GatherV2(x, time, 0), *old)
        outputs = inner.XlaDynamicUpdateSlice(outputs, inner.ExpandDims(new[0], 0), [time, 0, 0])
        return [inner.AddV2(count, 1), outputs, *new]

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


def _lstm(
    tf: TfBuilder, op: Op, x: Value, operands: Operands, backwards: bool = False
) -> list[Value]:
    states = [_rows(tf, operands[18], operands[8], -1), _rows(tf, operands[19], operands[8], 0)]
    return _over_time(tf, op, lstm_cell(op, operands), x, states, backwards)


def _rnn(
    tf: TfBuilder, op: Op, x: Value, operands: Operands, backwards: bool = False
) -> list[Value]:
    states = [_rows(tf, operands[4], operands[2], 1)]
    return _over_time(tf, op, rnn_cell(op, operands), x, states, backwards)


@raising("lstm", "unidirectional_sequence_lstm")
def lstm(tf: TfBuilder, x: Value, *rest: Value, op: Op) -> list[Value]:
    if op.attrs.get("kernel_type") == "BASIC":
        return _basic_lstm(tf, op, x, *rest)
    y, *states = _lstm(tf, op, x, [x, *rest, *_ABSENT])
    # An integer kernel copies its state's integers to its output, whatever scale that states.
    return [
        to_stored(tf, y, op.operands[18].tensor_type) if quantization_of(op.result) else y,
        *states,
    ]


def _basic_lstm(
    tf: TfBuilder, op: Op, x: Value, output: Value, weights: Value, bias: Value, state: Value
) -> list[Value]:
    """One matrix gives every gate. The op's last two results are the steps on the way."""
    joined = tf.ConcatV2([x, output], -1)
    totals = rounded(tf, tf.AddV2(product(tf, joined, weights), bias), op.results[3].tensor_type)
    admit, candidate, forget, emit = tf.call("Split", -1, totals, num_split=4)
    state = tf.AddV2(
        tf.Mul(tf.Sigmoid(admit), tf.Tanh(candidate)), tf.Mul(tf.Sigmoid(forget), state)
    )
    output = tf.Mul(tf.Sigmoid(emit), tf.Tanh(state))
    return [output, state, joined, totals, output, state]


@raising("rnn", "unidirectional_sequence_rnn")
def rnn(tf: TfBuilder, x: Value, *rest: Value, op: Op) -> list[Value]:
    return _rnn(tf, op, x, [x, *rest])


@raising("bidirectional_sequence_lstm", "bidirectional_sequence_rnn")
def bidirectional(
    tf: TfBuilder, x: Value, *rest: Value | None, merge_outputs: bool = False, op: Op
) -> list[Value]:
    """A second input is more features if it has weights, and else is what runs backwards."""
    given = [x, *rest, *_ABSENT]
    if op.name.endswith("lstm"):
        run, second, more = _lstm, given[39], (given[40:44], given[44:48])
        sides = [*given[1:18], *given[35:37]], [*given[18:35], *given[37:39]]
    else:
        run, second, more = _rnn, given[9], (given[10:11], given[11:12])
        sides = given[1:5], given[5:9]
    inputs = [x, second or x]
    if second is not None and any(more[0]):
        inputs = [tf.ConcatV2([x, second], 2)] * 2
        for side, weights in zip(sides, more, strict=True):
            side[: len(weights)] = _side_by_side(tf, side, weights)
    forward, backward = (
        run(tf, op, inputs[index], [x, *side, *_ABSENT], index == 1)
        for index, side in enumerate(sides)
    )
    outputs = [forward[0], backward[0]]
    return [*([tf.ConcatV2(outputs, 2)] if merge_outputs else outputs), *forward[1:], *backward[1:]]


def _side_by_side(tf: TfBuilder, left: Operands, right: Operands) -> Sequence[Value | None]:
    return [a and tf.ConcatV2([a, b], 1) for a, b in zip(left, right, strict=False)]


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
    features = tf.ConcatV2([older, tf.ExpandDims(product(tf, x, weights), 2)], 2)
    total = tf.Sum(tf.Reshape(tf.Mul(features, taps), [-1, filters // rank, rank * memory]), 2)
    return [activated(tf, biased(tf, total, bias), op.attrs["fused_activation_function"]), features]
