"""Changes the float types throughout a module."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from tflower.analysis.nesting import values_defined_by
from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir import types
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Block, Op, Value
from tflower.ir.symbols import entry_functions, update_type
from tflower.ir.types import Array, FunctionType, HandleType, ScalarType, TensorType

SINGLES = {types.f64: types.f32, types.complex128: types.complex64}
# Their meaning depends on how a number is stored.
KEEP_THEIR_TYPES = {
    "tf.AsString", "tf.Bitcast", "tf.DecodePaddedRaw", "tf.DecodeRaw", "tf.NextAfter",
    "tf.ParseTensor", "tf.SerializeTensor", "tf.StatelessRandomNormal",
    "tf.StatelessRandomNormalV2", "tf.StatelessRandomUniform", "tf.StatelessRandomUniformV2",
    "tf.StatelessTruncatedNormal", "tf.StatelessTruncatedNormalV2",
}  # fmt: skip


def retype(
    module: Op,
    new_types: Mapping[ScalarType, ScalarType],
    keeping: Collection[str],
    by_bits: bool = False,
) -> None:
    """Signatures, custom ops and the ops named in `keeping` keep their types, by casts."""
    ops, functions = module.walk(), entry_functions(module)
    values = [value for op in ops for value in values_defined_by(op)]
    custom = {op.name for op in ops if op.name.startswith("tf.") and not op.info.is_registered}
    keeping = {*keeping, *custom}
    keepers = [op for op in ops if op.name in keeping]
    kept = {value for op in keepers for value in op.results}
    kept.update(value for function in functions for value in named_inputs(function).values())
    readers = keepers + [function.body.terminator for function in functions]
    wanted = {op: list(op.operands) for op in readers}
    dtypes = {value: dtype_of(value) for operands in wanted.values() for value in operands}

    def cast(x: Value, dtype: ScalarType, block: Block, before: Op | None) -> Value:
        owner = x.op or before
        assert owner is not None
        name, attrs = ("tf.Bitcast", {}) if by_bits else ("tf.Cast", {"Truncate": False})
        type = TensorType(x.tensor_type.shape, dtype)
        return block.insert(Op(name, [x], [type], attrs, location=owner.location), before).result

    for value in values:
        if value not in kept:
            if by_bits and dtype_of(value) in new_types:
                value.origin = None
            value.type = retyped(value.type, new_types)
        elif dtype_of(value) in new_types and (block := value.parent_block):
            users, after = list(value.uses), value.op.next if value.op else block.first
            new = cast(value, new_types[value.dtype], block, after)
            for user, index in users:
                user.set_operand(index, new)
    for op in ops:
        if op.name not in keeping:
            op.attrs = retyped(op.attrs, new_types)
    for op, operands in wanted.items():
        for index, value in enumerate(operands):
            if (dtype := dtypes[value]) is not None and dtype in new_types:
                assert op.block is not None
                op.set_operand(index, value if value in kept else cast(value, dtype, op.block, op))
    for function in functions:
        update_type(function)


def dtype_of(value: Value) -> ScalarType | None:
    return value.dtype if isinstance(value.type, TensorType) else None


def retyped(item: Any, new: Mapping[ScalarType, ScalarType]) -> Any:
    """A type or an attribute, with the types in it replaced."""
    match item:
        case ScalarType():
            return new.get(item, item)
        case TensorType():
            return TensorType(item.shape, retyped(item.element, new))
        case HandleType():
            return HandleType(item.kind, retyped(item.subtypes, new))
        case FunctionType():
            return FunctionType(retyped(item.inputs, new), retyped(item.results, new))
        case Constant() if item.type.dtype in new:
            return _retyped_constant(item, retyped(item.type, new))
        case tuple():
            return tuple(retyped(part, new) for part in item)
        case dict():
            return {name: retyped(value, new) for name, value in item.items()}
    return item


def _retyped_constant(constant: Constant, type: TensorType) -> Constant:
    def convert(array: Array) -> Array:
        if type.dtype.is_integer:
            return array.view(type.dtype.numpy)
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
