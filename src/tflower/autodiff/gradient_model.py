"""Turns a signature into one that computes a gradient."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.autodiff.activity import is_differentiable
from tflower.autodiff.prepare import prepare
from tflower.autodiff.reverse import backpropagate
from tflower.autodiff.signatures import add_input, tidy
from tflower.autodiff.variables import float_variables, initial_values
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, set_outputs
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, error, problem, suggestion
from tflower.ir.symbols import symbol_table
from tflower.ops.core.builder import TfBuilder
from tflower.passes.simplify import in_signature

UNREACHED_HINT = "no gradient passes an integer, a comparison, a rounding or a StopGradient"


def make_gradient(module: Op, function: Op, of: str, wrt: Sequence[str]) -> None:
    """An input is chosen over a variable of the same name."""
    _check_names(module, function, wrt)
    set_outputs(function, {of: named_outputs(function)[of]})
    prepare(module, [name for name in wrt if name not in named_inputs(function)])
    output, tf = named_outputs(function)[of], TfBuilder.preceding(function.body.terminator)
    is_scalar = output.has_rank and not output.rank
    seed = tf.const(1, output.dtype) if is_scalar else add_input(function, "cotangent", output)
    values = initial_values(function) | named_inputs(function)
    sources = {name: values[name] for name in wrt if name in values}
    with in_signature(function):
        found = backpropagate(tf, [(output, seed)], list(sources.values()))
    gradients = {name: dx for name, dx in zip(sources, found, strict=True) if dx is not None}
    if faults := [
        problem("no-gradient", f"'{name}' does not reach the output '{of}'", hint=UNREACHED_HINT)
        for name in wrt
        if name not in gradients
    ]:
        raise Error(*faults)
    set_outputs(function, {f"grad_{name}": dx for name, dx in gradients.items()})
    function.attrs.pop("tf.entry_function", None)
    tidy(module)


def _check_names(module: Op, function: Op, wrt: Sequence[str]) -> None:
    inputs = named_inputs(function)
    offered = [*(name for name, x in inputs.items() if is_differentiable(x))]
    offered += float_variables(module)
    for name in (name for name in wrt if name not in offered):
        hint = suggestion(name, offered, "float inputs and variables")
        if name in inputs or "value" in getattr(symbol_table(module).get(name), "attrs", ()):
            raise error("no-gradient", f"'{name}' does not hold floats", hint=hint)
        raise error("unknown-name", f"there is no input or variable '{name}'", hint=hint)
