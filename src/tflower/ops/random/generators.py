"""The state of a `tf.random.Generator`: a variable that holds a 128-bit counter, and then a key."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import decomposition, evaluation, shape_rule
from tflower.ops.random.philox import Stream, StreamBuilder
from tflower.ops.state.variables import Variable

_BLOCKS_PER_NUMBER = 256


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
