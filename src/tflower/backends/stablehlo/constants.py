"""Turns tf constants into StableHLO's, once nothing is left to fold."""

from __future__ import annotations

from tflower.analysis.nesting import values_defined_by
from tflower.backends.stablehlo.builder import HloBuilder
from tflower.dialects.stablehlo import CONSTANT
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions, update_type
from tflower.ir.types import ScalarType, TensorType

_MOST_SPELLED_OUT = 100


def lower_stablehlo_constants(module: Op) -> None:
    """Also gives TensorFlow's quantized tensors the integer types that store them."""
    for function in entry_functions(module):
        for op in function.walk():
            for value in values_defined_by(op):
                if isinstance(value.type, TensorType) and value.dtype.name.startswith("!"):
                    value.type = TensorType(value.shape, ScalarType.of(value.dtype.numpy))
            if op.info.constant and (constant := op.result.constant) is not None:
                _lower_constant(op, constant)
        update_type(function)


def _lower_constant(op: Op, constant: Constant) -> None:
    """Versions of MLIR differ on the hex form of booleans, so many are stored as bytes."""
    tf, type = HloBuilder.preceding(op), op.result.tensor_type
    if type.dtype is types.i1 and constant.size > _MOST_SPELLED_OUT:
        constant = Constant.of(constant.array().view("int8"))
    elif constant.type is not type:
        constant = Constant(type, constant.array)
    stored = tf.create(CONSTANT, (), [constant.type], {"value": constant}).result
    op.replace_with([tf.converted(stored, type.dtype)])
