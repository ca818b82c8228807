"""Float formulas in fewer ops, since in a small model the ops take more memory than the tensors.

Unlike the other forms in this package, these round differently. They are rules on tf ops.
"""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet, Skip
from tflower.ir.types import Array
from tflower.ops.core.builder import TfBuilder
from tflower.ops.math.affine import scaled_weights
from tflower.ops.math.matmul import flips

FORMULAS: RuleSet[TfBuilder] = RuleSet()

_PRODUCTS = ("tf.MatMul", "tf.BatchMatMulV2")
_LAYERS = (*_PRODUCTS, "tf.Conv2D", "tf.DepthwiseConv2dNative")
_SOFTPLUS_IS_LINEAR = 20.0
_MOST_DEVIATIONS = 4
"""A mean that is further from zero would cancel too many digits of the layer's sums."""


@FORMULAS.on("tf.Softplus")
def softplus_by_bounds(tf: TfBuilder, op: Op) -> Outcome:
    """It lies between x and exp(x), which are exact where log(1 + exp(x)) overflows or vanishes.

    A small result may be off by 3e-7, which is lost in a layer's sums.
    """
    [x] = op.operands
    if x.dtype is not types.f32 or any(user.name not in _LAYERS for user in op.result.users):
        return Skip("something other than a float layer reads it")
    power = tf.Exp(tf.Minimum(x, _SOFTPLUS_IS_LINEAR))
    # Just above 1, so that the logarithm errs upwards and the bound can take over.
    return tf.Maximum(tf.Minimum(tf.Log(tf.AddV2(power, 1 + 2.0**-23)), power), x)


@FORMULAS.on(*_PRODUCTS)
def standardize_in_layer(tf: TfBuilder, op: Op) -> Outcome:
    """Before: ((x - mean) / deviation) @ w
    After:  x @ (w / deviation) - (mean / deviation) @ w
    """
    scaled, weights = op.operands
    scaling = scaled.sole_producer("tf.RealDiv", "tf.Mul")
    shift = scaling and scaling.operands[0].sole_producer("tf.Sub", "tf.AddV2")
    if not scaling or not shift or any(flips(op)) or weights.rank != 2:
        return NO_MATCH
    x = shift.operands[0]
    if x.dtype is not types.f32 or x.shape != scaled.shape:
        return NO_MATCH
    factor, addend = (_per_feature(step.operands[1], x) for step in (scaling, shift))
    if factor is None or addend is None:
        return NO_MATCH
    with np.errstate(all="ignore"):
        factor = factor if scaling.name == "tf.Mul" else 1 / factor
        offset = factor * (addend if shift.name == "tf.AddV2" else -addend)
    if not (np.abs(offset) <= _MOST_DEVIATIONS).all():
        return Skip("a mean is too far from zero")
    [product] = tf.rebuild(op, x, scaled_weights(tf, weights, factor[:, None]))
    return tf.AddV2(product, offset @ weights.array())


def _per_feature(constant: Value, x: Value) -> Array | None:
    if constant.constant is None or set(constant.shape[:-1]) - {1}:
        return None
    return np.broadcast_to(constant.array().reshape(-1), [x.size_of(-1)])
