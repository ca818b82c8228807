"""Types into and out of calls, branches, loops and the functions of datasets."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.analysis.callees import callee_names, passed_operands
from tflower.dialects.tf import IF, WHILE
from tflower.ir.attributes import symbols_in
from tflower.ir.core import Op, Value, erased_types
from tflower.ir.diagnostics import error
from tflower.ir.types import TensorType, Type
from tflower.ops.control.control_flow import yielded
from tflower.ops.control.loops import blocks, through_identities
from tflower.tfcompat.passes.shapes.facts import returns_of
from tflower.tfcompat.passes.shapes.lattice import join, meet
from tflower.tfcompat.passes.shapes.propagation import Handler, Propagation

_TF_CALLS = (
    "tf.PartitionedCall", "tf.StatefulPartitionedCall", "tf.LegacyCall", "tf.TPUPartitionedCall",
)  # fmt: skip
_EXACT_CALLS = ("func.call", "tf_device.cluster_func", "tf_device.launch_func")
_DATASET_FUNCTIONS = {
    "tf.MapDataset": "f",
    "tf.ReduceDataset": "f",
    "tf.TakeWhileDataset": "predicate",
}


def named_function(state: Propagation, op: Op, attribute: str) -> Op | None:
    names = symbols_in(op.attrs.get(attribute))
    return state.function(names[0]) if names else None


def _result_types(function: Op) -> Sequence[Type]:
    types: Sequence[Type] = function.attrs["function_type"].results
    return types


def _arguments(call: Op) -> list[Value]:
    """A TPU call's last operand chooses the core."""
    return call.operands[:-1] if call.name == "tf.TPUPartitionedCall" else call.operands


def _call(state: Propagation, op: Op) -> None:
    if (function := named_function(state, op, op.info.callee or "f")) is None:
        return
    if op.name in _TF_CALLS:
        _enter_call(state, op, function)
    state.settle(function)
    for result, type in zip(op.results, _result_types(function), strict=False):
        (state.retype if op.name == "func.call" else state.refine)(result, type)
    if len(ends := returns_of(function)) == 1:
        for result, value in zip(op.results, ends[0].operands, strict=False):
            state.record(result, state.stand_in(value).constant)


def _enter_call(state: Propagation, op: Op, function: Op) -> None:
    """A function learns from its callers only if they all agree."""
    types = erased_types(_arguments(op))
    if len(state.graph.users(function)) == 1:
        state.pass_constants(function, _arguments(op))
    declared = function.attrs["function_type"].inputs
    is_news = any(meet(old, new) != old for old, new in zip(declared, types, strict=False))
    if is_news and all(
        user.name in _TF_CALLS and erased_types(_arguments(user)) == types
        for user in state.graph.users(function)
    ):
        state.pass_types(function, types)


def _enter_own(state: Propagation, op: Op, types: Sequence[Type]) -> list[Op]:
    """Passes types to the functions of an If, Case or While. Returns them, if all exist."""
    found = [state.function(name) for name in callee_names(op)]
    for function in filter(None, found):
        if len(users := state.users(function)) == 1:
            state.pass_types(function, types)
        else:
            name = function.attrs["sym_name"]
            wanted = f"expected control flow function @{name} to have exactly 1 use"
            state.report(function, f"{wanted}, found {len(users)}.", "warning")
        state.settle(function)
    return list(filter(None, found)) if all(found) else []


def _agree(state: Propagation, op: Op, branches: Sequence[Sequence[Type]]) -> None:
    for result, *types in zip(op.results, *branches, strict=False):
        if len(set(types)) == 1:
            state.refine(result, types[0])


def _functional_branches(state: Propagation, op: Op) -> None:
    branches = _enter_own(state, op, erased_types(passed_operands(op)))
    _agree(state, op, [_result_types(function) for function in branches])


def _region_branches(state: Propagation, op: Op) -> None:
    _agree(state, op, [erased_types(values) for values in yielded(op)])


def _carried_types(loop: Op) -> list[Type]:
    """With `shape_invariant` a shape may change, as far as the result's type allows."""
    if "shape_invariant" not in loop.attrs:
        return erased_types(loop.operands)
    return [
        first.tensor_type.with_shape(join(first.tensor_type, last.tensor_type).shape)
        for first, last in zip(loop.operands, loop.results, strict=False)
    ]


def _leave_loop(state: Propagation, loop: Op, following: Sequence[Type]) -> None:
    for first, result, last in zip(loop.operands, loop.results, following, strict=False):
        if not (isinstance(first.type, TensorType) and isinstance(last, TensorType)):
            continue
        if "shape_invariant" in loop.attrs:
            state.refine(result, join(first.type, last))
        elif first.type.admits(last.shape):
            state.refine(result, first.type.erased)
        else:
            change = f"changes value #{result.index} from {first.type} to {last}"
            hint = "a loop whose shapes change needs the attribute shape_invariant"
            raise error("shape-mismatch", f"'{loop.name}' op {change}", loop.location, hint=hint)


def _functional_loop(state: Propagation, op: Op) -> None:
    if found := _enter_own(state, op, _carried_types(op)):
        _leave_loop(state, op, _result_types(found[-1]))


def _region_loop(state: Propagation, op: Op) -> None:
    types = _carried_types(op)
    for block in blocks(op):
        for argument, type in zip(block.arguments, types, strict=False):
            state.refine(argument, type)
        state.sweep(block)
    _leave_loop(state, op, erased_types(blocks(op)[1].terminator.operands))


def _dataset_function(state: Propagation, op: Op) -> None:
    """It takes any state, then an element of the input dataset, then the captured values."""
    state.apply_rule(op)
    function = named_function(state, op, _DATASET_FUNCTIONS[op.name])
    if function is None or len(state.users(function)) > 1:
        return
    declared = function.attrs["function_type"].inputs
    states = op.attrs.get("output_shapes", ()) if op.name == "tf.ReduceDataset" else ()
    captured = erased_types(op.operands[1 + len(states) :])
    count = len(declared) - len(states) - len(captured)
    source = through_identities(op.operands[0]).op
    elements = source.attrs.get("output_shapes") if source and "Dataset" in source.name else None
    if count < 0 or (elements and len(elements) != count):
        state.report(op, "has a function that takes the wrong number of arguments")
        return
    shapes = [attr.shape for attr in states] + ([x.shape for x in elements or ()] or [None] * count)
    stated = [type.with_shape(shape) for type, shape in zip(declared, shapes, strict=False)]
    state.pass_types(function, stated + captured)


CALLS: dict[str, Handler] = {
    **dict.fromkeys((*_TF_CALLS, *_EXACT_CALLS), _call),
    **dict.fromkeys(("tf.If", "tf.Case"), _functional_branches),
    "tf.While": _functional_loop,
    **dict.fromkeys((IF, "tf.CaseRegion"), _region_branches),
    WHILE: _region_loop,
    **dict.fromkeys(_DATASET_FUNCTIONS, _dataset_function),
}
