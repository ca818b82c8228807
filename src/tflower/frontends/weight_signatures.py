"""Adds signatures that give and take a model's variables, in place of saving them to a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tflower.dialects.tf_saved_model import (
    BOUND_INPUT,
    EXPORTED_NAMES,
    INDEX_PATH,
    bound_inputs,
    set_outputs,
)
from tflower.frontends.cutting import by_key, derived, inlined
from tflower.frontends.selection import Selection
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import Diagnostic, error, listed
from tflower.ir.locations import NameLoc
from tflower.ir.names import Names
from tflower.ir.symbols import new_function, symbol_table
from tflower.ir.types import Array, TensorType, held_type
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.semantics import CHECKPOINT_OPS
from tflower.ops.state.variables import READERS
from tflower.passes.signatures import add_argument

GET, SET = "get_weights", "set_weights"


def with_weight_signatures(
    model: Selection, keeps_checkpoints: bool
) -> tuple[Selection, dict[str, Array], list[Diagnostic]]:
    """The new model, a feed for `SET` that suits it, and a note of the signatures left out."""
    functions = by_key(module := inlined(model))
    if taken := [key for key in (GET, SET) if key in functions]:
        message = f"the model has a signature {listed(taken)} of its own"
        raise error(
            "bad-usage", message, hint="leave that out, by naming the others with --signature"
        )
    variables = _variables(module)
    dropped = [
        key
        for key, function in functions.items()
        if not keeps_checkpoints and any(op.name in CHECKPOINT_OPS for op in function.walk())
    ]
    for key in dropped:
        functions.pop(key).detach()
    for key in (GET, SET):
        _add_signature(module, key, variables)
    symbols = symbol_table(module)
    feed = {name: _changed(symbols[name].attrs["value"].array()) for name in variables}
    message = f"'{GET}' and '{SET}' take the place of {listed(dropped)}, which use files"
    notes = [Diagnostic("signatures-replaced", message, severity="note")] * bool(dropped)
    keys = [key for key in (*model.signatures, GET, SET) if key in by_key(module)]
    return replace(derived(model, module), named_signatures=keys), feed, notes


def _variables(module: Op) -> dict[str, TensorType]:
    """The types of the handles of those that any signature writes. If none does, of all."""
    symbols = symbol_table(module)
    pairs = (pair for f in by_key(module).values() for pair in bound_inputs(f).items())
    handles = {x: name for x, name in pairs if "keys" not in symbols[name].attrs and x.uses}
    if not handles:
        raise error("bad-usage", "the model has no variables", hint="leave out --weight-signatures")
    written = [x for x in handles if any(op.name not in READERS for op in x.users)]
    return dict(sorted({handles[x]: x.tensor_type for x in written or handles}.items()))


def _add_signature(module: Op, key: str, variables: Mapping[str, TensorType]) -> None:
    symbol = Names(symbol_table(module)).claim(key, "_")
    function = module.body.insert(new_function(symbol, Block(), [], {EXPORTED_NAMES: (key,)}))
    tf, outputs = TfBuilder.preceding(function.body.terminator), dict[str, Value]()
    for name, type in variables.items():
        tf.location, held = NameLoc(name), held_type(type)
        assert held is not None
        handle = add_argument(function, type, {BOUND_INPUT: SymbolRef(name)})
        if key == GET:
            outputs[name] = tf.ReadVariableOp(handle, dtype=held.dtype)
        else:
            tf.call("AssignVariableOp", handle, add_argument(function, held, {INDEX_PATH: (name,)}))
    set_outputs(function, outputs)


def _changed(value: Array) -> Array:
    """Random values would make nonsense of a variance or of a count of steps."""
    if value.dtype.kind == "f":
        return np.asarray(value * 0.75 + 0.01, value.dtype)
    return np.asarray(value + 1, value.dtype) if value.dtype.kind in "iu" else value
