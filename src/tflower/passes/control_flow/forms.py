"""What the two forms of each control-flow op have in common."""

from __future__ import annotations

from tflower.ir.attributes import Attributes
from tflower.ir.core import Op

CASE = "tf.CaseRegion"
GENERATOR, GENERATOR_REGION = "tf.GeneratorDataset", "tf.GeneratorDatasetRegion"
GENERATOR_PARTS = ("init", "next", "finalize")
BRANCH_NAME_ATTRS = ("_then_func_name", "_else_func_name")


def passes_on_other_values(loop: Op) -> bool:
    """After its verdict, a WhileRegion's condition may yield its own arguments, and only those."""
    return loop.body.terminator.operands[1:] not in ([], loop.body.arguments)


def placement_attrs(op: Op) -> Attributes:
    """The device and the underscored attributes, which pass to any op that stands in for this."""
    return {
        name: value
        for name, value in op.attrs.items()
        if (name == "device" or name.startswith("_")) and name not in BRANCH_NAME_ATTRS
    }


def common_attrs(op: Op) -> Attributes:
    """Those that the op keeps in its other form."""
    attrs = placement_attrs(op)
    if op.name in (GENERATOR, GENERATOR_REGION):
        return attrs | op.pick("metadata", "operandSegmentSizes", "output_shapes", "output_types")
    if op.name.startswith("tf.While"):
        attrs |= {"parallel_iterations": 10} | op.pick("parallel_iterations", "shape_invariant")
    return attrs | {"is_stateless": op.attrs.get("is_stateless", False)}
