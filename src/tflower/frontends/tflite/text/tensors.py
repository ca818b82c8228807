"""Constants, variable tensors, recorded ranges and the types inside variants."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflower.backends.tflite.builtins import STORED_TYPES, quantization_of
from tflower.backends.tflite.options import ELEMENT_TYPES
from tflower.dialects import tfl
from tflower.dialects.tf_types import DATA_TYPES
from tflower.formats import protos
from tflower.formats.flatbuffer import enum_names, enum_value
from tflower.frontends.tensorflow.values import opaque_tensor
from tflower.frontends.tflite.raising.recurrent import STATES
from tflower.frontends.tflite.text import sparsity
from tflower.frontends.tflite.text.records import amend, rest_of, set_rest
from tflower.ir import types
from tflower.ir.attributes import UNIT, Attributes, OpaqueAttr
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Op, Value, erase_dead
from tflower.ir.dims import from_sizes
from tflower.ir.op_errors import op_error
from tflower.ir.rewrite import Builder, replace_op
from tflower.ir.types import HandleType, ScalarType, TensorType

_QUANTIZED, _STATS = "tfl.pseudo_qconst", "quantfork.stats"
_SPARSE, _SPARSE_QUANTIZED = "tfl.pseudo_sparse_const", "tfl.pseudo_sparse_qconst"
_LAYERS = (
    "tfl.batch_matmul", "tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.fully_connected",
    "tfl.transpose_conv",
)  # fmt: skip


def spell_constant(op: Op) -> None:
    """Of a constant, or of a tensor that no op makes."""
    x, record = op.result, tfl.record_of(op.result)
    attrs, names = dict(op.attrs), (tfl.CONST, _QUANTIZED)
    if op.name == tfl.TENSOR:
        if not x.is_static or x.dtype.numpy.hasobject:
            return
        attrs["value"] = Constant.splat(0, x.tensor_type)
        if tfl.is_state(x) and "data" not in record:
            attrs[tfl.IS_VARIABLE] = UNIT
        elif layout := sparsity.spelled(x):
            attrs |= layout | {tfl.TENSORS: ({k: record[k] for k in record if k != "data"},)}
            names = (_SPARSE, _SPARSE_QUANTIZED)
        else:
            return
    if is_quantized := quantization_of(x) is not None:
        x.type = attrs["qtype"] = _narrowed(x, attrs.get(sparsity.DATA, attrs["value"]))
        for key in attrs.keys() & {"value", sparsity.DATA}:
            attrs[key] = _stored_as(attrs[key], _signless(x.dtype))
    elif x.dtype.is_complex and 0 < attrs["value"].size <= SMALL:
        attrs["value"] = _as_proto(attrs["value"])
    replace_op(op, names[is_quantized], (), attrs)


def _narrowed(x: Value, elements: Constant) -> TensorType:
    """A file does not say that weights leave out the lowest code, so their values decide."""
    scheme, type = quantization_of(x), x.tensor_type
    assert scheme is not None
    are_weights = all(op.info.terminator or (op.name in _LAYERS and i == 1) for op, i in x.uses)
    if scheme.bits != 8 or not are_weights or not elements.size:
        return type
    limits = np.iinfo(x.dtype.numpy)
    narrow = replace(scheme, narrowed=(limits.min + 1, limits.max))
    return TensorType(type.shape, narrow) if elements.array().min() > limits.min else type


def _signless(dtype: ScalarType) -> ScalarType:
    return ScalarType(dtype.name.removeprefix("u"))


def _stored_as(constant: Constant, element: types.Type) -> Constant:
    """The same bits, whether they are taken as signed or not."""
    dtype = TensorType((), element).dtype.numpy
    return Constant.of(constant.array().view(dtype), element)


def _as_proto(constant: Constant) -> OpaqueAttr:
    number = next(n for n, dtype in DATA_TYPES.items() if dtype is constant.type.dtype)
    shape = {"dim": [{"size": size} for size in constant.shape]}
    content = constant.array().tobytes()
    return opaque_tensor(
        protos.new("TensorProto", dtype=number, tensor_shape=shape, tensor_content=content)
    )


def read_constant(op: Op) -> Op:
    """Returns the op, or the one that has replaced it."""
    if op.name in (_SPARSE, _SPARSE_QUANTIZED) and len(op.results) == 1:
        new = replace_op(op, tfl.TENSOR, (), op.pick(tfl.TENSORS))
        try:
            sparsity.read(new.result, op.attrs)
        except ValueError as fault:
            raise op_error(op, str(fault)) from None
        return new
    if tfl.IS_VARIABLE in op.attrs and len(op.results) == 1 and (first := op.result.constant):
        op = replace_op(op, tfl.TENSOR, (), op.pick(tfl.TENSORS))
        data: Attributes = {} if _is_zero(first) else {"data": first}
        amend(op.result, is_variable=UNIT, **data)
    elif op.name == _QUANTIZED and len(op.results) == 1 and (stored := op.result.constant):
        x = op.result
        if not x.is_static or (x.shape, _signless(x.dtype)) != (
            stored.shape,
            _signless(stored.type.dtype),
        ):
            raise op_error(op, f"has a value of {stored.type}, which cannot be a {x.type}")
        value = _stored_as(stored, x.tensor_type.element)
        op = replace_op(op, tfl.CONST, (), op.attrs | {"value": value})
    return op


def _is_zero(constant: Constant) -> bool:
    return not constant.size or bool(constant.single_value() == 0)


def give_own_states(op: Op) -> None:
    """TensorFlow may print a state as a constant of zeros, and merge it with others."""
    for index, state in enumerate(op.operands):
        is_state = index in STATES.get(op.name, ()) and state.filled_with() == 0
        if is_state and "is_variable" not in tfl.record_of(state):
            attrs = {tfl.TENSORS: ({"name": f"state_{index}", "is_variable": UNIT},)}
            new = Builder.preceding(op).create(tfl.TENSOR, (), [state.type], attrs)
            op.set_operand(index, new.result)
            erase_dead([state.op] if state.op else [])


def spell_range(x: Value) -> None:
    scheme = rest_of(x).quantization
    if scheme is None or not x.dtype.is_float or not x.uses or x.producer(tfl.CONST, tfl.TENSOR):
        return
    if all(end is not None and len(end) == 1 for end in (scheme.min, scheme.max)):
        block = x.parent_block
        assert block is not None
        attrs = {"layerStats": Constant.of([*scheme.min, *scheme.max], types.f32)}
        stats = block.insert(Op(_STATS, [x], [x.type], attrs), x.op.next if x.op else block.first)
        x.replace_uses(stats.result, lambda user: user is not stats)


def read_range(op: Op) -> None:
    if op.name != _STATS:
        return
    ends = op.attrs.get("layerStats")
    is_plain = len(op.operands) == len(op.results) == 1 and "axisStats" not in op.attrs
    if not (is_plain and isinstance(ends, Constant) and ends.size == 2):
        raise op_error(op, "needs one operand, two layerStats and no axisStats")
    rest = rest_of(op.operands[0])
    scheme = rest.quantization = rest.quantization or schema.QuantizationParametersT()
    scheme.min, scheme.max = ends.array().astype(np.float32).reshape(2, 1)
    set_rest(op.operands[0], rest)
    op.replace_with(list(op.operands))


def spell_variant(x: Value) -> None:
    subtypes = []
    for held in rest_of(x).variantTensors or ():
        sizes = [] if held.shape is None else held.shape.tolist()
        if (element := ELEMENT_TYPES.get(enum_names("TensorType").get(held.type, ""))) is None:
            return
        subtypes.append(TensorType(from_sizes(sizes) if sizes or held.hasRank else None, element))
    if subtypes and x.dtype is types.variant:
        x.type = TensorType(x.tensor_type.shape, HandleType(types.variant, tuple(subtypes)))


def read_variant(x: Value) -> None:
    element = x.type.element if isinstance(x.type, TensorType) else None
    if not isinstance(element, HandleType) or element.kind is not types.variant:
        return
    rest = rest_of(x)
    rest.variantTensors = [
        schema.VariantSubTypeT(
            shape=[size if isinstance(size, int) else -1 for size in held.shape or ()],
            type=enum_value("TensorType", STORED_TYPES[held.dtype]),
            hasRank=held.shape is not None,
        )
        for held in element.subtypes
        if held.dtype in STORED_TYPES
    ]
    set_rest(x, rest)
