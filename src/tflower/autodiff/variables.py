"""Turns what flows through a variable during a call into ordinary values."""

from __future__ import annotations

from collections.abc import Callable

from tflower.autodiff.signatures import add_variable
from tflower.dialects.tf import CONST
from tflower.dialects.tf_saved_model import GLOBAL_TENSOR, bound_inputs
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.locations import nodes
from tflower.ir.rewrite import Rewriter
from tflower.ir.symbols import symbol_table
from tflower.ir.types import ScalarType
from tflower.ops.builder import TfBuilder
from tflower.ops.registry import DECOMPOSITIONS
from tflower.passes.resources.accesses import ASSIGN, READ
from tflower.passes.resources.lifting import lift_out_of_control_flow


def float_variables(module: Op) -> dict[str, Op]:
    """Their global tensors, in order of name. Complex variables count too."""
    found = {
        op.attrs["sym_name"]: op
        for op in module.body
        if op.name == GLOBAL_TENSOR and "value" in op.attrs and "keys" not in op.attrs
        if _dtype(op).is_float or _dtype(op).is_complex
    }
    return dict(sorted(found.items()))


def _dtype(global_tensor: Op) -> ScalarType:
    dtype: ScalarType = global_tensor.attrs["value"].type.dtype
    return dtype


def thaw_constants(module: Op, function: Op, is_wanted: Callable[[str], bool]) -> None:
    """Makes variables again of the float constants of a frozen graph, by their nodes' names."""
    taken = set(symbol_table(module))
    for op in function.body.walk():
        if op.name != CONST or (value := op.result.constant) is None:
            continue
        name = next((node.name for node in nodes(op.location)), "")
        if value.type.dtype.is_float and name and name not in taken and is_wanted(name):
            taken.add(name)
            handle = add_variable(module, function, name, value)
            op.replace_with(
                [TfBuilder.preceding(op).ReadVariableOp(handle, dtype=value.type.dtype)]
            )


def lift_variables(module: Op, function: Op) -> None:
    """Leaves each float variable with one read, at the start, and at most one write, after it."""
    variables = float_variables(module)
    handles = {x: name for x, name in bound_inputs(function).items() if name in variables}
    if not handles:
        return
    users = {op.name for handle in handles for op in handle.users}
    rules = DECOMPOSITIONS.without(DECOMPOSITIONS.roots - users)
    rules.on("tf.VarIsInitializedOp")(lambda tf, op: tf.const(True))
    Rewriter(rules, TfBuilder).run(function.body)
    lift_out_of_control_flow(module, function)
    for handle, name in handles.items():
        for op in handle.users:
            if op.name not in (READ, ASSIGN) or op.block is not function.body:
                message = f"the gradient cannot follow the variable '{name}' through {op.name}"
                raise error("no-gradient", message, op.location, op=op.name)
        tf = TfBuilder(function.body, function.body.first, variables[name].location)
        reads = [op for op in handle.users if op.name == READ]
        first = tf.ReadVariableOp(handle, dtype=_dtype(variables[name]))
        for op in reads:
            op.replace_with([first])


def initial_values(function: Op) -> dict[str, Value]:
    """What each variable that is read holds as the call begins, once they have been lifted."""
    return {
        name: op.result
        for handle, name in bound_inputs(function).items()
        for op in handle.users
        if op.name == READ
    }
