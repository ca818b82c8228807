"""Makes LiteRT notice when a reshape gives another shape than it did in the last call.

It prepares the later ops again only after it has resized a tensor that has memory of its own. The
result of a RESHAPE may share its operand's, so those ops would keep the first call's shapes.
"""

from __future__ import annotations

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType


def refresh_stale_shapes(module: Op) -> None:
    for function in entry_functions(module):
        from_shapes: set[Value] = set()
        for op in function.body.walk():
            is_by_data = op.name == "tfl.reshape" and op.operands[1] not in from_shapes
            if is_by_data and _can_vary(op, function):
                op.set_operand(1, _through_a_tensor(TflBuilder.preceding(op), op.operands[1]))
            is_derived = op.info.pure and not op.regions and from_shapes.issuperset(op.operands)
            if is_derived or op.info.constant or op.name == "tfl.shape":
                from_shapes.update(op.results)


def _can_vary(reshape: Op, function: Op) -> bool:
    """A single unknown size follows from the operand's, and an output has no later ops."""
    result, sizes = reshape.result, reshape.operands[1]
    if not (result.has_rank and sizes.is_static):
        return False
    is_read = any(not (x.info.terminator and x.parent is function) for x in result.users)
    return is_read and sum(not isinstance(size, int) for size in result.shape) > 1


def _through_a_tensor(tf: TflBuilder, sizes: Value) -> Value:
    """The same sizes, read back from a tensor of no elements. They are raised, as one may be -1."""
    count, one = sizes.size_of(0), tf.const(1)
    longer = TensorType((count + 1,), types.i32)
    raised = tf.tfl("add", sizes, one, like=sizes, **NO_ACTIVATION)
    padded = tf.tfl("pad", raised, tf.const([[1, 0]]), like=longer)
    empty = tf.tfl("fill", padded, one, like=TensorType((ANY,) * (count + 1), types.i32))
    found = tf.tfl("shape", empty, like=longer)
    own = tf.tfl("slice", found, tf.const([1]), tf.const([count]), like=sizes)
    return tf.tfl("sub", own, one, like=sizes, **NO_ACTIVATION)
