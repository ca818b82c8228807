"""Concatenates a tensor list without the record of lengths that makes its size data."""

from __future__ import annotations

from tflower.analysis.list_flow import users
from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions
from tflower.ops.core.builder import TfBuilder
from tflower.passes.track_list_lengths import has_one_source

_CONCAT = "tf.TensorListConcatV2"
_WRITERS = ("tf.TensorListSetItem", "tf.TensorListPushBack")
_FOLLOWED = {_CONCAT, *_WRITERS, IF, WHILE, YIELD, "tf.TensorListLength", "tf.TensorListGetItem"}


def concatenate_even_lists(module: Op) -> None:
    """If every element has one fixed shape, the concatenation is a reshape of the stacked list."""
    for function in entry_functions(module):
        for op in function.body.walk():
            if op.name in ("tf.TensorListReserve", "tf.EmptyTensorList"):
                _concatenate_if_even(op.result)


def _concatenate_if_even(listed: Value) -> None:
    ops = users(listed)
    items = {op.operands[-1].tensor_type for op in ops if op.name in _WRITERS}
    if len(items) != 1 or not {op.name for op in ops} <= _FOLLOWED or not has_one_source(listed):
        return
    [item] = items
    if not item.shape or not item.is_static:
        return
    for concat in (op for op in ops if op.name == _CONCAT):
        tf = TfBuilder.preceding(concat)
        stacked = tf.TensorListStack(concat.operands[0], -1, element_dtype=item.dtype)
        count, (length, *rest) = tf.TensorListLength(concat.operands[0]), item.shape
        lengths = tf.Fill([count], tf.const(length, types.i64))  # type: ignore[arg-type]
        concat.replace_with([tf.Reshape(stacked, [tf.Mul(count, length), *rest]), lengths])
