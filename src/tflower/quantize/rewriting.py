"""Carries out a plan on a copy of the float module.

Each tensor that becomes an integer one is followed by a DEQUANTIZE, which integer readers look
through. So the module is right after every step, and an op that stays in float needs no care.
"""

from __future__ import annotations

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fuse.layers import LAYERS, WEIGHTS, bias_of, has_bias
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.integers.layers import finest_steps, stored_bias
from tflower.backends.tflite.integers.rules import KERNELS, READERS, RULES
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array, QuantizedType, i16
from tflower.quantize.modules import definitions, integers_behind, retype
from tflower.quantize.plan import Plan
from tflower.quantize.weights import Weights

_LARGEST_MULTIPLIER = 64
"""From a layer's sums to its result. LiteRT's 16-bit kernels shift by at most 7."""
_WIDEST_RESCALING = 128


class IntegerRewriter:
    """Each method takes an op of the float module, and its copy."""

    def __init__(self, plan: Plan, weights: Weights) -> None:
        self._plan, self._weights = plan, weights
        self._converted: dict[tuple[Value, QuantizedType], Value] = {}
        self.results: dict[Value, Value] = {}
        """For a value of the float module whose op was replaced, the new value."""

    def move_integers(self, source: Op, op: Op) -> None:
        """For an op that computes nothing: it only changes type."""
        tf, types = TflBuilder.preceding(op), self._plan.types
        for index, x in enumerate(op.operands):
            if scheme := types.get((source, index)):
                op.set_operand(index, self._as_integers(tf, x, scheme))
        for old, new in zip(definitions(source), definitions(op), strict=True):
            if scheme := types.get(old):
                retype(new, scheme)
        if op.name in (*READERS, "tfl.quantize") and (stored := integers_behind(op.operands[0])):
            if op.name == "tfl.quantize":
                op.replace_with(
                    [self._as_integers(tf, op.operands[0], schemes.scheme_of(op.result))]
                )
            elif (op.name, schemes.scheme_of(stored).bits) in KERNELS:
                op.set_operand(0, stored)

    def compute_on_integers(self, source: Op, op: Op, weight_bits: int) -> None:
        """Raises Unknown if the kernel cannot, and then leaves only dead ops behind."""
        tf, rule, bits = TflBuilder.preceding(op), RULES[op.name], self._plan.widths[source]
        output = self._plan.scheme(source.result, bits)
        inputs = [
            self._as_integers(tf, new, self._operand_scheme(source, old, output))
            for old, new in zip(source.operands[rule.data], op.operands[rule.data], strict=True)
        ]
        assert rule.build is not None
        result = (
            self._layer(tf, op, inputs[0], output, weight_bits)
            if op.name in LAYERS
            else rule.build(tf, op, inputs, output)
        )
        self.results[source.result], result.origin = result, op.result.origin
        op.replace_with([schemes.dequantized(tf, result)])

    def _operand_scheme(self, op: Op, x: Value, output: QuantizedType) -> QuantizedType:
        if x.constant is None:
            return self._plan.scheme(x, output.bits)
        values = x.array()
        if op.name in ("tfl.add", "tfl.sub"):
            values = self._clamped_addend(op, values, output)
        if not np.isfinite(values).all():
            raise Unknown("a constant is not finite")
        low, high = float(values.min(initial=0)), float(values.max(initial=0))
        if op.name == "tfl.batch_matmul" and output.bits == 8:
            return schemes.int8(max(-low / 127, high / 127, schemes.SMALLEST_SCALE), 0)
        return schemes.covering(low, high, output.bits)

    def _clamped_addend(self, op: Op, values: Array, output: QuantizedType) -> Array:
        """A mask need only be large enough to take the result to the end of its range."""
        others = (self._plan.scheme(x, output.bits) for x in op.operands if x.constant is None)
        reach = sum(max(map(abs, schemes.bounds(scheme))) for scheme in (output, *others))
        return np.clip(values, -reach, reach)

    def _layer(self, tf: TflBuilder, op: Op, x: Value, output: QuantizedType, bits: int) -> Value:
        positions, scheme, bias = LAYERS[op.name], schemes.scheme_of(x), bias_of(op)
        if not np.isfinite(bias).all():
            raise Unknown("its bias is not finite")
        rounded = self._weights.of_layer(op, bits, finest_steps(bias, scheme, output))
        weights, largest_step = tf.const(rounded.weights), _LARGEST_MULTIPLIER * output.scales[0]
        stored = stored_bias(
            tf, bias + rounded.shift, scheme, weights, positions.output_axis, largest_step
        )
        operands = [*op.operands[: positions.bias], stored]
        operands[positions.x], operands[WEIGHTS] = x, weights
        # The type of the bias is what tells a 16-bit kernel to sum in 64 bits.
        if not has_bias(op) and output.bits == 8:
            operands[positions.bias :] = op.operands[positions.bias :]
        return tf.tfl(op.name, *operands, like=schemes.typed(op.result, output), **op.attrs)

    def _as_integers(self, tf: TflBuilder, x: Value, scheme: QuantizedType) -> Value:
        if x.constant is not None:
            return tf.const(self._weights.as_activation(x, scheme))
        if (x, scheme) not in self._converted:
            if (stored := integers_behind(x)) and not scheme.signed and stored.dtype is i16:
                stored = schemes.quantized(tf, stored, schemes.with_sign(scheme, True))
            is_direct = stored is not None and _can_rescale(schemes.scheme_of(stored), scheme)
            source = stored if stored and is_direct else x
            self._converted[x, scheme] = schemes.quantized(tf, source, scheme)
        return self._converted[x, scheme]


def _can_rescale(old: QuantizedType, new: QuantizedType) -> bool:
    """Whether one QUANTIZE does it, with no float between."""
    if old.bits != new.bits:
        return old.signed and new.signed and old.bits >= 8
    return 1 / _WIDEST_RESCALING <= old.scales[0] / new.scales[0] <= _WIDEST_RESCALING
