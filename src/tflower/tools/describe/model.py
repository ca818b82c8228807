"""What is in a model, and whether it will convert."""

from __future__ import annotations

from collections import Counter

from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.conversion.reports import (
    builtin_counts,
    by_frequency,
    describe_signatures,
    describe_weights,
)
from tflower.dialects.tf_executor import FETCH, GRAPH, ISLAND, YIELD
from tflower.frontends.selection import Selection
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import functions
from tflower.passes import pipeline
from tflower.tools.describe.description import Description

_STRUCTURE = {GRAPH, ISLAND, YIELD, FETCH, "func.return"}


def describe(model: Selection) -> Description:
    manager = PassManager()
    if model.source.tfl_module is not None:
        from tflower.tools.describe.tflite_file import describe_file

        with manager.stage("import"):
            return describe_file(model)
    with manager.stage("import"):
        module = model.import_module()
    ops = [
        op
        for function in functions(module)
        for op in function.body.walk()
        if op.name not in _STRUCTURE
    ]
    description: Description = {
        "format": model.source.format,
        "signatures": describe_signatures(module),
        "ops": by_frequency(Counter(op.name.partition(".")[2] for op in ops)),
        "weights": describe_weights(module),
        "tflite": {"converts": False, "ops": {}},
        "diagnostics": manager.notes,
    }
    try:
        manager.run(module, pipeline.PASSES)
        description["signatures"] = describe_signatures(module)
        manager.run(module, tflite_pipeline.PASSES)
        description["tflite"] = {"converts": True, "ops": builtin_counts(module)}
    except Error as failure:
        from tflower.conversion.preprocessing import with_cut_offered

        manager.notes += with_cut_offered(model, "tflite", failure.diagnostics)
    return description
