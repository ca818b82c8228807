"""Lowers the tf ops that compute on sizes to scalar arithmetic, which XLA's refinement can fold."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tflower.backends.stablehlo.builder import PACK, HloBuilder
from tflower.backends.stablehlo.extents import Scalar, below, choose, differ, least, most
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet
from tflower.ir.types import TensorType
from tflower.ops.core.registry import EVALUATIONS, PARTIAL_EVALUATIONS, bind

SIZE_RULES: RuleSet[HloBuilder] = RuleSet()
PACK_EXPANSION: RuleSet[HloBuilder] = RuleSet()

_LONGEST_SIZES = 32

# A boolean is 0 or 1.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "tf.Abs": lambda a: most(a, -a),
    "tf.Cast": lambda a: a,
    "tf.Div": lambda a, b: most(a, -a) // most(b, -b) * (1 - 2 * below(a * b, 0)),
    "tf.Equal": lambda a, b: 1 - differ(a, b),
    "tf.Greater": lambda a, b: below(b, a),
    "tf.GreaterEqual": lambda a, b: 1 - below(a, b),
    "tf.Less": below,
    "tf.LessEqual": lambda a, b: 1 - below(b, a),
    "tf.LogicalAnd": least,
    "tf.LogicalNot": lambda a: 1 - a,
    "tf.LogicalOr": most,
    "tf.Maximum": most,
    "tf.Minimum": least,
    "tf.NotEqual": differ,
    "tf.SelectV2": choose,
    "tf.Square": lambda a: a * a,
}
_REDUCTIONS = {"tf.All": least, "tf.Any": most, "tf.Max": most, "tf.Min": least}
_SYMBOLIC = [
    name
    for name, rule in PARTIAL_EVALUATIONS.items()
    if EVALUATIONS.get(name) is rule and name != "tf.BroadcastArgs"  # It compares symbols.
]


def is_small(x: Value) -> bool:
    """Small enough to be a list of sizes."""
    return x.is_static and math.prod(x.static_shape) <= _LONGEST_SIZES


def _is_size_like(x: Value) -> bool:
    return is_small(x) and x.dtype in (types.i1, types.i32, types.i64)


def _computation(op: Op) -> Any:
    if op.name == "tf.Cast" and op.result.dtype is types.i1:
        return np.frompyfunc(lambda a: differ(a, 0), 1, 1)
    if op.name in _ELEMENTWISE:
        return np.frompyfunc(_ELEMENTWISE[op.name], len(op.operands), 1)
    if op.name in _REDUCTIONS:
        combine: Any = np.frompyfunc(_REDUCTIONS[op.name], 2, 1)
        return lambda x, axis: combine.reduce(x, axis.item())
    return bind(EVALUATIONS[op.name], op)


@SIZE_RULES.on(*dict.fromkeys([*_ELEMENTWISE, *_REDUCTIONS, *_SYMBOLIC]))
def compute_by_scalars(tf: HloBuilder, op: Op) -> Outcome:
    """The op's own evaluation runs on arrays of extents."""
    if not all(x.constant or x.producer(PACK) for x in op.operands):
        return NO_MATCH
    if not all(map(_is_size_like, (*op.operands, *op.results))):
        return NO_MATCH
    operands = [
        np.array(tf.entries(x), np.int64 if x.constant else object).reshape(x.static_shape)
        for x in op.operands
    ]
    try:
        outcome = _computation(op)(*operands)
    except (TypeError, ValueError, IndexError, ArithmeticError):
        return NO_MATCH  # It needs to know one of the numbers, such as an index.
    packs = []
    arrays = outcome if isinstance(outcome, list) else [outcome]
    for result, found in zip(op.results, arrays, strict=True):
        extents = [x if isinstance(x, Scalar) else int(x) for x in np.asarray(found, object).flat]
        packs.append(tf.packed(extents, result.tensor_type))
    return packs


@PACK_EXPANSION.on(PACK)
def expand_pack(tf: HloBuilder, op: Op) -> Outcome:
    parts = [
        tf.const(x.ints(), x.dtype) if x.constant else tf.reshaped(x, [1]) for x in op.operands
    ]
    if not op.result.rank:
        whole = op.operands[0]
    elif len(parts) == 1:
        whole = parts[0]
    else:
        whole = tf.hlo("concatenate", *parts, like=TensorType([len(parts)], types.i64), dimension=0)
    return tf.converted(tf.reshaped(whole, op.result.static_shape), op.result.dtype)
