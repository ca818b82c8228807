"""The steps that an import's options ask for once the graphs are in a module."""

from __future__ import annotations

import numpy as np

from tflower.dialects.tf import CONST
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.tfcompat.passes.shapes.inference import infer_shapes
from tflower.tfcompat.translate.importer.legacy_control_flow import upgrade_control_flow
from tflower.tfcompat.translate.importer.options import GraphOptions

_MOST_KEPT_ELEMENTS = 100


def finish(module: Op, options: GraphOptions) -> Op:
    if options.upgrade_legacy:
        upgrade_control_flow(module)
    notes = infer_shapes(module) if options.infer_shapes else []
    if failures := [note for note in notes if note.severity == "error"]:
        raise Error(*failures)
    return module


def splat_weights(module: Op) -> None:
    """Fills each large float constant with one number, so that the text is short."""
    numbers = np.random.default_rng(0)
    for op in (op for op in module.walk() if op.name == CONST):
        value = op.result.constant
        if value is None or value.size <= _MOST_KEPT_ELEMENTS or not value.type.dtype.is_float:
            continue
        if value.single_value() is None:
            op.attrs["value"] = Constant.splat(numbers.random(), value.type)
