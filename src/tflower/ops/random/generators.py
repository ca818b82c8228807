"""The state of a `tf.random.Generator`: a variable that holds a 128-bit counter, and then a key."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, Size, TfBuilder
from tflower.ops.core.registry import (
    EVALUATIONS,
    Computed,
    decomposition,
    evaluation,
    no_gradient,
    shape_rule,
    simplification,
)
from tflower.ops.core.shapes import requested_by
from tflower.ops.random.counts import binomial_from, build_binomial
from tflower.ops.random.philox import Stream, StreamBuilder
from tflower.ops.random.stateless import build_count, count_of
from tflower.ops.state.variables import Variable

_BLOCKS_PER_NUMBER = 256
_DRAWS = {
    "tf.StatefulStandardNormalV2": "StatelessRandomNormalV2",
    "tf.StatefulTruncatedNormal": "StatelessTruncatedNormalV2",
    "tf.StatefulUniform": "StatelessRandomUniformV2",
    "tf.StatefulUniformFullInt": "StatelessRandomUniformFullIntV2",
    "tf.StatefulUniformInt": "StatelessRandomUniformIntV2",
}
"""Each draws as that op would from the state, and then moves the state on."""
_BINOMIAL = "tf.StatefulRandomBinomial"

shape_rule(*_DRAWS, _BINOMIAL)(requested_by(2))
no_gradient(_BINOMIAL)


@shape_rule("tf.RngReadAndSkip")
def state_shape(*operands: Value) -> Shape:
    return (3,)


@evaluation("tf.RngReadAndSkip")
def read_and_skip(variable: Variable, algorithm: Array, count: Array) -> Array:
    state = variable.read()
    counter, key = np.split(state.view(np.uint64), [2])
    stream = Stream.of(key, counter, algorithm)
    counter = np.concatenate(stream.counters(count.reshape(1) * _BLOCKS_PER_NUMBER))
    variable.value = np.concatenate([counter, key]).view(np.int64)
    return state


@decomposition("tf.RngReadAndSkip")
def read_add_assign(tf: TfBuilder, op: Op) -> Outcome:
    handle, algorithm, count = op.operands
    state = tf.ReadVariableOp(handle, dtype=types.i64)
    counter, key = tf.Slice(state, [0], [2]), tf.Slice(state, [2], [1])
    stream = StreamBuilder.of(tf, key, counter, algorithm)
    skipped = tf.Mul(tf.Bitcast(count, type=types.i64), _BLOCKS_PER_NUMBER)
    tf.call("AssignVariableOp", handle, tf.ConcatV2([*stream.counters(skipped), key], 0))
    return state


def _advanced(variable: Variable, algorithm: Array, count: int) -> list[Array]:
    """The key, the counter and the algorithm from before."""
    state = read_and_skip(variable, algorithm, np.array(count, np.uint64))
    counter, key = np.split(state.view(np.uint64), [2])
    return [key, counter, algorithm]


def _build_advanced(tf: TfBuilder, op: Op, count: Size) -> list[Value]:
    algorithm = tf.cast(op.operands[1], types.i32)
    count = tf.Bitcast(tf.cast(tf.Identity(count), types.i64), type=types.ui64)
    state = tf.Bitcast(tf.RngReadAndSkip(op.operands[0], algorithm, count), type=types.ui64)
    return [tf.Slice(state, [2], [1]), tf.Slice(state, [0], [2]), algorithm]


@evaluation("tf.RngSkip")
def skip(variable: Variable, algorithm: Array, count: Array) -> None:
    read_and_skip(variable, algorithm, count.astype(np.uint64))


@simplification("tf.RngSkip")
def skip_and_ignore(tf: TfBuilder, op: Op) -> Outcome:
    _build_advanced(tf, op, op.operands[2])
    return []


@evaluation(*_DRAWS)
def draw(variable: Variable, algorithm: Array, sizes: Array, *bounds: Array, op: Op) -> Computed:
    source = _advanced(variable, algorithm, count_of(sizes))
    return EVALUATIONS[f"tf.{_DRAWS[op.name]}"](sizes, *source, *bounds, op=op)


@simplification(*_DRAWS)
def skip_then_draw(tf: TfBuilder, op: Op) -> Outcome:
    sizes, *bounds = op.operands[2:]
    source = _build_advanced(tf, op, build_count(tf, sizes))
    return tf.call(_DRAWS[op.name], sizes, *source, *bounds, dtype=op.result.dtype)


@evaluation(_BINOMIAL)
def draw_binomial(
    variable: Variable, algorithm: Array, sizes: Array, counts: Array, chances: Array
) -> Computed:
    """TensorFlow moves on by 50 numbers for each sample, and by 150 for each set of parameters."""
    reserved = 50 * (count_of(sizes) + 3 * np.broadcast(counts, chances).size)
    stream = Stream.of(*_advanced(variable, algorithm, reserved))
    return binomial_from(stream, sizes, counts, chances)


@decomposition(_BINOMIAL)
def skip_then_draw_binomial(tf: TfBuilder, op: Op) -> Outcome:
    sizes, *parameters = op.operands[2:]
    kinds = tf.Prod(tf.BroadcastArgs(*map(tf.Shape, parameters)), 0)
    reserved = tf.Mul(tf.cast(tf.AddV2(tf.Mul(kinds, 3), build_count(tf, sizes)), types.i64), 50)
    stream = StreamBuilder.of(tf, *_build_advanced(tf, op, reserved))
    return tf.cast(build_binomial(tf, stream, sizes, *parameters), op.result.dtype)
