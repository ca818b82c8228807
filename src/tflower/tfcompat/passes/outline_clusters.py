"""Turns each cluster or launch into a call of a new function."""

from __future__ import annotations

from tflower.analysis.nesting import innermost_first
from tflower.dialects.tf_device import CLUSTER, CLUSTER_FUNC, LAUNCH, LAUNCH_FUNC
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.passes.outline import Outliner

OUTLINED_NAME = "_cluster_outlined_function_name"


@named_pass("tf-device-cluster-outlining")
def outline_clusters(module: Op) -> None:
    """Replace each tf_device.cluster with a cluster_func, which calls its body."""
    _outline_all(module, CLUSTER, CLUSTER_FUNC)


@named_pass("tf-device-launch-outlining")
def outline_launches(module: Op) -> None:
    """Replace each tf_device.launch with a launch_func, which calls its body."""
    _outline_all(module, LAUNCH, LAUNCH_FUNC)


def _outline_all(module: Op, name: str, call: str) -> None:
    outliner = Outliner(module)
    for op in innermost_first(module):
        if op.name == name:
            outliner.outline_wrapper(op, op.attrs.pop(OUTLINED_NAME, "_func"), call)
