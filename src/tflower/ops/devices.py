"""How the tf_device ops run. Clusters, launches and their calls need nothing: they run in place."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tflower.dialects.tf_device import PARALLEL_EXECUTE, REPLICATE, replica_inputs
from tflower.ir.core import Op, captured_values
from tflower.ops.registry import Scope, nested_kernel


@nested_kernel(REPLICATE)
def replicate(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    """One replica after another, so replicas cannot exchange values."""
    body, groups = scope.runner(op.body, captured_values(op)), replica_inputs(op)

    def run(*arguments: Any) -> list[Any]:
        given = dict(zip(op.operands, arguments, strict=False))
        captured = arguments[len(op.operands) :]
        replicas = [
            body([*(given[group[replica % len(group)]] for group in groups), *captured])
            for replica in range(op.attrs["n"])
        ]
        return [value for values in zip(*replicas, strict=True) for value in values]

    return run


@nested_kernel(PARALLEL_EXECUTE)
def parallel_execute(op: Op, scope: Scope) -> Callable[..., list[Any]]:
    regions = [scope.runner(region.blocks[0], captured_values(op)) for region in op.regions]
    return lambda *captured: [value for region in regions for value in region(captured)]
