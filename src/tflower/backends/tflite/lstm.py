"""Replaces a loop that computes a plain LSTM with UNIDIRECTIONAL_SEQUENCE_LSTM.

The kernel works in place on two variable tensors, which outlast the call. So that every call
starts from the initial state, an op in front of it writes them. That sets three limits:

- The batch size must be fixed: LiteRT can crash when a variable tensor grows during a call.
- The last cell state cannot be used: no op can be ordered after a change made in place.
- The kernel has no mask.

Beyond a batch of one the loop is also the faster, because XNNPACK runs its body.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflower.analysis.loop_counters import bounds
from tflower.backends.tflite.builder import PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.dialects.tf import WHILE
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Dim
from tflower.ir.rewrite import Outcome
from tflower.ir.types import TensorType
from tflower.ops.control.loops import blocks
from tflower.ops.core.semantics import has_effect
from tflower.ops.core.shapes import sizes_in

LSTM = "tfl.unidirectional_sequence_lstm"
STATE_OPERANDS = slice(18, 20)
declare("unidirectional_sequence_lstm", "f32", options="UnidirectionalSequenceLSTM")

_MOST_DEPTH = 8


class _Cell(NamedTuple):
    output: Value
    """The body's argument; likewise `state`."""
    state: Value
    gates: list[Value]
    """Before their activations, in the kernel's order: input, forget, candidate, output."""


class _Linear(NamedTuple):
    """The sum of `bias` and each source times its matrix. All but the sources are constants."""

    matrices: dict[Value, Value]
    bias: Value


@PREPARATIONS.on(WHILE)
def fuse_lstm(tf: TflBuilder, loop: Op) -> Outcome:
    """Before: for t in range(len(x)): h, c = step(x[t], h, c); y[t] = h
    After:  y = tfl.unidirectional_sequence_lstm(x, weights, biases, h, c)
    """
    cell = _find_cell(loop)
    _require(cell.output.shape[:-1] == (1,), "the batch is not fixed at 1")
    _require(all(x.shape == cell.output.shape for x in (cell.state, *cell.gates)))
    steps = (op for op in loop.walk()[1:] if not op.info.terminator)
    _require(not any(map(has_effect, steps)), "the loop has side effects")
    gates = [_as_linear(tf, gate) for gate in cell.gates]
    step = _input_step(gates, cell.output)
    x, time, _ = _operands(step, "tf.GatherV2")
    _require(_counts_steps(loop, time, x.shape[0]), "it may not take each step once, in order")

    units = cell.output.size_of(1)
    sequence = tf.tfl(
        LSTM,
        x,
        *(tf.Transpose(gate.matrices[y], [1, 0]) for y in (step, cell.output) for gate in gates),
        *[None] * 3,  # peepholes
        *(gate.bias for gate in gates),
        *[None] * 2,  # projection
        *(tf.Reshape(loop.operands[y.index], [units]) for y in (cell.output, cell.state)),
        *[None] * 4,  # layer normalization
        like=TensorType((x.shape[0], 1, units), types.f32),
        fused_activation_function="TANH",
        time_major=True,
    )
    return [
        _final_value(tf, loop, result.index, cell, time, sequence) if result.uses else sequence
        for result in loop.results
    ]


def own_lstm_states(module: Op) -> None:
    """Gives each state a tensor that is written on every call, and that nothing else reads.

    LiteRT may fold a RESHAPE of a constant, or alias it to its input. It does neither to PACK.
    """
    for op in module.walk():
        if op.name == LSTM and op.block:
            tf = TflBuilder.preceding(op)
            for index, state in list(enumerate(op.operands))[STATE_OPERANDS]:
                row = state.tensor_type.with_shape((1, *state.shape))
                op.set_operand(index, tf.tfl("pack", state, like=row, axis=0, values_count=1))


def _require(condition: object, reason: str = "the gates are not as the kernel's are") -> None:
    if not condition:
        raise Unknown(reason)


def _operands(value: Value, *names: str) -> list[Value]:
    if (op := value.producer(*names)) is None:
        raise Unknown(f"the step has another op where an LSTM's has {' or '.join(names)}")
    return op.operands


def _following(loop: Op, index: int) -> Value:
    return blocks(loop)[1].terminator.operands[index]


def _gated(product: Value) -> tuple[Value, Value]:
    """The `gate` and `x` of sigmoid(gate) * x."""
    a, b = _operands(product, "tf.Mul")
    gate, x = (a, b) if a.producer("tf.Sigmoid") else (b, a)
    return _operands(gate, "tf.Sigmoid")[0], x


def _find_cell(loop: Op) -> _Cell:
    for output in blocks(loop)[1].arguments:
        try:
            return _cell_with_output(loop, output)
        except Unknown:
            continue
    raise Unknown("")


def _cell_with_output(loop: Op, output: Value) -> _Cell:
    """c' = sigmoid(f) * c + sigmoid(i) * tanh(g), and h' = sigmoid(o) * tanh(c')."""
    _require(output.dtype is types.f32 and output.rank == 2 and output.size_of(1))
    emit, squashed = _gated(_following(loop, output.index))
    [new_state] = _operands(squashed, "tf.Tanh")
    a, b = map(_gated, _operands(new_state, "tf.AddV2"))
    (forget, state), (admit, candidate) = (a, b) if b[1].producer("tf.Tanh") else (b, a)
    _require(state.block is output.block and _following(loop, state.index) is new_state)
    gates = [admit, forget, _operands(candidate, "tf.Tanh")[0], emit]
    return _Cell(output, state, gates)


def _as_linear(tf: TflBuilder, value: Value, depth: int = 0) -> _Linear:
    """Whether the gates come from one product or several, and wherever constants are added."""
    _require(depth < _MOST_DEPTH and value.shape[:-1] == (1,))
    width = value.size_of(1)
    if op := value.producer("tf.MatMul"):
        return _product(tf, op)
    if (op := value.producer("tf.Split")) and op.operands[0].item() in (1, -1):
        whole, start = _as_linear(tf, op.operands[1], depth + 1), value.index * width
        matrices = {x: tf.Slice(w, [0, start], [-1, width]) for x, w in whole.matrices.items()}
        return _Linear(matrices, tf.Slice(whole.bias, [start], [width]))
    matrices, bias = {}, tf.const(np.zeros(width, np.float32))
    for term in _operands(value, "tf.AddV2"):
        if term.constant is not None:
            bias = tf.AddV2(bias, tf.Reshape(tf.const(term.constant), [-1]))
            continue
        part = _as_linear(tf, term, depth + 1)
        _require(term.shape == value.shape and matrices.keys().isdisjoint(part.matrices))
        matrices, bias = matrices | part.matrices, tf.AddV2(bias, part.bias)
    return _Linear(matrices, bias)


def _product(tf: TflBuilder, matmul: Op) -> _Linear:
    x, w = matmul.operands
    if w.constant is None or matmul.attrs["transpose_a"]:
        raise Unknown("a gate's weights are computed, or its input is transposed")
    w = tf.const(w.constant)
    w = tf.Transpose(w, [1, 0]) if matmul.attrs["transpose_b"] else w
    joined = x.producer("tf.ConcatV2")
    sources = joined.operands[:-1] if joined and joined.operands[-1].item() in (1, -1) else [x]
    _require(len(set(sources)) == len(sources))
    matrices, start = {}, 0
    for source in sources:
        matrices[source] = tf.Slice(w, [start, 0], [source.size_of(1), -1])
        start += source.size_of(1)
    return _Linear(matrices, tf.const(np.zeros(w.size_of(1), np.float32)))


def _input_step(gates: list[_Linear], output: Value) -> Value:
    """The x[t], of an x from outside the loop, that every gate takes beside the last output."""
    others = [source for source in gates[0].matrices if source is not output]
    _require(len(others) == 1 and all(set(gate.matrices) == {*others, output} for gate in gates))
    x, _, axis = _operands(others[0], "tf.GatherV2")
    _require(axis.item() == 0 and x.rank == 3 and x.size_of(2))
    _require(x.parent_block is not output.block)
    return others[0]


def _counts_steps(loop: Op, time: Value, steps: Dim) -> bool:
    """Whether the body runs with `time` at 0, 1, and so on to `steps` - 1."""
    if time.block is not blocks(loop)[1] or loop.operands[time.index].filled_with() != 0:
        return False
    limits: list[tuple[Value, Dim]] = []
    for bound in bounds(loop):
        if bound is None or (bound.position, bound.stride) != (time.index, 1):
            return False
        least = bound.limit.producer("tf.Minimum")
        limits += [(x, steps - bound.offset) for x in (least.operands if least else [bound.limit])]
    is_reached = any(sizes_in(x) == (wanted,) for x, wanted in limits)
    return is_reached and all(_reaches(*limit) for limit in limits)


def _reaches(limit: Value, steps: Dim) -> bool:
    [size], greatest = sizes_in(limit), limit.producer("tf.Maximum")
    if isinstance(spare := size - steps, int):
        return spare >= 0
    return bool(greatest and any(_reaches(x, steps) for x in greatest.operands))


def _final_value(
    tf: TflBuilder, loop: Op, index: int, cell: _Cell, time: Value, sequence: Value
) -> Value:
    """A carried value after the loop, if it is the last output or all of them."""
    carried, following = blocks(loop)[1].arguments[index], _following(loop, index)
    output = _following(loop, cell.output.index)
    reason = "a value that is used after the loop is not its last output, or all of them"
    if write := following.producer("tf.XlaDynamicUpdateSlice"):
        old, row, place = write.operands
        first, *rest = _operands(place, "tf.Pack")
        _require(old is carried and loop.operands[index].shape == sequence.shape, reason)
        _require(first is time and all(x.filled_with() == 0 for x in rest), reason)
        _require(_is_row_of(row, output), reason)
        return sequence
    _require(following is output or _is_row_of(following, output), reason)
    _require(carried.shape == following.shape, reason)
    if not isinstance(steps := sequence.shape[0], int) or not steps:
        # With no steps, the initial value is the last.
        sequence = tf.ConcatV2([tf.Reshape(loop.operands[index], [1, 1, -1]), sequence], 0)
    last = tf.Slice(sequence, [tf.Sub(tf.size(sequence, 0), 1), 0, 0], [1, *output.static_shape])
    return tf.Reshape(last, following.static_shape)


def _is_row_of(row: Value, output: Value) -> bool:
    op = row.producer("tf.Reshape", "tf.ExpandDims")
    return op is not None and op.operands[0] is output and row.shape == (1, *output.shape)
