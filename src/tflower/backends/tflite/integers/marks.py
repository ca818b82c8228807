"""Turns the float ops between a tfl.dequantize and a tfl.quantize into integer ops."""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.integers.rules import RULES, Rule
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.rewrite import NO_MATCH, Outcome, RuleSet
from tflower.ir.types import QuantizedType

QUANTIZATIONS: RuleSet[TflBuilder] = RuleSet()

_EXACT_OPS = tuple(name for name, rule in RULES.items() if rule.is_exact)
_MOST_UNMARKED_OPS = 64
_COARSEST_DETOUR = 2
"""How much coarser than the type wanted a kernel's own result may be."""


@QUANTIZATIONS.on("tfl.quantize")
def compute_in_integers(tf: TflBuilder, op: Op) -> Outcome:
    """Before: tfl.quantize(conv(tfl.dequantize(%q), %w))
    After:  conv(%q, %quantized_w)

    It is all or nothing, so what stays in float is rounded only where the model says so.
    """
    [y] = op.operands
    if y.dtype is not types.f32:
        return NO_MATCH
    return _Region(tf).as_integers(y, schemes.scheme_of(op.result))


@QUANTIZATIONS.on("tfl.dequantize")
def skip_sign_change(tf: TflBuilder, op: Op) -> Outcome:
    source = schemes.before_sign_change(op.operands[0])
    return NO_MATCH if source is op.operands[0] else tf.revised(op, {0: source}, op.result)


@QUANTIZATIONS.on("tfl.shape")
def measure_integers(tf: TflBuilder, op: Op) -> Outcome:
    widening = op.operands[0].producer("tfl.dequantize")
    return tf.revised(op, {0: widening.operands[0]}, op.result) if widening else NO_MATCH


def _require_fine_constants(op: Op, inputs: list[Value], output: QuantizedType) -> None:
    """The model says where it rounds, so rounding a constant must not show in the result."""
    for index, x in enumerate(inputs):
        if x.constant is None:
            continue
        shift = schemes.scale_of(x)
        if op.name in ("tfl.mul", "tfl.batch_matmul"):
            if op.operands[index].filled_with() is not None:
                continue
            shift *= max(map(abs, schemes.bounds(schemes.scheme_of(inputs[1 - index]))))
        if op.name == "tfl.batch_matmul" or shift > output.scales[0]:
            raise Unknown("rounding the constant would show in the result")


class _Region:
    """The float ops that lead to one tfl.quantize. Its methods raise Unknown to give up."""

    def __init__(self, tf: TflBuilder) -> None:
        self._tf = tf
        self._built: dict[tuple[Value, QuantizedType], Value] = {}
        self._implied: dict[Value, QuantizedType] = {}
        self._visited: set[Op] = set()

    def as_integers(self, y: Value, scheme: QuantizedType) -> Value:
        if (y, scheme) not in self._built:
            found = self._build(y, scheme)
            is_marked = y.producer("tfl.dequantize") is not None
            if not is_marked and schemes.scale_of(found) > _COARSEST_DETOUR * scheme.scales[0]:
                raise Unknown("the integer kernel's result is too coarse")
            self._built[y, scheme] = schemes.quantized(self._tf, found, scheme)
        return self._built[y, scheme]

    def _build(self, y: Value, scheme: QuantizedType) -> Value:
        tf = self._tf
        if y.constant is not None:
            return schemes.constant(tf, y.array(), scheme)
        if widening := y.producer("tfl.dequantize"):
            return widening.operands[0]
        op, rule = self._rule_for(y)
        if rule.build is None:
            operands = list(op.operands)
            operands[rule.data] = [self.as_integers(x, scheme) for x in operands[rule.data]]
            like = [schemes.typed(result, scheme) for result in op.results]
            return tf.tfl_results(op.name, *operands, like=like, **op.attrs)[y.index]
        if rule.implied is None and len(y.users) > 1:
            raise Unknown("the result is also needed in float")
        inputs = [self.as_integers(x, self._scheme_for(x)) for x in op.operands[rule.data]]
        _require_fine_constants(op, inputs, scheme)
        return rule.build(tf, op, inputs, scheme)

    def _scheme_for(self, x: Value) -> QuantizedType:
        """The type of a tensor that has no range of its own, as the ranges before it imply."""
        if x.constant is not None:
            if not np.isfinite(values := x.array()).all():
                raise Unknown("a constant is not finite")
            return schemes.covering(float(values.min(initial=0)), float(values.max(initial=0)))
        if widening := x.producer("tfl.dequantize"):
            return schemes.scheme_of(schemes.before_sign_change(widening.operands[0]))
        if x not in self._implied:
            op, rule = self._rule_for(x)
            if rule.implied is None:
                raise Unknown("a tensor has no range")
            self._implied[x] = rule.implied(self._input_schemes(op.operands[rule.data]))
        return self._implied[x]

    def _input_schemes(self, inputs: list[Value]) -> list[QuantizedType]:
        """A constant within the range of the computed inputs, such as a clamp's, does not count."""
        computed = [self._scheme_for(x) for x in inputs if x.constant is None]
        low, high = schemes.bounds(computed[0]) if computed else (0, 0)
        constants = [(x, x.array()) for x in inputs if x.constant is not None]
        beyond = [x for x, values in constants if not ((low <= values) & (values <= high)).all()]
        if beyond or not computed:
            raise Unknown("a constant lies outside the range of the tensors that it joins")
        return computed

    def _rule_for(self, y: Value) -> tuple[Op, Rule]:
        op = y.producer(*_EXACT_OPS)
        if op is None or op.block is not self._tf.block or y.dtype is not types.f32:
            raise Unknown("an op has no integer form")
        self._visited.add(op)
        if len(self._visited) > _MOST_UNMARKED_OPS:
            raise Unknown("too many ops lie between two ranges")
        return op, RULES[op.name]
