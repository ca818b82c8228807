"""Replaces the builtins that mishandle infinity, NaN or huge numbers, where that would show.

Without XNNPACK, arithmetic, layers and pools give the largest finite number for infinity.
With it, EXP and pools lose NaN, LOGISTIC gives NaN beyond 4e26, and LOG and SQRT go wrong near
1e38. On some CPUs its LOG also loses NaN and infinity. Maxima and minima lose NaN either way.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from tflower.backends.tflite.builder import LOWERINGS, NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.extremes import kinds
from tflower.backends.tflite.extremes.flow import Extremes
from tflower.backends.tflite.extremes.ranges import INFINITE, Flags, May
from tflower.backends.tflite.fallbacks import FALLBACKS
from tflower.dialects.tfl import ACTIVATION
from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ops.core.registry import DECOMPOSITIONS, SIMPLIFICATIONS

_LARGEST = float(np.finfo(np.float32).max)
_FLAT_SIGMOID = 128.0
"""Beyond this the sigmoid is 0 or 1. It is a power of two, so scaling by it is exact."""
_LARGEST_SAFE = 2.0**125

Form: TypeAlias = Callable[[TflBuilder, Op], Value]
ONLY_TESTED = "tflower.only_tested_extremes"
"""Marks a function in which an infinity that nothing tests for may come out finite."""


def keep_extremes(module: Op) -> None:
    _replace(module, Extremes(module))


def keep_tested_extremes(module: Op) -> None:
    """For integers and small runtimes, where a guard that no test needs could cost the model."""
    _replace(module, Extremes(module, tests_only=True))
    for function in entry_functions(module):
        function.attrs[ONLY_TESTED] = True


def _replace(module: Op, extremes: Extremes) -> None:
    forms = {op: form for op in module.walk() if (form := _form_for(op, extremes))}
    if not forms:
        return
    exact: RuleSet[TflBuilder] = RuleSet()

    @exact.on(*{op.name for op in forms})
    def use_exact_form(tf: TflBuilder, op: Op) -> Outcome:
        return forms.pop(op)(tf, op) if op in forms else NO_MATCH

    rules: RuleSet[TflBuilder] = RuleSet(
        exact, SIMPLIFICATIONS, LOWERINGS, DECOMPOSITIONS, FALLBACKS
    )
    for function in entry_functions(module):
        Rewriter(rules, TflBuilder).run(function.body)


def _form_for(op: Op, extremes: Extremes) -> Form | None:
    if not op.operands or len(op.results) != 1 or not kinds.is_float(op.results[0]):
        return None
    name, result = kinds.name_of(op), op.result

    def may(flags: Flags, x: Value = op.operands[0]) -> bool:
        return bool(extremes.range(x).may & flags)

    if name in kinds.SATURATED and result in extremes.showing_infinity and may(INFINITE, result):
        # Small runtimes lack REDUCE_PROD, so there it is kept for the masks that need it.
        is_product = name == "mul" and (not extremes.tests_only or may(May.HUGE, result))
        if is_product or name in ("add", "sub"):
            return _as_reduction
        form = _keep_nan_in_reduction if name in kinds.POOLS and may(May.NAN) else _copy
        return partial(_restore_infinity, form, extremes.range(result).may)
    if name in ("add", "sub") and op.operands[1].producer("tfl.scatter_nd") and may(May.FED):
        # An update must leave the other elements as they are.
        return _as_reduction if result in extremes.showing_infinity else None
    if name == "logistic" and may(May.HUGE | May.RAW):
        return _sigmoid_of_clipped
    if name in ("sqrt", "rsqrt") and may(May.HUGE):
        return _root_as_power
    if result not in extremes.showing_nan:
        return None
    if name == "log" and may(May.HUGE | May.FED):
        return _log_of_huge
    if name == "log" and may(May.NAN | May.PLUS_INFINITY | May.RAW):
        return _log_of_not_finite
    if name == "exp" and may(May.NAN | May.RAW):
        return _exp_of_nan
    if name in ("maximum", "minimum") and may(May.NAN):
        return _keep_first_nan
    if (name in kinds.POOLS or name in ("reduce_max", "reduce_min")) and may(May.NAN):
        return _keep_nan_in_reduction
    return None


def _copy(tf: TflBuilder, op: Op) -> Value:
    return tf.revised(op, {}, op.result)


def _restore_infinity(form: Form, may: Flags, tf: TflBuilder, op: Op) -> Value:
    y = form(tf, op)
    for flag, sign in ((May.PLUS_INFINITY, 1), (May.MINUS_INFINITY, -1)):
        if may & flag:
            y = tf.SelectV2(tf.Equal(y, sign * _LARGEST), sign * math.inf, y)
    return y


def _broadcast(tf: TflBuilder, op: Op, a: Value, b: Value) -> list[Value]:
    """As builtins at once, since folding would store a small mask at its full size."""
    if a.shape == b.shape:
        return [a, b]
    whole = [x for x in (a, b) if x.shape == op.result.shape]
    shape = tf.Shape(whole[0]) if whole else tf.BroadcastArgs(tf.Shape(a), tf.Shape(b))
    return [x if x in whole else tf.tfl("broadcast_to", x, shape, like=op.result) for x in (a, b)]


def _as_reduction(tf: TflBuilder, op: Op) -> Value:
    """SUM and REDUCE_PROD do not saturate, though ADD_N does.

    A saturated result could not be told from a mask of the lowest finite number.
    """
    a, b = op.operands
    pair = tf.Pack(_broadcast(tf, op, a, tf.Neg(b) if op.name == "tfl.sub" else b))
    y = tf.Prod(pair, 0) if op.name == "tfl.mul" else tf.Sum(pair, 0)
    activation = op.attrs[ACTIVATION]
    return y if activation == "NONE" else tf.tfl(activation.lower(), y, like=y)


def _sigmoid_of_clipped(tf: TflBuilder, op: Op) -> Value:
    """MAXIMUM and MINIMUM would lose NaN."""
    [x] = op.operands
    unit = tf.tfl("mul", x, tf.const(1 / _FLAT_SIGMOID), like=x, **{ACTIVATION: "RELU_N1_TO_1"})
    clipped = tf.tfl("mul", unit, tf.const(_FLAT_SIGMOID), like=x, **NO_ACTIVATION)
    return tf.revised(op, {0: clipped}, op.result)


def _root_as_power(tf: TflBuilder, op: Op) -> Value:
    return tf.Pow(op.operands[0], 0.5 if op.name == "tfl.sqrt" else -0.5)


def _log_of_not_finite(tf: TflBuilder, op: Op) -> Value:
    [x] = op.operands
    return tf.SelectV2(tf.Less(x, math.inf), _copy(tf, op), x)


def _log_of_huge(tf: TflBuilder, op: Op) -> Value:
    [x] = op.operands
    of_huge = tf.AddV2(tf.Log(tf.Mul(x, 1 / 8)), math.log(8))
    beyond = tf.SelectV2(tf.Less(x, math.inf), of_huge, x)
    return tf.SelectV2(tf.Less(x, _LARGEST_SAFE), _copy(tf, op), beyond)


def _exp_of_nan(tf: TflBuilder, op: Op) -> Value:
    """exp(x) always exceeds x, and MAXIMUM does keep a NaN in its second operand."""
    return tf.Maximum(_copy(tf, op), op.operands[0])


def _keep_first_nan(tf: TflBuilder, op: Op) -> Value:
    x = op.operands[0]
    return tf.SelectV2(tf.NotEqual(x, x), x, _copy(tf, op))


def _keep_nan_in_reduction(tf: TflBuilder, op: Op) -> Value:
    """The same op finds the windows that hold a NaN, if those are marked by an extreme."""
    x, mark = op.operands[0], -1.0 if op.name == "tfl.reduce_min" else 1.0
    marks = tf.Mul(tf.cast(tf.NotEqual(x, x), types.f32), mark)
    return tf.SelectV2(tf.Equal(tf.revised(op, {0: marks}, op.result), 0), _copy(tf, op), math.nan)
