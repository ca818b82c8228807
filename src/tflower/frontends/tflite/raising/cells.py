"""One step of an RNN or an LSTM."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects import tfl
from tflower.frontends.tflite.raising.quantized import rounded, to_real, to_stored
from tflower.frontends.tflite.raising.rules import activated, biased
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import QuantizedType, TensorType
from tflower.ops.core.builder import TfBuilder

Cell = Callable[..., list[Value]]
"""From a builder, one step's input and the states, to the new states. The first is the output."""
Operands = Sequence[Value | None]
"""In the order of the forward op."""

_VARIANCE_EPSILON = 1e-8
_INTERMEDIATES = 5


def product(tf: TfBuilder, x: Value, weights: Value | None) -> Value:
    """A vector of weights is the diagonal of a matrix."""
    if weights is not None and weights.rank == 1:
        return tf.Mul(x, weights)
    return tf.MatMul(x, weights, transpose_b=True)


def _clipped(tf: TfBuilder, x: Value, limit: float) -> Value:
    return tf.Minimum(tf.Maximum(x, -limit), limit) if limit > 0 else x


def _standardized(tf: TfBuilder, x: Value) -> Value:
    centred = tf.Sub(x, tf.Mean(x, -1, keep_dims=True))
    variance = tf.Mean(tf.Square(centred), -1, keep_dims=True)
    return tf.RealDiv(centred, tf.Sqrt(tf.AddV2(variance, _VARIANCE_EPSILON)))


def _scaled(bits: int, scale: float, zero_point: int = 0) -> TensorType:
    return TensorType(None, QuantizedType(True, bits, types.f32, (scale,), (zero_point,), None))


def rnn_cell(op: Op, operands: Operands) -> Cell:
    weights, recurrent, bias = operands[1:4]

    def cell(tf: TfBuilder, x: Value, old: Value) -> list[Value]:
        total = tf.AddV2(product(tf, x, weights), product(tf, old, recurrent))
        return [activated(tf, biased(tf, total, bias), op.attrs[tfl.ACTIVATION])]

    return cell


def lstm_cell(op: Op, operands: Operands) -> Cell:
    return (_IntegerLstm if quantization_of(op.operands[0]) else _Lstm)(op, operands)


class _Lstm:
    """The gates are in the kernel's order: input, forget, candidate, output."""

    def __init__(self, op: Op, operands: Operands) -> None:
        self.weights, self.recurrent, self.biases = operands[1:5], operands[5:9], operands[12:16]
        self.peepholes, self.norms = [*operands[9:11], None, operands[11]], operands[20:24]
        self.projection, self.projection_bias = operands[16:18]
        self.activation = op.attrs[tfl.ACTIVATION]
        self.cell_clip, self.proj_clip = (op.attrs.get(f"{x}_clip", 0) for x in ("cell", "proj"))

    def __call__(self, tf: TfBuilder, x: Value, output: Value, state: Value) -> list[Value]:
        def gate(index: int, seen: Value) -> Value:
            terms = [
                product(tf, x, self.weights[index]),
                product(tf, output, self.recurrent[index]),
            ]
            if self.peepholes[index] is not None:
                terms.append(tf.Mul(seen, self.peepholes[index]))
            return self.total(tf, index, terms)

        forget = tf.Sigmoid(gate(1, state))
        admit = tf.Sub(1, forget) if self.weights[0] is None else tf.Sigmoid(gate(0, state))
        admitted = tf.Mul(admit, activated(tf, gate(2, state), self.activation))
        new = _clipped(tf, self.kept(tf, tf.AddV2(tf.Mul(forget, state), admitted)), self.cell_clip)
        hidden = tf.Mul(tf.Sigmoid(gate(3, new)), activated(tf, new, self.activation))
        return [self.emitted(tf, hidden), new]

    def total(self, tf: TfBuilder, index: int, terms: list[Value]) -> Value:
        total = functools.reduce(tf.AddV2, terms)
        if self.norms[index] is not None:
            total = tf.Mul(_standardized(tf, total), self.norms[index])
        return biased(tf, total, self.biases[index])

    def kept(self, tf: TfBuilder, state: Value) -> Value:
        return state

    def emitted(self, tf: TfBuilder, hidden: Value) -> Value:
        if self.projection is None:
            return hidden
        return _clipped(tf, self.projected(tf, hidden), self.proj_clip)

    def projected(self, tf: TfBuilder, hidden: Value) -> Value:
        return biased(tf, product(tf, hidden, self.projection), self.projection_bias)


class _IntegerLstm(_Lstm):
    """Rounds and saturates where LiteRT's kernel does, since each step feeds the next."""

    _GATE = _scaled(16, 2**-12)

    def __init__(self, op: Op, operands: Operands) -> None:
        super().__init__(op, operands)
        self.activation = "TANH"
        self.output, self.state = (x.tensor_type for x in op.operands[18:20])
        inner = [quantization_of(x) for x in op.operands[len(tfl.true_operands(op)) :]]
        stated = quantization_of(op.operands[18])
        if len(inner) != _INTERMEDIATES:
            raise Unknown(f"it has {len(inner)} intermediate tensors, and not {_INTERMEDIATES}")
        if inner[4] is None or stated is None:
            raise Unknown("it is not the integer kernel that converters write")
        self.gates = [
            _scaled(16, scheme.scales[0]) if scheme and norm else self._GATE
            for scheme, norm in zip(inner, self.norms, strict=False)
        ]
        # Before a projection the kernel subtracts the zero point, and so saturates elsewhere.
        zero_point = inner[4].zero_points[0] * (1 if self.projection is None else -1)
        self.hidden = _scaled(stated.bits, inner[4].scales[0], zero_point)
        self.clip_steps = min(int(self.proj_clip / stated.scales[0]), (1 << stated.bits - 1) - 1)

    def total(self, tf: TfBuilder, index: int, terms: list[Value]) -> Value:
        norm, bias, type = self.norms[index], self.biases[index], self.gates[index]
        total = rounded(tf, terms[0] if norm else biased(tf, terms[0], bias), type)
        for term in terms[1:]:
            total = rounded(tf, tf.AddV2(total, term), type)
        if norm is None:
            return total
        steps = tf.cast(to_stored(tf, total, type), types.f32)
        total = tf.Mul(_standardized(tf, steps), norm)
        return rounded(tf, biased(tf, total, bias), self._GATE)

    def kept(self, tf: TfBuilder, state: Value) -> Value:
        return rounded(tf, state, self.state)

    def emitted(self, tf: TfBuilder, hidden: Value) -> Value:
        """Without a projection, the hidden integers are the output's."""
        if self.projection is None:
            return to_real(tf, to_stored(tf, hidden, self.hidden), self.output)
        stored = to_stored(tf, self.projected(tf, rounded(tf, hidden, self.hidden)), self.output)
        return to_real(tf, _clipped(tf, stored, self.clip_steps), self.output)
