"""Turns tensor arrays and stacks, which change in place, into tensor lists, which are values."""

from __future__ import annotations

from tflower.analysis.list_flow import versions
from tflower.analysis.nesting import ops_named
from tflower.dialects.op_defs import attribute
from tflower.dialects.tf import WHILE
from tflower.ir import types
from tflower.ir.core import Block, Op, Value, captured_values
from tflower.ir.dims import ANY, Shape
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.passes.signatures import add_result, add_yielded

_LIST = TensorType((), types.variant)
_ARRAY_OPS = {
    f"tf.TensorArray{name}V3"
    for name in ("Write", "Scatter", "Read", "Gather", "Concat", "Size", "Close")
}
_STACK_OPS = {"tf.StackPushV2", "tf.StackPopV2", "tf.StackCloseV2"}
_USERS = {"tf.TensorArrayV3": _ARRAY_OPS, "tf.StackV2": _STACK_OPS}


def arrays_to_lists(module: Op) -> None:
    for function in entry_functions(module):
        for op in ops_named(function, *_USERS):
            if not all(user.name in _USERS[op.name] for user in op.results[0].users):
                continue
            if op.name == "tf.TensorArrayV3":
                _convert_array(op)
            else:
                assert op.block is not None
                tf, dtype = TfBuilder.preceding(op), attribute(op, "elem_type")
                _thread_stack(op.result, op.block, tf.EmptyTensorList(-1, -1, element_dtype=dtype))


def _sizes(shape: Shape | None) -> int | list[int]:
    return -1 if shape is None else [size if isinstance(size, int) else -1 for size in shape]


def _convert_array(array: Op) -> None:
    """The flow, a dummy that orders the array's ops, already goes wherever the list must."""
    handle, flow = array.results
    for value in versions(flow):
        value.type, value.origin = _LIST, None
    sizes, dtype = _sizes(attribute(array, "element_shape").shape), attribute(array, "dtype")
    for op in handle.users:
        tf, operands = TfBuilder.preceding(op), op.operands[1:]
        match op.name[len("tf.TensorArray") : -len("V3")]:
            case "Write":
                index, item, listed = operands
                grows = {"resize_if_index_out_of_bounds": attribute(array, "dynamic_size")}
                results = [tf.TensorListSetItem(listed, index, item, **grows)]
            case "Scatter":
                results = [tf.TensorListScatterIntoExistingList(*operands[::-1])]
            case "Read":
                results = [tf.TensorListGetItem(*operands[::-1], sizes, element_dtype=dtype)]
            case "Gather":
                stated = _sizes(attribute(op, "element_shape").shape)
                results = [tf.TensorListGather(*operands[::-1], stated, element_dtype=dtype)]
            case "Concat":
                rest = attribute(op, "element_shape_except0").shape
                stated = _sizes(None if rest is None else (ANY, *rest))
                results = tf.call(
                    "TensorListConcatV2", operands[0], stated, [], element_dtype=dtype
                )
            case "Size":
                results = [tf.TensorListLength(operands[0])]
            case _:
                results = []
        op.replace_with(results)
    reserved = TfBuilder.preceding(array).TensorListReserve(
        sizes, array.operands[0], element_dtype=dtype
    )
    array.replace_with([reserved, reserved])


def _thread_stack(handle: Value, block: Block, current: Value) -> Value:
    """Passes the stack's contents from op to op in program order, and returns the last state."""
    for op in block:
        if op.regions and handle in captured_values(op):
            current = _thread_through(op, handle, current)
        elif op.name == "tf.StackPushV2" and op.operands[0] is handle:
            current = TfBuilder.preceding(op).TensorListPushBack(current, op.operands[1])
            op.replace_with(op.operands[1:])
        elif op.name == "tf.StackPopV2" and op.operands[0] is handle:
            current, item = TfBuilder.preceding(op).call(
                "TensorListPopBack", current, -1, element_dtype=op.result.dtype
            )
            op.replace_with([item])
        elif op.name == "tf.StackCloseV2" and op.operands[0] is handle:
            op.erase()
    return current


def _thread_through(op: Op, handle: Value, current: Value) -> Value:
    starts = [block.add_argument(_LIST) if op.name == WHILE else current for block in op.blocks]
    # A loop's condition yields only a boolean, so a stack that it changes is left, and refused.
    for block, start in list(zip(op.blocks, starts, strict=True))[op.name == WHILE :]:
        add_yielded(block, _thread_stack(handle, block, start))
    op.set_operands([*op.operands, current] if op.name == WHILE else op.operands)
    return add_result(op, _LIST)
