"""Makes a function's variables its arguments and results, as XLA's calling convention has them."""

from __future__ import annotations

from tflower.analysis.resource_aliases import is_resource
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.symbols import RETURN, remove_arguments, result_attrs
from tflower.ir.symbols import functions as functions_of
from tflower.ir.types import held_type
from tflower.passes.resources.accesses import ASSIGN, READ
from tflower.passes.resources.lifting import lift_out_of_control_flow
from tflower.passes.signatures import add_argument, replace_loosely, set_argument_attr
from tflower.tfcompat.bridge.markers import ALIASING_OUTPUT

_HANDLE = "tf.VarHandleOp"
_RESOURCE_NAME = "tf.resource_name"


@named_pass("tf-promote-var-handles-to-args")
def promote_variable_handles(module: Op) -> None:
    """Replace each VarHandleOp with a resource argument that has the variable's name."""
    for function in functions_of(module):
        _require_one_block(function)
        _handles_to_arguments(function)


@named_pass("tf-promote-resources-to-args")
def promote_resources(module: Op, *, functions: tuple[str, ...] = ("main",)) -> None:
    """Pass in the value of each variable that is read, and return that of each that is written."""
    for function in (f for f in functions_of(module) if f.attrs["sym_name"] in functions):
        _require_one_block(function)
        if function.body.terminator.name != RETURN:
            name = function.attrs["sym_name"]
            raise op_error(function, f"expects function '{name}' to have a MLIR ReturnOp")
        lift_out_of_control_flow(module, function)
        _check_variables(function)
        _pass_by_value(function, _handles_to_arguments(function))


def _require_one_block(function: Op) -> None:
    if (count := len(function.regions[0].blocks)) != 1:
        name = function.attrs["sym_name"]
        raise op_error(function, f"expects function '{name}' to have 1 block, got {count}")


def _check_variables(function: Op) -> None:
    def strays(handle: Value) -> str:
        is_plain = {
            user: user.name in (READ, ASSIGN) and user.block is function.body
            for user in handle.users
        }
        names = sorted({user.name for user in is_plain if not is_plain[user]})
        return f"to be '{READ}' or '{ASSIGN}', got [{', '.join(names)}]" if names else ""

    for op in (op for op in function.body if op.name == _HANDLE):
        if held_type(op.result.type) is None:
            raise op_error(op, "must have exactly one subtype in the result resource type")
        if fault := strays(op.result):
            raise op_error(op, f"expects users {fault}")
    for argument in filter(is_resource, function.body.arguments):
        if held_type(argument.type) is None:
            found = f"to have one subtype, got '{argument.tensor_type.element}'"
            raise op_error(function, f"expects resource type of argument {argument.index} {found}")
        if fault := strays(argument):
            raise op_error(function, f"expects users of resource argument {argument.index} {fault}")


def _handles_to_arguments(function: Op) -> dict[Value, str]:
    """Returns each new argument with its variable's name. One with no value yet stays as it is."""
    arguments: dict[tuple[str, str], Value] = {}
    for op in function.body:
        if op.name == _HANDLE and op.attrs.get("_is_initialized", True):
            key = op.attrs.get("container", ""), op.attrs.get("shared_name", "")
            if key not in arguments:
                arguments[key] = add_argument(function, op.result.type, {_RESOURCE_NAME: key[1]})
            op.replace_with([arguments[key]])
    return {argument: name for (_, name), argument in arguments.items()}


def _pass_by_value(function: Op, named: dict[Value, str]) -> None:
    body = function.body
    current = {argument: argument for argument in body.arguments if is_resource(argument)}
    accesses = [op for op in body if op.name in (READ, ASSIGN) and op.operands[0] in current]
    written = {op.operands[0] for op in accesses if op.name == ASSIGN}
    for argument in current:
        argument.type = held_type(argument.type) or argument.type
    for op in accesses:
        if op.name == READ:
            replace_loosely(op, [current[op.operands[0]]])
        else:
            current[op.operands[0]] = op.operands[1]
            op.erase()
    returned, attrs = list(body.terminator.operands), list(result_attrs(function))
    needed = {current[argument] for argument in written}
    unused = [argument for argument in named if not argument.uses and argument not in needed]
    for argument in (argument for argument in current if argument in written):
        is_only_result = argument in unused
        attrs.append({_RESOURCE_NAME: named[argument]} if is_only_result else {})
        if not is_only_result:
            set_argument_attr(function, argument.index, ALIASING_OUTPUT, len(returned))
        returned.append(current[argument])
    body.terminator.set_operands(returned)
    function.attrs["res_attrs"] = tuple(attrs)
    remove_arguments(function, unused)
    for name in ("arg_attrs", "res_attrs"):
        if not any(function.attrs.get(name, ())):
            function.attrs.pop(name, None)
