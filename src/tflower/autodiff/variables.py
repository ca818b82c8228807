"""Gives a variable one value, at which the cotangents of all its reads meet."""

from __future__ import annotations

from collections.abc import Callable, Collection

from tflower.autodiff.signatures import add_variable
from tflower.dialects.gradient_marks import REREAD
from tflower.dialects.tf import CONST
from tflower.dialects.tf_saved_model import GLOBAL_TENSOR, bound_inputs
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.locations import node_name
from tflower.ir.symbols import symbol_table
from tflower.ir.types import ScalarType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import Gradients, gradient
from tflower.ops.state.variables import READERS, read_from
from tflower.passes.resources.accesses import READ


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
        name = node_name(op.location)
        if value.type.dtype.is_float and name and name not in taken and is_wanted(name):
            taken.add(name)
            handle = add_variable(module, function, name, value)
            op.replace_with(
                [TfBuilder.preceding(op).ReadVariableOp(handle, dtype=value.type.dtype)]
            )


def route_reads(module: Op, function: Op, names: Collection[str]) -> None:
    """Makes every read of these variables send its cotangent to one new read, at the start."""
    symbols = symbol_table(module)
    for handle, name in bound_inputs(function).items():
        if name not in names:
            continue
        readers = [op for op in handle.users if op.name in READERS]
        writers = [op for op in handle.users if op.name not in READERS]
        for op in (op for op in writers if op.results or op.info.terminator):
            message = f"the gradient cannot follow the variable '{name}' through {op.name}"
            raise error("no-gradient", message, op.location, op=op.name)
        dtype = _dtype(symbols[name])
        start = TfBuilder(function.body, function.body.first, symbols[name].location)
        first = value = start.ReadVariableOp(handle, dtype=dtype)
        if writers and not first.is_static:
            message = f"the variable '{name}' may change shape, so it has no gradient"
            raise error("no-gradient", message, writers[0].location)
        for op in readers:
            tf = TfBuilder.preceding(op)
            if writers:
                now = tf.ReadVariableOp(handle, dtype=dtype)
                value = tf.create(REREAD, [now, first], [now.type]).result
            op.replace_with([read_from(tf, op, value)])


@gradient(REREAD)
def reread_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    """As in TensorFlow, it is the variable's, and nothing reaches the value that was written."""
    return [None, dy]


def initial_values(function: Op) -> dict[str, Value]:
    """The first read of each variable."""
    names = bound_inputs(function)
    reads = [op for op in function.body if op.name == READ and op.operands[0] in names]
    return {names[op.operands[0]]: op.result for op in reversed(reads)}
