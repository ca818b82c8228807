"""Refuses to write the ops that stand in for placeholder functions, which TensorFlow lacks."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, problem
from tflower.ir.locations import nodes
from tflower.ops.core.semantics import STANDS_FOR, refusal
from tflower.ops.media.detection import DETECTION, DETECTION_CODE


def refuse_lite_ops(module: Op) -> None:
    """A graph that had the node itself keeps it, and loses nothing."""
    faults = []
    for op in module.walk():
        if STANDS_FOR in op.attrs:
            faults.append(refusal(op, op.location))
        elif op.name == DETECTION and all(x.op_type != DETECTION_CODE for x in nodes(op.location)):
            message = f"only LiteRT has a kernel for {DETECTION_CODE}, so TensorFlow cannot run it"
            hint = "convert it to TFLite, or export the detector for serving"
            faults.append(problem("unsupported-op", message, op.location, hint=hint, op=op.name))
    if faults:
        raise Error(*faults)
