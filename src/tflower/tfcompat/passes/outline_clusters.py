"""Turns each cluster or launch into a call of a new function."""

from __future__ import annotations

from tflower.analysis.nesting import innermost_first
from tflower.dialects.tf_device import CLUSTER, CLUSTER_FUNC, LAUNCH, LAUNCH_FUNC
from tflower.ir.attributes import SymbolRef
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import replace_op
from tflower.passes.outline import Outliner, outer_values

OUTLINED_NAME = "_cluster_outlined_function_name"
_CALLS = {CLUSTER: CLUSTER_FUNC, LAUNCH: LAUNCH_FUNC}


@named_pass("tf-device-cluster-outlining")
def outline_clusters(module: Op) -> None:
    """Replace each tf_device.cluster with a cluster_func, which calls its body."""
    _outline_all(module, CLUSTER)


@named_pass("tf-device-launch-outlining")
def outline_launches(module: Op) -> None:
    """Replace each tf_device.launch with a launch_func, which calls its body."""
    _outline_all(module, LAUNCH)


def _outline_all(module: Op, name: str) -> None:
    outliner = Outliner(module)
    for op in innermost_first(module):
        if op.name == name:
            outline_cluster(op, outliner)


def outline_cluster(op: Op, outliner: Outliner) -> Op:
    """Returns the call. Its operands are what the body captured, in order of first use."""
    captured, attrs = outer_values(op.body), dict(op.attrs)
    function = outliner.outline_region(op.regions[0], attrs.pop(OUTLINED_NAME, "_func"), captured)
    attrs["func"] = SymbolRef(function.attrs["sym_name"])
    return replace_op(op, _CALLS[op.name], captured, attrs)
