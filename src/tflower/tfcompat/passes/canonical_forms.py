"""Shorter spellings that `-canonicalize` prefers. `convert` leaves that choice to each back end."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tflower.dialects.device_names import DeviceName
from tflower.dialects.kernel_facts import host_arguments
from tflower.dialects.op_defs import op_def
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet, Skip
from tflower.ir.types import TensorType, Type, f32, held_type, i32
from tflower.ops.core.builder import TfBuilder
from tflower.passes.resources.accesses import ASSIGN, READ

CANONICAL_FORMS: RuleSet[TfBuilder] = RuleSet()
NEUTRAL_OPERANDS: RuleSet[TfBuilder] = RuleSet()
"""The forms that also show a tfl op to be idle."""

_IDEMPOTENT = ("Abs", "Ceil", "Floor", "OnesLike", "Relu", "Relu6", "Rint", "Round", "Sign")
_COMPOSITIONS = {
    ("tf.Log", "tf.Softmax"): "tf.LogSoftmax",
    ("tf.LogicalNot", "tf.Equal"): "tf.NotEqual",
    ("tf.LogicalNot", "tf.NotEqual"): "tf.Equal",
    ("tf.Square", "tf.Sub"): "tf.SquaredDifference",
}
_NEUTRAL = {"tf.Div": 1, "tf.Maximum": -np.inf, "tf.Minimum": np.inf}


class _Successor(NamedTuple):
    """A later version of an op, and what it needs besides to give the same first results."""

    name: str
    attrs: Mapping[str, Any] = {}
    operands: tuple[int, ...] = ()
    results: tuple[Type, ...] = ()


_SUCCESSORS = {
    "tf.BatchMatMul": _Successor("tf.BatchMatMulV2"),
    "tf.BiasAddV1": _Successor("tf.BiasAdd", {"data_format": "NHWC"}),
    "tf.FusedBatchNorm": _Successor("tf.FusedBatchNormV3", results=(TensorType(None, f32),)),
    "tf.MatrixSetDiag": _Successor("tf.MatrixSetDiagV3", operands=(0,)),
    "tf.MatrixSetDiagV2": _Successor("tf.MatrixSetDiagV3", {"align": "LEFT_LEFT"}),
    "tf.NonMaxSuppressionV3": _Successor("tf.NonMaxSuppressionV4", results=(TensorType((), i32),)),
    "tf.Variable": _Successor("tf.VariableV2"),
    "tf.XlaConv": _Successor("tf.XlaConvV2"),
}


def _with_defaults(name: str, attrs: Mapping[str, Any]) -> dict[str, Any]:
    definition = op_def(name.removeprefix("tf."))
    assert definition is not None
    return {
        k: x for k, x in {**definition.defaults, **attrs}.items() if k not in definition.derived
    }


def _in_place_of(tf: TfBuilder, op: Op, name: str, *operands: Value, **attrs: object) -> Value:
    return tf.create(name, operands, [op.result.type], _with_defaults(name, attrs)).result


def _keeps_shape(op: Op, x: Value, other: Value) -> bool:
    return not other.rank or x.static_shape == op.result.shape


def _inner(value: Value, name: str) -> Op:
    if (op := value.producer(name)) is None:
        raise Unknown(f"it takes no {name}")
    return op


@CANONICAL_FORMS.on(*(f"tf.{name}" for name in _IDEMPOTENT))
def apply_once(tf: TfBuilder, op: Op) -> Outcome:
    return _inner(op.operands[0], op.name).result


@CANONICAL_FORMS.on("tf.Invert")
def cancel_inversions(tf: TfBuilder, op: Op) -> Outcome:
    return _inner(op.operands[0], op.name).operands[0]


@CANONICAL_FORMS.on(*dict(_COMPOSITIONS.keys()))
def compose(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if x.op is None or (name := _COMPOSITIONS.get((op.name, x.op.name))) is None:
        return NO_MATCH
    if op.name == "tf.Square" and not (x.dtype.is_float or x.dtype.name in ("i32", "i64")):
        return Skip("SquaredDifference conjugates, and has no kernel for small integers")
    return _in_place_of(tf, op, name, *x.op.operands, **x.op.pick("incompatible_shape_error"))


@CANONICAL_FORMS.on("tf.AddV2", commutative=True)
def add_of_negation(tf: TfBuilder, op: Op, x: Value, y: Value) -> Outcome:
    return _in_place_of(tf, op, "tf.Sub", x, *_inner(y, "tf.Neg").operands)


@CANONICAL_FORMS.on("tf.Sub")
def sub_of_negation(tf: TfBuilder, op: Op) -> Outcome:
    x, y = op.operands
    return _in_place_of(tf, op, "tf.AddV2", x, *_inner(y, "tf.Neg").operands)


@CANONICAL_FORMS.on("tf.BatchMatMulV2")
def product_of_matrices(tf: TfBuilder, op: Op) -> Outcome:
    if any(x.rank != 2 or x.dtype.is_complex for x in op.operands):
        return NO_MATCH
    a, b = (op.attrs.get(name, False) for name in ("adj_x", "adj_y"))
    return _in_place_of(tf, op, "tf.MatMul", *op.operands, transpose_a=a, transpose_b=b)


@CANONICAL_FORMS.on(*_SUCCESSORS)
def use_successor(tf: TfBuilder, op: Op) -> Outcome:
    name, attrs, operands, results = _SUCCESSORS[op.name]
    given, types = [*op.operands, *map(tf.const, operands)], [x.type for x in op.results]
    later = tf.create(name, given, [*types, *results], _with_defaults(name, {**op.attrs, **attrs}))
    return later.results[: len(types)]


@CANONICAL_FORMS.on("tf.VariableShape", "tf.TensorListElementShape")
def shape_from_handle(tf: TfBuilder, op: Op) -> Outcome:
    held = held_type(op.operands[0].type)
    if held is None or not held.is_static:
        return NO_MATCH
    return tf.const(np.array(held.shape, op.result.dtype.numpy))


@CANONICAL_FORMS.on(READ, ASSIGN)
def access_before_cast(tf: TfBuilder, op: Op) -> Outcome:
    """Inlining casts handles, and that hides a variable's device from the passes that follow."""
    cast = _inner(op.operands[0], "tf.Cast")
    if any(user.name not in (READ, ASSIGN) for user in cast.result.users):
        return NO_MATCH
    operands, types = [*cast.operands, *op.operands[1:]], [x.type for x in op.results]
    return tf.create(op.name, operands, types, dict(op.attrs)).results


def _filled(tf: TfBuilder, op: Op, value: int) -> Value:
    return tf.const(Constant.splat(value, op.result.tensor_type.with_shape(op.result.static_shape)))


@CANONICAL_FORMS.on("tf.Pow")
def power_of_zero(tf: TfBuilder, op: Op) -> Outcome:
    return _filled(tf, op, 1) if op.operands[1].filled_with() == 0 else NO_MATCH


@CANONICAL_FORMS.on("tf.LogicalAnd", commutative=True)
def and_with_false(tf: TfBuilder, op: Op, x: Value, y: Value) -> Outcome:
    is_false = y.filled_with() is False and y.shape == op.result.shape
    return _filled(tf, op, 0) if is_false else NO_MATCH


@NEUTRAL_OPERANDS.on(*_NEUTRAL)
@CANONICAL_FORMS.on(*_NEUTRAL)
def drop_neutral_operand(tf: TfBuilder, op: Op) -> Outcome:
    x, y = op.operands
    return x if y.filled_with() == _NEUTRAL[op.name] and _keeps_shape(op, x, y) else NO_MATCH


@CANONICAL_FORMS.on("tf.LeakyRelu")
def slope_of_one(tf: TfBuilder, op: Op) -> Outcome:
    return op.operands[0] if op.attrs.get("alpha") == 1 else NO_MATCH


@CANONICAL_FORMS.on("tf.AddN")
def sum_of_one_term(tf: TfBuilder, op: Op) -> Outcome:
    terms = [x for x in op.operands if x.filled_with() != 0]
    is_whole = len({x.type.erased for x in op.operands}) == 1
    return terms if len(terms) == 1 and is_whole else NO_MATCH


@CANONICAL_FORMS.on("tf.DivNoNan", "tf.MulNoNan")
def decide_zeros_now(tf: TfBuilder, op: Op) -> Outcome:
    x, y = op.operands
    if y.array().all():
        return _in_place_of(tf, op, op.name.removesuffix("NoNan"), x, y)
    return y if y.filled_with() == 0 and _keeps_shape(op, y, x) else NO_MATCH


@CANONICAL_FORMS.on("tf.Maximum", "tf.Relu")
def bound_as_activation(tf: TfBuilder, op: Op) -> Outcome:
    """`max(x, 0)` is Relu, and `relu(min(x, 6))` is Relu6, if the device has that kernel."""
    name, bound, bounding = "tf.Relu", 0, op
    if op.name == "tf.Relu":
        name, bound, bounding = "tf.Relu6", 6, _inner(op.operands[0], "tf.Minimum")
    x, y = bounding.operands
    if y.filled_with() != bound or not _keeps_shape(op, x, y):
        return NO_MATCH
    device = DeviceName.parse(op.attrs.get("device", "")) or DeviceName()
    kernel = host_arguments(name.removeprefix("tf."), {"T": x.dtype}, device.type or "CPU")
    return NO_MATCH if kernel is None else _in_place_of(tf, op, name, x)


@CANONICAL_FORMS.on("tf.Equal", "tf.NotEqual")
def shapes_that_must_fit(tf: TfBuilder, op: Op) -> Outcome:
    sizes = itertools.zip_longest(*(x.shape[::-1] for x in op.operands), fillvalue=1)
    fit = all(1 in (a, b) or (isinstance(a, int) and a == b) for a, b in sizes)
    if op.attrs.get("incompatible_shape_error", True) or not fit:
        return NO_MATCH
    return _in_place_of(tf, op, op.name, *op.operands, incompatible_shape_error=True)


@CANONICAL_FORMS.on("tf.ShapeN")
def known_shapes_apart(tf: TfBuilder, op: Op) -> Outcome:
    pairs = list(zip(op.operands, op.results, strict=True))
    others = [(x, y) for x, y in pairs if not x.is_static]
    if len(others) == len(pairs) > 1:
        return NO_MATCH
    name = op.name if len(others) > 1 else "tf.Shape"
    operands, types = [x for x, _ in others], [y.type for _, y in others]
    measured = iter(tf.create(name, operands, types).results if others else ())
    return [
        tf.const(np.array(x.shape, y.dtype.numpy)) if x.is_static else next(measured)
        for x, y in pairs
    ]
