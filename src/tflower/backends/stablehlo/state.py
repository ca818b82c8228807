"""Makes each variable that is written an argument, and its new value a result."""

from __future__ import annotations

from tflower.dialects.tf_saved_model import bound_inputs, named_outputs, set_outputs
from tflower.dialects.tf_saved_model_checks import BY_VALUE
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, problem
from tflower.ir.rewrite import Rewriter
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import DECOMPOSITIONS
from tflower.passes.resources.lifting import lift_out_of_control_flow
from tflower.passes.signatures import set_argument_attr

_READ, _ASSIGN = "tf.ReadVariableOp", "tf.AssignVariableOp"


def lift_state(module: Op) -> None:
    """The arguments stay bound to their global tensors. Their results follow the outputs."""
    symbols = symbol_table(module)
    for function in entry_functions(module):
        handles = {
            x: name
            for x, name in bound_inputs(function).items()
            if "keys" not in symbols[name].attrs
        }
        if not handles:
            continue
        users = {op.name for handle in handles for op in handle.users}
        rules = DECOMPOSITIONS.without(DECOMPOSITIONS.roots - users)
        rules.on("tf.VarIsInitializedOp")(lambda tf, op: tf.const(True))
        Rewriter(rules, TfBuilder).run(function.body)
        lift_out_of_control_flow(module, function)
        liftable = {x: name for x, name in handles.items() if _is_plainly_used(x)}
        final = _forward_values(function, liftable)
        outputs = named_outputs(function)
        for argument, name in liftable.items():
            argument.type = symbols[name].attrs["value"].type
            set_argument_attr(function, argument.index, BY_VALUE, True)
            while name in outputs:
                name += "'"
            outputs[name] = final[argument]
        set_outputs(function, outputs)


def _is_plainly_used(handle: Value) -> bool:
    return all(op.name in (_READ, _ASSIGN) and op.block is handle.block for op in handle.users)


def _forward_values(function: Op, handles: dict[Value, str]) -> dict[Value, Value]:
    """What each variable holds at the end. Until it is assigned, that is its argument."""
    held = {handle: handle for handle in handles}
    accesses = {op: handle for handle in handles for op in handle.users}
    for op in function.body:
        if (handle := accesses.get(op)) is not None:
            if op.name == _ASSIGN:
                held[handle] = op.operands[1]
            op.replace_with([held[handle]] * len(op.results))
    return held


def state_arguments(function: Op) -> dict[Value, str]:
    return {x: name for x, name in bound_inputs(function).items() if x.dtype is not types.resource}


def state_results(function: Op) -> dict[str, str]:
    """For each variable, the name of the result that has its new value."""
    names, outputs = list(state_arguments(function).values()), list(named_outputs(function))
    return dict(zip(names, outputs[len(outputs) - len(names) :], strict=True))


def require_steady_state(module: Op) -> None:
    """Each call's new state must fit the next call's arguments."""
    faults = []
    for function in entry_functions(module):
        outputs, results = named_outputs(function), state_results(function)
        for argument, name in state_arguments(function).items():
            new: TensorType = outputs[results[name]].tensor_type
            if new != argument.type:
                message = f"variable '{name}' is a {argument.type}, but is assigned a {new}"
                hint = "" if new.is_static else "pin the unknown sizes with --input NAME=SHAPE"
                faults.append(problem("unsupported-op", message, hint=hint))
    if faults:
        raise Error(*faults)
