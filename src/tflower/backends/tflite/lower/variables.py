"""Variables that are written, and lookup tables."""

from __future__ import annotations

from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import Outcome, Skip
from tflower.ir.types import TensorType, held_type
from tflower.ops.state.variables import READERS, read_from

declare("var_handle", options="VarHandle")
declare("read_variable")
declare("assign_variable", "f32 i8 ui8 i16 i32 i64 i1 complex<f32>", data=1)
declare("call_once", options="CallOnce")
declare("hashtable", options="Hashtable")
declare("hashtable_find")
declare("hashtable_import")


def _read(tf: TflBuilder, handle: Value) -> Value:
    if (held := held_type(handle.type)) is None:
        raise Unknown("the variable's type is unknown")
    return tf.ReadVariableOp(handle, dtype=held.dtype)


@PREPARATIONS.on(*READERS[1:])
def read_whole(tf: TflBuilder, op: Op) -> Outcome:
    return read_from(tf, op, _read(tf, op.operands[0]))


@LOWERINGS.on("tf.ReadVariableOp", "tf.AssignVariableOp")
def lower_access(tf: TflBuilder, op: Op) -> Outcome:
    if op.operands[0].producer("tfl.var_handle") is None:
        return Skip("which variable it uses is decided at run time")
    handle, held = op.operands[0], held_type(op.operands[0].type)
    assert held is not None
    # XNNPACK fixes the shape of any float variable that it sees assigned.
    stored = types.i32 if held.dtype is types.f32 and not held.is_static else held.dtype
    if op.results:
        value = tf.tfl("read_variable", handle, like=TensorType(op.result.shape, stored))
        return value if stored is held.dtype else tf.Bitcast(value, type=held.dtype)
    value = op.operands[1] if stored is held.dtype else tf.Bitcast(op.operands[1], type=stored)
    return tf.tfl_results("assign_variable", handle, value, like=[])
