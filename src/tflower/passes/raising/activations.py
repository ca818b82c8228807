"""Activation functions."""

from __future__ import annotations

import math

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import EARLY, Outcome, Skip
from tflower.ir.types import Array
from tflower.ops.core import semantics
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.ops.stablehlo.patterns import RAISINGS, Pattern, match

_IS_POSITIVE = ("Greater", "x", 0)
_BELOW_ZERO = ("Expm1", ("SelectV2", _IS_POSITIVE, 0, "x"))
_SELU = ("SelectV2", _IS_POSITIVE, "x", ("Mul", _BELOW_ZERO, float(np.float32(1.6732632423543772))))
_SOFTPLUS = ("AddV2", ("Relu", "x"), ("Log1p", ("Exp", ("Neg", ("Abs", "x")))))
_FORMULAS: dict[str, tuple[Pattern, ...]] = {
    "Elu": ("SelectV2", _IS_POSITIVE, "x", _BELOW_ZERO),
    "Relu": ("Maximum", "x", 0),
    "Relu6": ("Minimum", ("Relu", "x"), 6),
    "Selu": ("Mul", _SELU, float(np.float32(1.0507009873554805))),
    "Sigmoid": ("RealDiv", 1, ("AddV2", ("Exp", ("Neg", "x")), 1)),
    "Softplus": ("SelectV2", ("NotEqual", "x", "x"), "x", _SOFTPLUS),
    "Square": ("Mul", "x", "x"),
}
_MOST_STEPS = 200


@RAISINGS.on(*{f"tf.{pattern[0]}" for pattern in _FORMULAS.values()}, priority=EARLY)
def by_formula(tf: TfBuilder, op: Op) -> Outcome:
    for name, pattern in _FORMULAS.items() if op.result.dtype.is_float else ():
        if (found := match(op.result, pattern)) and found["x"].shape == op.result.shape:
            return tf.call(name, found["x"])
    return Skip("")


@RAISINGS.on("tf.SelectV2", priority=EARLY)
def complementary_error_function(tf: TfBuilder, op: Op) -> Outcome:
    """An artifact has polynomials in place of erfc, and so of the exact GELU.

    Their coefficients may change with the version, so it is their values that are compared.
    """
    found = match(op.operands[0], ("Less", ("Abs", "x"), 1))
    if (
        not found
        or found["x"].type != op.result.type
        or op.result.dtype not in (types.f32, types.f64)
    ):
        return Skip("")
    far = np.geomspace(9, 1e30, 100)
    points = np.concatenate([np.linspace(-9, 9, 1801), far, -far]).astype(op.result.dtype.numpy)
    with np.errstate(all="ignore"):
        values = _evaluated(op.result, {found["x"]: points}, _MOST_STEPS)
    is_erfc = np.allclose(values, list(map(math.erfc, points.tolist())), rtol=1e-4, atol=1e-30)
    return tf.Erfc(found["x"]) if is_erfc else Skip("")


def _evaluated(value: Value, known: dict[Value, Array], depth: int) -> Array:
    """Raises Unknown unless it is an element-wise function of the known values alone."""
    if value not in known:
        if (number := value.filled_with()) is not None:
            return np.array(number, value.dtype.numpy)
        if not depth or value.op is None or value.op.name not in ELEMENT_WISE:
            raise Unknown("")
        operands = [_evaluated(x, known, depth - 1) for x in value.op.operands]
        kernel = semantics.kernel(value.op)
        if kernel is None or not value.op.operands[-1].dtype.is_float:
            raise Unknown("")
        [known[value]] = kernel(*operands)
    return known[value]
