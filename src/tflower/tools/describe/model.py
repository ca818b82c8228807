"""What is in a model, and whether it will convert."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.backends.tflite.builtins import builtin_named, quantization_of
from tflower.backends.tflite.state import INITIALIZES
from tflower.dialects.tf_executor import FETCH, GRAPH, ISLAND, YIELD
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.frontends.opening import TfliteFile
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions, functions
from tflower.passes import pipeline

if TYPE_CHECKING:
    from tflower.api.model import Model

_STRUCTURE = {GRAPH, ISLAND, YIELD, FETCH, "func.return"}


def describe(model: Model) -> dict[str, Any]:
    manager = PassManager()
    if isinstance(model._source, TfliteFile):
        from tflower.tools.describe.tflite_file import describe_file

        with manager.stage("import"):
            return describe_file(model)
    with manager.stage("import"):
        module = model._import()
    ops = [
        op
        for function in functions(module)
        for op in function.body.walk()
        if op.name not in _STRUCTURE
    ]
    description = {
        "format": model._source.format,
        "signatures": describe_signatures(module),
        "ops": _counts(Counter(op.name.partition(".")[2] for op in ops)),
        "weights": describe_weights(module),
    }
    try:
        manager.run(module, pipeline.PASSES)
        description["signatures"] = describe_signatures(module)
        manager.run(module, tflite_pipeline.PASSES)
        verdict = {"converts": True, "ops": builtin_counts(module)}
    except Error as failure:
        manager.notes += failure.diagnostics
        verdict = {"converts": False, "ops": {}}
    return description | {"tflite": verdict, "diagnostics": manager.notes}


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
    return _counts(Counter(builtin.code for builtin in builtins if builtin))


def _counts(counter: Counter[str]) -> dict[str, int]:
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


def describe_scale(value: Value) -> dict[str, Any]:
    if (scheme := quantization_of(value)) is None or scheme.axis is not None:
        return {}
    return {"scale": scheme.scales[0], "zero_point": scheme.zero_points[0]}
