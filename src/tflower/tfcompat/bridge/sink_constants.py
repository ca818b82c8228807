"""XLA can only fold what it sees, so a cluster should hold its constants."""

from __future__ import annotations

from tflower.analysis.nesting import ops_named
from tflower.dialects.tf import CONST
from tflower.dialects.tf_device import CLUSTER
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.passes.outline import sink_constants


@named_pass("tf-device-constant-sinking")
def sink_constants_into_clusters(module: Op) -> None:
    """Give each cluster its own copy of the constants that it uses."""
    for cluster in ops_named(module, CLUSTER):
        sink_constants(cluster.body, lambda constant: constant.name == CONST)
