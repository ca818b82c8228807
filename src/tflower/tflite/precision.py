"""Computes half and double precision models in float32, the one float type of LiteRT's kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir import types
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.symbols import entry_functions, update_type
from tflower.ir.types import Array, FunctionType, HandleType, ScalarType, TensorType

_SINGLE = {
    types.f16: types.f32,
    types.bf16: types.f32,
    types.f64: types.f32,
    types.complex128: types.complex64,
}
_DOUBLES = (types.f64, types.complex128)
# Their meaning depends on how a number is stored.
_KEEP_THEIR_TYPES = {
    "tf.AsString", "tf.Bitcast", "tf.DecodePaddedRaw", "tf.DecodeRaw", "tf.NextAfter",
    "tf.ParseTensor", "tf.SerializeTensor", "tf.StatelessRandomNormal",
    "tf.StatelessRandomNormalV2", "tf.StatelessRandomUniform", "tf.StatelessRandomUniformV2",
    "tf.StatelessTruncatedNormal", "tf.StatelessTruncatedNormalV2",
}  # fmt: skip


def compute_in_float32(module: Op) -> list[Diagnostic]:
    """Signatures keep the types of their inputs and outputs, by casts at their edges."""
    ops, functions = module.walk(), entry_functions(module)
    values = [value for op in ops for value in _values_defined_by(op)]
    if all(_in_single(value.type) == value.type for value in values):
        return []
    double = next((op for op in ops if _computes_in_double(op)), None)
    keepers = [op for op in ops if op.name in _KEEP_THEIR_TYPES]
    kept = {value for op in keepers for value in op.results}
    kept.update(value for function in functions for value in named_inputs(function).values())
    readers = keepers + [function.body.terminator for function in functions]
    wanted = {op: list(op.operands) for op in readers}
    dtypes = {value: _dtype(value) for operands in wanted.values() for value in operands}

    for value in values:
        if value not in kept:
            value.type = _in_single(value.type)
        elif _dtype(value) in _SINGLE:
            _cast_for_users(value)
    for op in ops:
        if op.name not in _KEEP_THEIR_TYPES:
            op.attrs = _in_single(op.attrs)
    for op, operands in wanted.items():
        for index, value in enumerate(operands):
            if (dtype := dtypes[value]) is not None and dtype in _SINGLE:
                assert op.block is not None
                op.set_operand(index, value if value in kept else _cast(value, dtype, op.block, op))
    for function in functions:
        update_type(function)
    return [] if double is None else [_narrowing_note(double)]


def _values_defined_by(op: Op) -> list[Value]:
    blocks = (block for region in op.regions for block in region.blocks)
    return [*op.results, *(argument for block in blocks for argument in block.arguments)]


def _dtype(value: Value) -> ScalarType | None:
    return value.dtype if isinstance(value.type, TensorType) else None


def _computes_in_double(op: Op) -> bool:
    return not op.info.constant and any(_dtype(x) in _DOUBLES for x in (*op.operands, *op.results))


def _narrowing_note(op: Op) -> Diagnostic:
    message = "the model computes in float64; the converted model does so in float32"
    return Diagnostic(
        "precision-narrowed", message, severity="note", op=op.name, _location=op.location
    )


def _cast(x: Value, dtype: ScalarType, block: Block, before: Op | None) -> Value:
    owner = x.op or before
    assert owner is not None
    type = TensorType(x.tensor_type.shape, dtype)
    cast = Op("tf.Cast", [x], [type], {"Truncate": False}, location=owner.location)
    return block.insert(cast, before).result


def _cast_for_users(x: Value) -> None:
    block = x.parent_block
    assert block is not None
    single = _cast(x, _SINGLE[x.dtype], block, x.op.next if x.op else block.first)
    x.replace_uses(single, lambda user: user is not single.op)


def _in_single(item: Any) -> Any:
    """A type or an attribute, with every float type in it replaced."""
    match item:
        case ScalarType():
            return _SINGLE.get(item, item)
        case TensorType():
            return TensorType(item.shape, _in_single(item.element))
        case HandleType():
            return HandleType(item.kind, _in_single(item.subtypes))
        case FunctionType():
            return FunctionType(_in_single(item.inputs), _in_single(item.results))
        case Constant() if item.type.dtype in _SINGLE:
            return _single_constant(item)
        case tuple():
            return tuple(map(_in_single, item))
        case dict():
            return {name: _in_single(value) for name, value in item.items()}
    return item


def _single_constant(constant: Constant) -> Constant:
    type: TensorType = _in_single(constant.type)

    def convert(array: Array) -> Array:
        if array.dtype == np.float64:
            # The largest float64 is a common mask value, and must not become infinite.
            limit = np.finfo(np.float32).max
            array = np.where(np.isinf(array), array, np.clip(array, -limit, limit))
        with np.errstate(all="ignore"):
            return array.astype(type.dtype.numpy)

    if constant.size <= SMALL:
        return Constant.of(convert(constant.array()))
    if (element := constant.single_value()) is not None:
        return Constant.splat(convert(element), type)
    return Constant(
        type, lambda: convert(constant.array()), (type, constant.key), constant.steps + 1
    )
