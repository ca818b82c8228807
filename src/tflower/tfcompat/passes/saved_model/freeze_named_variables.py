"""Freezes the variables that VarHandleOps name, with values from a model that has been loaded."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from tflower.analysis.handle_flow import HandleFlow
from tflower.analysis.nesting import enclosing
from tflower.dialects.tf_saved_model import SESSION_INITIALIZER
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, problem
from tflower.ir.symbols import FUNCTION, functions, referenced_symbols
from tflower.passes.freeze_variables import freeze


def freeze_named_variables(module: Op, value_of: Callable[[Op], Constant]) -> None:
    """`value_of` says what a VarHandleOp's variable holds once the initializers have run."""
    _require_input_shapes(module)
    flow = HandleFlow(module)
    sessions = (op for op in module.body if op.name == SESSION_INITIALIZER)
    initializers = {flow.symbols[name] for op in sessions for name in referenced_symbols(op)}
    values: dict[Hashable, Constant] = {}
    initializations: list[Op] = []
    for variable, handles in flow.variables.items():
        ops = (handle.producer("tf.VarHandleOp") for handle in handles)
        served = [op for op in ops if op and enclosing(op, FUNCTION) not in initializers]
        trace = flow.trace(variable)
        is_only_initialized = all(
            op.name == "tf.AssignVariableOp" and enclosing(op, FUNCTION) in initializers
            for op in trace.writers
        )
        # One that may stay a variable must keep its initialization.
        if served and is_only_initialized and not (trace.writers and flow.shared_copies(trace)):
            values[variable] = value_of(served[0])
            initializations += trace.writers
    for op in initializations:
        op.erase()
    freeze(flow, values)


def _require_input_shapes(module: Op) -> None:
    """They are edited by position when arguments go."""
    problems = []
    for function in functions(module):
        shapes, count = function.attrs.get("tf._input_shapes"), len(function.body.arguments)
        if shapes is not None and len(shapes) != count:
            message = (
                "Number of arguments and 'tf._input_shapes' attribute size do not match. "
                f"Num args: {count}, tf._input_shapes size: {len(shapes)}"
            )
            problems.append(problem("invalid-ir", message, function.location))
    if problems:
        raise Error(*problems)
