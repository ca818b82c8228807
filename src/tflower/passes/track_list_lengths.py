"""Prepares the lists whose elements are concatenated, and so may differ in length.

A second list, beside the first, records each element's length. Once both are tensors, the
concatenation is the padded elements less their padding.
"""

from __future__ import annotations

from collections.abc import Callable

from tflower.analysis.list_flow import users, versions
from tflower.analysis.nesting import ops_named
from tflower.dialects.tf import WHILE, YIELD
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions
from tflower.ir.types import ScalarType, TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.passes.lower_lists import as_list
from tflower.passes.signatures import add_result

_LIST = TensorType((), types.variant)
_CONCAT = "tf.TensorListConcatV2"
BLANKS = ("tf.TensorListReserve", "tf.EmptyTensorList")
_MAKERS = (*BLANKS, "tf.TensorListFromTensor")
ITEM_WRITERS = ("tf.TensorListSetItem", "tf.TensorListPushBack")
CARRIERS = (WHILE, YIELD, "tf.TensorListLength")
_FOLLOWED = {_CONCAT, *ITEM_WRITERS, *CARRIERS}


def track_list_lengths(module: Op) -> None:
    for function in entry_functions(module):
        for shared in ops_named(function, *_MAKERS):
            if any(user.name == _CONCAT for user in users(shared.result)):
                for op in one_for_each_use(shared):
                    names = {user.name for user in users(op.result)}
                    if _CONCAT in names and names <= _FOLLOWED and has_one_source(op.result):
                        _track(function, op)


def one_for_each_use(maker: Op) -> list[Op]:
    """Blank lists that look alike have been merged."""
    copies = [maker]
    for user, position in list(maker.result.uses)[1:]:
        copies.append(TfBuilder.following(maker).insert(maker.clone({})))
        user.set_operand(position, copies[-1].result)
    return copies


def has_one_source(start: Value) -> bool:
    """No branch or loop swaps another list in."""
    states = set(versions(start))
    return all(
        user.operands[value.index] in states for value in states for user in _suppliers(value)
    )


def _suppliers(value: Value) -> list[Op]:
    """For the result of a loop or a conditional, the ops whose operands it may be."""
    if (op := value.op) is None:
        return []
    ends = [block.terminator for block in op.blocks]
    return [op, ends[1]] if op.name == WHILE else ends


def _track(function: Op, maker: Op) -> None:
    tf = TfBuilder.following(maker)
    if maker.name == "tf.TensorListFromTensor":
        shape = tf.Shape(maker.operands[0])
        first = as_list(tf, tf.Fill(tf.Slice(shape, [0], [1]), tf.GatherV2(shape, 1, 0)))
    else:
        [first] = tf.call(maker.name[3:], [], maker.operands[1], element_dtype=types.i32)
    lengths = add_list_beside(
        function, maker, first, lambda tf, item: tf.GatherV2(tf.Shape(item), 0, 0), types.i32
    )
    for concat in [user for value in lengths for user in value.users if user.name == _CONCAT]:
        _concatenate(concat, lengths[concat.operands[0]])


def add_list_beside(
    function: Op,
    maker: Op,
    first: Value,
    derive: Callable[[TfBuilder, Value], Value],
    dtype: ScalarType,
) -> dict[Value, Value]:
    """Writes to the list `first` what `derive` makes of each item that is written to the maker's.

    Returns the new list's state beside each state of the old one.
    """
    states, beside = versions(maker.result), {maker.result: first}
    for value in (value for value in states if value.op and value.op.regions):
        _carry_beside(value, beside)
    for op in function.body.walk():
        if op.name in ITEM_WRITERS and op.operands[0] in beside:
            tf, attrs = TfBuilder.following(op), op.attrs | {"element_dtype": dtype}
            operands = [beside[op.operands[0]], *op.operands[1:-1], derive(tf, op.operands[-1])]
            beside[op.result] = tf.create(op.name, operands, [_LIST], attrs).result
    for value in states:
        for user in _suppliers(value):
            user.set_operands([*user.operands, beside[user.operands[value.index]]])
    return beside


def _carry_beside(value: Value, beside: dict[Value, Value]) -> None:
    op = value.op
    assert op is not None
    beside[value] = add_result(op, _LIST)
    for block in op.blocks if op.name == WHILE else ():
        beside[block.arguments[value.index]] = block.add_argument(_LIST)


def _concatenate(concat: Op, lengths: Value) -> None:
    tf = TfBuilder.following(concat)
    padded = tf.TensorListStack(concat.operands[0], -1, element_dtype=concat.results[0].dtype)
    counts = tf.TensorListStack(lengths, -1, element_dtype=types.i32)
    rows = tf.Range(0, tf.GatherV2(tf.Shape(padded), 1, 0), 1)
    kept = tf.Where(tf.Less(rows, tf.ExpandDims(counts, 1)))
    concat.replace_with([tf.GatherNd(padded, kept), tf.cast(counts, types.i64)])
