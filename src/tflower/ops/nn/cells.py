"""TensorFlow's fused recurrent cells, and its LSTM over a whole sequence."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.control.control_flow import build_while
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.core.shapes import merged, with_rank
from tflower.ops.nn.activations import sigmoid

_SEQUENCES = ("tf.BlockLSTM", "tf.BlockLSTMV2")
# An LSTM's results: input gate, cell, forget gate, output gate, candidate, squashed cell, output.
_LSTM_RESULTS = 7
_CELL, _OUTPUT = 1, 6


def _gate_order(op: Op) -> tuple[int, ...]:
    """Where the input gate, forget gate, candidate and output gate lie in the weights."""
    return (0, 1, 2, 3) if op.name == "tf.BlockLSTMV2" else (0, 2, 1, 3)


def _forget_bias(op: Op) -> float:
    return 0.0 if op.name == "tf.BlockLSTMV2" else float(attribute(op, "forget_bias"))


def _state_shape(inputs: Shape, states: Sequence[Value], weights: Value, gates: int) -> Shape:
    (batch, features), (rows, columns) = inputs, with_rank(weights, 2)
    units = columns // gates
    for state in states:
        batch = merged(batch, with_rank(state, 2)[0], "batch sizes")
        units = merged(units, with_rank(state, 2)[1], "numbers of units")
    merged(rows, features + units, "weights' and inputs' widths")
    return batch, units


@shape_rule("tf.LSTMBlockCell")
def lstm_cell_shapes(x: Value, cell: Value, output: Value, w: Value, *rest: Value) -> list[Shape]:
    return [_state_shape(with_rank(x, 2), [cell, output], w, 4)] * _LSTM_RESULTS


@shape_rule(*_SEQUENCES)
def lstm_shapes(
    length: Value, x: Value, cell: Value, output: Value, w: Value, *rest: Value
) -> list[Shape]:
    sizes = with_rank(x, 3)
    return [(sizes[0], *_state_shape(sizes[1:], [cell, output], w, 4))] * _LSTM_RESULTS


@shape_rule("tf.GRUBlockCell")
def gru_cell_shapes(x: Value, state: Value, gate_weights: Value, *rest: Value) -> list[Shape]:
    return [_state_shape(with_rank(x, 2), [state], gate_weights, 2)] * 4


@evaluation("tf.LSTMBlockCell")
def lstm_cell(x: Array, cell: Array, output: Array, *weights: Array, op: Op) -> list[Array]:
    w, *peepholes, bias = weights
    parts = np.split(np.concatenate([x, output], 1) @ w + bias, 4, 1)
    admit, forget, candidate, emit = (parts[index] for index in _gate_order(op))
    has_peepholes, clip = attribute(op, "use_peephole"), attribute(op, "cell_clip")
    if has_peepholes:
        admit, forget = admit + cell * peepholes[0], forget + cell * peepholes[1]
    admit, forget = sigmoid(admit), sigmoid(forget + _forget_bias(op))
    candidate = np.tanh(candidate)
    cell = admit * candidate + forget * cell
    if clip > 0:
        cell = np.clip(cell, -clip, clip)
    emit, squashed = sigmoid(emit + cell * peepholes[2] if has_peepholes else emit), np.tanh(cell)
    return [admit, cell, forget, emit, candidate, squashed, emit * squashed]


@evaluation(*_SEQUENCES)
def lstm(
    length: Array, x: Array, cell: Array, output: Array, *weights: Array, op: Op
) -> list[Array]:
    """Past `length` TensorFlow zeroes the cell and the output, and leaves the rest undefined."""
    if length > len(x):
        raise ValueError(f"seq_len_max is {length}, but there are only {len(x)} steps")
    results = np.zeros((_LSTM_RESULTS, len(x), *cell.shape), x.dtype)
    for time in range(length):
        results[:, time] = lstm_cell(x[time], cell, output, *weights, op=op)
        cell, output = results[_CELL, time], results[_OUTPUT, time]
    return list(results)


@evaluation("tf.GRUBlockCell")
def gru_cell(
    x: Array, state: Array, gate_weights: Array, w: Array, gate_bias: Array, bias: Array
) -> list[Array]:
    gates = sigmoid(np.concatenate([x, state], 1) @ gate_weights + gate_bias)
    reset, update = np.split(gates, 2, 1)
    candidate = np.tanh(np.concatenate([x, state * reset], 1) @ w + bias)
    return [reset, update, candidate, update * (state - candidate) + candidate]


def _dense(tf: TfBuilder, x: Value, state: Value, w: Value, bias: Value) -> Value:
    return tf.BiasAdd(tf.MatMul(tf.ConcatV2([x, state], 1), w), bias)


def _lstm_step(tf: TfBuilder, op: Op, x: Value, cell: Value, output: Value) -> list[Value]:
    w, *peepholes, bias = op.operands[-5:]
    parts = tf.call("Split", 1, _dense(tf, x, output, w, bias), num_split=4)
    admit, forget, candidate, emit = (parts[index] for index in _gate_order(op))

    def gate(total: Value, cell: Value, peephole: Value) -> Value:
        if attribute(op, "use_peephole"):
            total = tf.AddV2(total, tf.Mul(cell, peephole))
        return tf.Sigmoid(total)

    if _forget_bias(op):
        forget = tf.AddV2(forget, _forget_bias(op))
    admit, forget = gate(admit, cell, peepholes[0]), gate(forget, cell, peepholes[1])
    candidate = tf.Tanh(candidate)
    cell = tf.AddV2(tf.Mul(admit, candidate), tf.Mul(forget, cell))
    if (clip := attribute(op, "cell_clip")) > 0:
        cell = tf.Maximum(tf.Minimum(cell, clip), -clip)
    emit, squashed = gate(emit, cell, peepholes[2]), tf.Tanh(cell)
    return [admit, cell, forget, emit, candidate, squashed, tf.Mul(emit, squashed)]


@decomposition("tf.LSTMBlockCell")
def lstm_cell_formula(tf: TfBuilder, op: Op) -> Outcome:
    return _lstm_step(tf, op, *op.operands[:3])


@decomposition(*_SEQUENCES)
def lstm_loop(tf: TfBuilder, op: Op) -> Outcome:
    """The loop collects all seven sequences; those that nothing uses are then simplified away."""
    length, x, cell, output = op.operands[:4]
    length = tf.cast(length, types.i32)
    units = op.results[_CELL].shape[2]
    sizes = [tf.size(x, 0), tf.size(x, 1), units if isinstance(units, int) else tf.size(cell, 1)]
    blank = tf.Fill(sizes, tf.const(0, x.dtype))

    def goes_on(tf: TfBuilder, time: Value, *rest: Value) -> list[Value]:
        return [tf.Less(time, length)]

    def step(tf: TfBuilder, time: Value, cell: Value, output: Value, *lists: Value) -> list[Value]:
        results = _lstm_step(tf, op, tf.GatherV2(x, time, 0), cell, output)
        written = [
            tf.XlaDynamicUpdateSlice(sequence, tf.ExpandDims(result, 0), [time, 0, 0])
            for sequence, result in zip(lists, results, strict=True)
        ]
        return [tf.AddV2(time, 1), results[_CELL], results[_OUTPUT], *written]

    initial = [tf.const(0), cell, output, *[blank] * _LSTM_RESULTS]
    return build_while(tf, initial, goes_on, step).results[-_LSTM_RESULTS:]


@decomposition("tf.GRUBlockCell")
def gru_cell_formula(tf: TfBuilder, op: Op) -> Outcome:
    x, state, gate_weights, w, gate_bias, bias = op.operands
    gates = tf.Sigmoid(_dense(tf, x, state, gate_weights, gate_bias))
    reset, update = tf.call("Split", 1, gates, num_split=2)
    candidate = tf.Tanh(_dense(tf, x, tf.Mul(state, reset), w, bias))
    return [reset, update, candidate, tf.AddV2(tf.Mul(update, tf.Sub(state, candidate)), candidate)]
