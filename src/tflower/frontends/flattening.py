"""A model with one op for each of the user's nodes: calls are inlined, but nothing is rewritten."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tflower.dialects import tfl
from tflower.frontends.selection import Selection
from tflower.ir.core import Op, Value
from tflower.ir.locations import nodes
from tflower.ir.pass_manager import PassManager
from tflower.ops.control.control_flow import all_inputs
from tflower.passes import pipeline
from tflower.passes.simplify import simplify

SHAPE_OPS = {"tf.Rank", "tf.Shape", "tf.ShapeN", "tf.Size", "tfl.rank", "tfl.shape"}
_SOURCES = (tfl.TENSOR, tfl.NO_VALUE)


def flattened(model: Selection, signatures: Sequence[str] = ()) -> Op:
    module = model.import_module(signatures)
    PassManager().run(module, pipeline.PASSES[: pipeline.PASSES.index(simplify)])
    return module


def fixed_ops(function: Op, also: Collection[str] = ()) -> set[Op]:
    """Constants, the ops named in `also`, and all that is computed from those alone."""
    fixed: set[Op] = set()
    for op in function.body:
        inputs = all_inputs(op)
        is_derived = op.info.pure and inputs and all(x.op in fixed for x in inputs)
        if is_derived or op.info.constant or op.name in also or op.name in _SOURCES:
            fixed.add(op)
    return fixed


def tensor_name(value: Value) -> str:
    """As a .tflite file or a GraphDef would have it."""
    assert value.op is not None
    if name := tfl.record_of(value).get("name"):
        return str(name)
    name = next((node.name for node in nodes(value.op.location) if node.name), "")
    return f"{name}:{value.index}" if name and value.index else name
