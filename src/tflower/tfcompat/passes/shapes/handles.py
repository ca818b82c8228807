"""What tensor lists and variables hold. Some of it is learned from their users."""

from __future__ import annotations

from tflower.analysis.list_flow import WRITERS, successors, versions
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY, Dim, Shape
from tflower.ir.rewrite import Builder
from tflower.ir.types import TensorType, handle_type, held_type
from tflower.ops.core.shapes import sizes_in
from tflower.passes.casts import cast_to
from tflower.tfcompat.passes.shapes.lattice import is_complete, meet
from tflower.tfcompat.passes.shapes.propagation import Handler, Propagation

# Which operand is `element_shape`.
_MAKERS = {
    "tf.EmptyTensorList": 0, "tf.TensorListReserve": 0, "tf.TensorListFromTensor": 1,
    "tf.TensorListScatter": 2, "tf.TensorListScatterV2": 2, "tf.TensorListSplit": 1,
}  # fmt: skip
_READERS = {
    "tf.TensorListGetItem": 2, "tf.TensorListPopBack": 1, "tf.TensorListStack": 1,
    "tf.TensorListGather": 2, "tf.TensorListConcatV2": 1,
}  # fmt: skip
_LOOKERS = (*_READERS, "tf.TensorListLength", "tf.TensorListElementShape")


def _stated_shape(state: Propagation, sizes: Value) -> Shape | None:
    sizes = state.stand_in(sizes)
    if not sizes.is_static or sizes.rank != 1:
        return None
    return tuple(size if isinstance(size, int) and size >= 0 else ANY for size in sizes_in(sizes))


def _rows(tensor: Value) -> TensorType:
    return tensor.tensor_type.with_shape(tensor.shape[1:] if tensor.has_rank else None).erased


def _new_list(state: Propagation, op: Op) -> None:
    sizes, held = op.operands[_MAKERS[op.name]], held_type(op.result.type)
    dtype = held.element if held else op.attrs.get("element_dtype")
    is_filled = _MAKERS[op.name] > 0
    state.apply_rule(op)
    if dtype := op.operands[0].dtype if is_filled else dtype:
        stated = TensorType(_stated_shape(state, sizes), dtype)
        state.refine(op.result, handle_type(types.variant, stated))
    if is_complete(op.result.type) or (is_filled and op.name != "tf.TensorListFromTensor"):
        return
    uses = [use for version in versions(op.result) for use in version.uses]
    written = _written_types(uses) | ({_rows(op.operands[0])} if is_filled else set())
    if len(written) == 1 and (element := written.pop()) is not None and element.is_static:
        before = state.changes
        state.refine(op.result, handle_type(types.variant, element))
        if state.changes != before:
            _keep_stated_shape([user for user, _ in uses], sizes)


def _written_types(uses: list[tuple[Op, int]]) -> set[TensorType | None]:
    """None stands for whatever an unknown user may write."""
    found: set[TensorType | None] = set()
    for user, position in uses:
        if user.name in WRITERS and position == 0:
            index, is_several = WRITERS[user.name]
            item = user.operands[index]
            found.add(_rows(item) if is_several else item.tensor_type.erased)
        elif user.name not in _LOOKERS and not successors(user, position):
            found.add(None)
    return found


def _keep_stated_shape(users: list[Op], sizes: Value) -> None:
    """TensorListElementShape gives the shape that the list was made with, not the learned one."""
    for user in users:
        if user.name == "tf.TensorListElementShape" and user.result.uses:
            wanted = TensorType(sizes.tensor_type.shape, user.result.dtype)
            user.result.replace_uses(cast_to(Builder.preceding(user), sizes, wanted))


def _changed_list(state: Propagation, op: Op) -> None:
    state.refine(op.results[0], op.operands[0].type)
    state.apply_rule(op)


def _read_list(state: Propagation, op: Op) -> None:
    result = op.results[op.name == "tf.TensorListPopBack"]
    stated = result.tensor_type.with_shape(_stated_shape(state, op.operands[_READERS[op.name]]))
    element = meet(held_type(op.operands[0].type) or stated, stated)
    assert isinstance(element, TensorType)
    if op.name == "tf.TensorListPopBack":
        state.refine(op.results[0], op.operands[0].type)
    elif op.name == "tf.TensorListConcatV2":
        element = element.with_shape(element.shape and (ANY, *element.shape[1:]))
        state.refine(op.results[1], TensorType((ANY,), types.i64))
    elif op.name != "tf.TensorListGetItem" and element.shape is not None:
        element = element.with_shape((_count(op), *element.shape))
    state.refine(result, element)


def _count(op: Op) -> Dim:
    if op.name == "tf.TensorListGather":
        indices = op.operands[1]
        return indices.shape[0] if indices.has_rank and indices.rank else ANY
    count: int = op.attrs.get("num_elements", -1)
    return count if count >= 0 else ANY


def _variable(state: Propagation, op: Op) -> None:
    """One that is only assigned and read has the type of those values, if they agree."""
    users = op.result.users
    if all(user.name in ("tf.AssignVariableOp", "tf.ReadVariableOp") for user in users):
        seen = [(user.results or user.operands)[-1].tensor_type.erased for user in users]
        if all(a.admits(b.shape) for a in set(seen) for b in set(seen)):
            for type in seen:
                state.refine(op.result, handle_type(types.resource, type).with_shape(None))


def _restored(state: Propagation, op: Op) -> None:
    """A tensor from a checkpoint has the shape of the variable that it is assigned to."""
    for result in op.results:
        pending = result.users
        while pending:
            user = pending.pop()
            if user.name in ("tf.Cast", "tf.Identity"):
                pending += user.result.users
            elif user.name == "tf.AssignVariableOp" and (held := held_type(user.operands[0].type)):
                state.refine(result, held)


HANDLES: dict[str, Handler] = {
    **dict.fromkeys(_MAKERS, _new_list),
    **dict.fromkeys((*WRITERS, "tf.TensorListResize"), _changed_list),
    **dict.fromkeys(_READERS, _read_list),
    "tf.VarHandleOp": _variable,
    **dict.fromkeys(("tf.Restore", "tf.RestoreV2"), _restored),
}
