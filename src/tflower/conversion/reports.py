"""A module's signatures, weights and ops, as the plain data of reports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from tflower.backends.tflite.builtins import builtin_named, describe_scale
from tflower.backends.tflite.state import INITIALIZES
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions


def describe_signatures(module: Op) -> dict[str, Any]:
    return {
        signature_key(function): {
            "inputs": _tensors(named_inputs(function)),
            "outputs": _tensors(named_outputs(function)),
        }
        for function in entry_functions(module)
        if INITIALIZES not in function.attrs
    }


def describe_weights(module: Op) -> dict[str, int]:
    weights = [x for op in module.walk() if isinstance(x := op.attrs.get("value"), Constant)]
    return {"elements": sum(w.size for w in weights), "bytes": sum(w.nbytes for w in weights)}


def builtin_counts(module: Op) -> dict[str, int]:
    builtins = (builtin_named(op.name) for op in module.walk())
    return by_frequency(Counter(builtin.code for builtin in builtins if builtin))


def by_frequency(counter: Counter[str]) -> dict[str, int]:
    return dict(sorted(counter.items(), key=lambda item: (-item[1], item[0])))


def _tensors(values: Mapping[str, Value]) -> dict[str, Any]:
    return {
        name: {
            "dtype": value.dtype.user_name,
            "shape": [size if isinstance(size, int) else None for size in value.shape]
            if value.has_rank
            else None,
        }
        | describe_scale(value)
        for name, value in values.items()
    }
