"""The steps that an import's options ask for once the graphs are in a module."""

from __future__ import annotations

import numpy as np

from tflower.dialects.tf import CONST
from tflower.dialects.tf_executor import GRAPH, has_dataflow_control
from tflower.graphdef.verbatim.options import GraphOptions
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.symbols import functions, update_type
from tflower.passes.control_flow.to_functional import regions_to_functional
from tflower.passes.executor.break_up_islands import break_up_islands
from tflower.passes.executor.from_functional import functional_to_executor
from tflower.passes.functionalize import functionalize

_MOST_KEPT_ELEMENTS = 100


def finish(module: Op, options: GraphOptions) -> Op:
    if options.upgrade_legacy:
        _upgrade_control_flow(module)
    return module


def _upgrade_control_flow(module: Op) -> None:
    """Switch and Merge become If, Case and While, in graphs of one-op islands again."""
    graphs = [op for function in functions(module) for op in function.body if op.name == GRAPH]
    if not (legacy := list(filter(has_dataflow_control, graphs))):
        return
    for graph in legacy:
        function = graph.parent
        assert function is not None
        functionalize(graph)
        update_type(function)
    regions_to_functional(module)
    functional_to_executor(module)
    break_up_islands(module)


def splat_weights(module: Op) -> None:
    """Fills each large float constant with one number, so that the text is short."""
    numbers = np.random.default_rng(0)
    for op in (op for op in module.walk() if op.name == CONST):
        value = op.result.constant
        if value is None or value.size <= _MOST_KEPT_ELEMENTS or not value.type.dtype.is_float:
            continue
        if value.single_value() is None:
            op.attrs["value"] = Constant.splat(numbers.random(), value.type)
