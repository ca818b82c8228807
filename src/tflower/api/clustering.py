"""`tflower.auto_cluster`"""

from __future__ import annotations

from collections.abc import Sequence

from tflower.api.model import Model, selection_of
from tflower.dialects.device_names import DeviceName
from tflower.dialects.op_defs import op_def
from tflower.formats.files import PathLike
from tflower.ir.diagnostics import error
from tflower.tfcompat.autocluster.clustering import Clustering, cluster_model
from tflower.tfcompat.autocluster.placement import CPU, GPU
from tflower.tfcompat.autocluster.settings import ClusterSettings


def auto_cluster(
    model: Model | PathLike,
    *,
    device: str = GPU,
    inline: bool | None = None,
    auto_jit: bool = True,
    cpu_jit: bool = False,
    min_size: int = ClusterSettings.min_size,
    max_size: int | None = None,
    only_ops: Sequence[str] = (),
    exclude_ops: Sequence[str] = (),
) -> Clustering:
    """Chooses the clusters that TensorFlow's auto-clustering would.

    Args:
        model: One signature of it is clustered. A GraphDef is taken whole, unless it was loaded
            with inputs or outputs.
        device: For the nodes that name none: CPU, GPU, or a full name.
        inline: Whether to first inline calls and lower If and While, as TensorFlow's runtime does.
            By default, all but a GraphDef, which may be a dump from after that step.
        auto_jit: Without it, only the nodes marked `_XlaCompile=true` are clustered.
        cpu_jit: Also clusters the nodes on the CPU.
        min_size: Of a cluster, not counting Const and Identity.
        max_size: Of a cluster, counting all nodes.
        only_ops: If any are given, no other type of op is clustered.
        exclude_ops: Types of op to leave unclustered.
    """
    for name in (name for name in (*only_ops, *exclude_ops) if op_def(name) is None):
        raise error("bad-usage", f"TensorFlow has no op '{name}'")
    if min_size < 0 or (max_size is not None and max_size < 1):
        raise error("bad-usage", "the least size must not be negative, and the greatest positive")
    settings = ClusterSettings(
        auto_jit, cpu_jit, min_size, max_size or 0, {*only_ops}, {*exclude_ops}
    )
    return cluster_model(selection_of(model), settings, _device(device), inline)


def _device(text: str) -> DeviceName:
    device = DeviceName.parse(text if text.startswith("/") else f"/device:{text.upper()}")
    if device is None or device.type not in (CPU, GPU):
        hint = "give CPU, GPU, GPU:1 or a name such as /job:worker/device:GPU:0"
        raise error("bad-usage", f"'{text}' is not a CPU or a GPU", hint=hint)
    return device
