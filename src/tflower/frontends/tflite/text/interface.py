"""The names of functions, and of their inputs and outputs."""

from __future__ import annotations

from tflower.backends.tflite.options import each
from tflower.backends.tflite.state import INITIALIZES
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import EXPORTED_NAMES, INDEX_PATH, named_inputs, named_outputs
from tflower.frontends.tflite.text.branches import unused_name
from tflower.frontends.tflite.text.records import amend, subgraph_record, tensor_record
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Op, Value
from tflower.ir.symbols import argument_attrs, functions, result_attrs, symbol_table

_ENTRY_FUNCTION = "tf.entry_function"


def _sides(function: Op) -> dict[str, list[Value]]:
    return {"input": function.body.arguments, "output": function.body.terminator.operands}


def spell_names(module: Op) -> None:
    """A function with no signature is named after its subgraph, and the first is `main`."""
    taken, renamed = set(symbol_table(module)), {}
    for function in functions(module):
        old = function.attrs["sym_name"]
        if tfl.UNSIGNED in function.attrs or EXPORTED_NAMES not in function.attrs:
            wanted = "main" if tfl.UNSIGNED in function.attrs else _subgraph_name(function)
            if wanted and wanted != old:
                function.attrs["sym_name"] = renamed[old] = unused_name(wanted, taken)
        if EXPORTED_NAMES in function.attrs:
            _spell_signature(function)

    def follow(x: object) -> object:
        return SymbolRef(renamed.get(x.name, x.name)) if isinstance(x, SymbolRef) else x

    for op in module.walk() if renamed else ():
        op.attrs = {name: each(follow, value) for name, value in op.attrs.items()}


def _subgraph_name(function: Op) -> str:
    """The writer would take an initializer's name for a signature's, so that one stays."""
    return "" if INITIALIZES in function.attrs else str(subgraph_record(function.body)["name"])


def _spell_signature(function: Op) -> None:
    """`tf.entry_function` alone says it all where the signature adds no name of its own."""
    keys = {"input": list(named_inputs(function)), "output": list(named_outputs(function))}
    names = {
        side: [tensor_record(x).get("name", "") for x in values]
        for side, values in _sides(function).items()
    }
    is_implied = all(
        key and "," not in key and key in (name, f"{side}_{index}")
        for side in keys
        for index, (key, name) in enumerate(zip(keys[side], names[side], strict=False))
    )
    if is_implied:
        del function.attrs["arg_attrs"], function.attrs["res_attrs"]
        if function.attrs[EXPORTED_NAMES] == (function.attrs["sym_name"],):
            del function.attrs[EXPORTED_NAMES]
    listed = (keys if is_implied else names).items()
    function.attrs[_ENTRY_FUNCTION] = {f"{side}s": ",".join(x) for side, x in listed if x}


def read_names(function: Op) -> None:
    """Beside a signature's own names, `tf.entry_function` gives those of the tensors."""
    stated = (*argument_attrs(function), *result_attrs(function))
    if not any(INDEX_PATH in attrs for attrs in stated):
        return
    for side, values in _sides(function).items():
        names = function.attrs.get(_ENTRY_FUNCTION, {}).get(f"{side}s", "").split(",")
        for x, name in zip(values, names, strict=False):
            # The writer leaves the result of READ_VARIABLE unshaped only if it has no record.
            if name and "name" not in tensor_record(x) and not x.producer("tfl.read_variable"):
                amend(x, name=name)
