"""Shorter spellings that `-canonicalize` prefers. `convert` leaves that choice to each back end."""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import op_def
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet, Skip
from tflower.ir.types import held_type
from tflower.ops.core.builder import TfBuilder
from tflower.passes.resources.accesses import ASSIGN, READ

CANONICAL_FORMS: RuleSet[TfBuilder] = RuleSet()

_IDEMPOTENT = ("Abs", "Ceil", "Floor", "OnesLike", "Relu", "Relu6", "Rint", "Round", "Sign")
_COMPOSITIONS = {
    ("tf.Log", "tf.Softmax"): "tf.LogSoftmax",
    ("tf.LogicalNot", "tf.Equal"): "tf.NotEqual",
    ("tf.LogicalNot", "tf.NotEqual"): "tf.Equal",
    ("tf.Square", "tf.Sub"): "tf.SquaredDifference",
}
_SUCCESSORS = {
    "tf.BatchMatMul": "tf.BatchMatMulV2",
    "tf.BiasAddV1": "tf.BiasAdd",
    "tf.Variable": "tf.VariableV2",
}


def _in_place_of(tf: TfBuilder, op: Op, name: str, *operands: Value, **attrs: object) -> Value:
    definition = op_def(name.removeprefix("tf."))
    assert definition is not None
    stated = {k: x for k, x in (definition.defaults | attrs).items() if k not in definition.derived}
    return tf.create(name, operands, [op.result.type], stated).result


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
    attrs = op.attrs | ({"data_format": "NHWC"} if op.name == "tf.BiasAddV1" else {})
    return _in_place_of(tf, op, _SUCCESSORS[op.name], *op.operands, **attrs)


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


@CANONICAL_FORMS.on("tf.Div")
def division_by_one(tf: TfBuilder, op: Op) -> Outcome:
    x, y = op.operands
    keeps_shape = y.filled_with() == 1 and (not y.rank or x.static_shape == op.result.shape)
    return x if keeps_shape else NO_MATCH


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
