"""Ops whose results are their operands, or what their one region yields."""

from __future__ import annotations

from tflower.dialects import tf_executor
from tflower.dialects.tf import CONST
from tflower.ir.core import Op
from tflower.ir.types import TensorType
from tflower.tfcompat.passes.shapes.facts import takes_any_shape
from tflower.tfcompat.passes.shapes.lattice import is_complete
from tflower.tfcompat.passes.shapes.propagation import CASTS, Handler, Propagation


def _constant(state: Propagation, op: Op) -> None:
    if (constant := op.result.constant) is not None:
        state.refine(op.result, constant.type)


def _identity(state: Propagation, op: Op) -> None:
    for operand, result in zip(op.operands, op.results, strict=False):
        state.forward(operand, result)


def _zeros_like(state: Propagation, op: Op) -> None:
    """As in TensorFlow, it takes its operand's type even if its own said more."""
    if not is_complete(op.result.type) and op.operands[0].dtype is op.result.dtype:
        state.retype(op.result, op.operands[0].type)
    state.apply_rule(op)


def _cast(state: Propagation, op: Op) -> None:
    """One whose users would all need a cast back is left as it is."""
    if not (any(map(takes_any_shape, op.result.users)) or is_complete(op.result.type)):
        return
    [source] = op.operands
    if isinstance(source.type, TensorType) and source.dtype is op.result.dtype:
        state.forward(source, op.result)
    else:
        state.apply_rule(op)


def _comparison(state: Propagation, op: Op) -> None:
    """TensorFlow's pass does not fill in this default, and learns nothing without it."""
    if "incompatible_shape_error" in op.attrs:
        state.apply_rule(op)


def _yielding(state: Propagation, op: Op) -> None:
    pairs = zip(tf_executor.data(op.body.terminator.operands), op.results, strict=False)
    for value, result in pairs:
        if op.name in (tf_executor.GRAPH, tf_executor.ISLAND):
            state.retype(result, value.type)
        state.forward(value, result)


def _side_by_side(state: Propagation, op: Op) -> None:
    """Each replica gives each yielded value. Sizes that are unknown may differ between them."""
    count = op.attrs["n"] if op.name == "tf_device.replicate" else 1
    yielded = [value for block in op.blocks for value in block.terminator.operands]
    for index, result in enumerate(op.results):
        state.refine(result, yielded[index // count].type.erased)


def _back_edge(state: Propagation, sink: Op) -> None:
    token, value, *_ = sink.operands
    if token.op is not None:
        state.refine(token.op.results[0], value.type.erased)


FORWARDING: dict[str, Handler] = {
    CONST: _constant,
    **dict.fromkeys(
        ("tf.Identity", "tf.IdentityN", "tf.StopGradient", "tf.XlaSharding"), _identity
    ),
    "tf.ZerosLike": _zeros_like,
    **dict.fromkeys(CASTS, _cast),
    **dict.fromkeys(("tf.Equal", "tf.NotEqual"), _comparison),
    **dict.fromkeys(
        (tf_executor.GRAPH, tf_executor.ISLAND, "tf_device.launch", "tf_device.cluster"), _yielding
    ),
    **dict.fromkeys(("tf_device.replicate", "tf_device.parallel_execute"), _side_by_side),
    tf_executor.SINK: _back_edge,
}
