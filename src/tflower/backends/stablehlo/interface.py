"""The order of `@main`'s arguments and results."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tflower.dialects.tf_saved_model import bound_inputs, named_inputs, named_outputs, set_outputs
from tflower.ir.core import Op
from tflower.ir.symbols import argument_attrs, entry_functions
from tflower.passes.pin_inputs import name_explicitly


def order_interface(module: Op, *, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> None:
    """The given names come first, then the others by name, then the variables by name."""
    for function in entry_functions(module):
        _order(function, inputs, outputs)


def _order(function: Op, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    name_explicitly(function)
    named, bound, attrs = named_inputs(function), bound_inputs(function), argument_attrs(function)
    arguments = [named[name] for name in _ordered(named, inputs)]
    arguments += sorted(bound, key=bound.__getitem__)
    function.attrs["arg_attrs"] = tuple(attrs[argument.index] for argument in arguments)
    function.body.arguments = arguments
    for index, argument in enumerate(arguments):
        argument.index = index
    results = named_outputs(function)
    set_outputs(function, {name: results[name] for name in _ordered(results, outputs)})


def _ordered(names: Iterable[str], first: Sequence[str]) -> list[str]:
    names = set(names)
    return [name for name in first if name in names] + sorted(names - set(first))
