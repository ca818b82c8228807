"""Makes constants of the variables that no signature writes."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.dialects.tf_saved_model import bound_inputs
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions, remove_arguments, symbol_table
from tflower.ops.builder import TfBuilder
from tflower.ops.variables import READERS, read_from


def freeze_variables(module: Op) -> None:
    symbols = symbol_table(module)
    handles = {function: bound_inputs(function) for function in entry_functions(module)}
    written = {
        name
        for bound in handles.values()
        for handle, name in bound.items()
        if any(_writers(handle))
    }
    for function, bound in handles.items():
        frozen = [handle for handle, name in bound.items() if name not in written]
        for handle in frozen:
            for reader in handle.users:
                tf = TfBuilder.preceding(reader)
                value = read_from(tf, reader, tf.const(symbols[bound[handle]].attrs["value"]))
                value.origin = reader.result.origin
                reader.replace_with([value])
        remove_arguments(function, frozen)
    for name in {name for bound in handles.values() for name in bound.values()} - written:
        symbols[name].erase()


def _writers(handle: Value) -> Iterator[Op]:
    """Any use that is not known to only read counts as a write."""
    return (op for op in handle.users if op.name not in READERS)
