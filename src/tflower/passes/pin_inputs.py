"""Applies the user's choice of input shapes and fixed inputs to imported signatures."""

from __future__ import annotations

from tflower.dialects.tf_executor import FETCH
from tflower.dialects.tf_saved_model import INDEX_PATH, named_inputs, named_outputs, set_outputs
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.dims import ANY
from tflower.ir.locations import NameLoc
from tflower.ir.symbols import argument_attrs, remove_arguments, update_type
from tflower.ir.types import TensorType
from tflower.ops.core.builder import TfBuilder


def name_explicitly(function: Op) -> None:
    """So that names which depend on position survive the removal of other inputs and outputs."""
    names = {value.index: name for name, value in named_inputs(function).items()}
    function.attrs["arg_attrs"] = tuple(
        attrs | {INDEX_PATH: (names[index],)} if index in names else attrs
        for index, attrs in enumerate(argument_attrs(function))
    )
    set_outputs(function, named_outputs(function))


def pin_type(function: Op, argument: Value, type: TensorType) -> None:
    argument.type = type
    for user, index in argument.uses:
        if user.name == FETCH and user.parent is not None:
            user.parent.results[index].type = type.erased
    update_type(function)


def forget_recorded_sizes(module: Op) -> None:
    """Those of a custom op's results went with the shapes that the inputs had."""
    for op in (op for op in module.walk() if not op.info.is_registered):
        for x in (x for x in op.results if x.has_rank):
            x.type = x.tensor_type.with_shape((ANY,) * x.rank)


def pin_value(function: Op, argument: Value, name: str, value: Constant) -> None:
    pin_type(function, argument, value.type)
    argument.replace_uses(TfBuilder(function.body, function.body.first, NameLoc(name)).const(value))
    remove_arguments(function, [argument])
