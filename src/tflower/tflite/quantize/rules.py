"""What LiteRT's 8-bit kernel for each builtin demands of its scales.

These rules do not know where ranges come from: they take quantized inputs and the type wanted.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import QuantizedType
from tflower.tflite.builder import TflBuilder
from tflower.tflite.builtins import declare_quantized
from tflower.tflite.fuse.layers import LAYERS
from tflower.tflite.quantize import schemes
from tflower.tflite.quantize.layers import INTEGER_LAYERS, integer_average_pool, integer_layer

Build: TypeAlias = Callable[[TflBuilder, Op, list[Value], QuantizedType], Value]

_FIRST, _BOTH, _ALL = slice(1), slice(2), slice(None)


class Rule(NamedTuple):
    data: slice
    """The operands that are activations."""
    build: Build | None
    """The integer op, whose result is of the type wanted or of the nearest that its kernel allows.

    None if the op only moves, picks or clamps values: it then commutes with rounding, and runs with
    all its tensors of one type.
    """
    implied: Callable[[Sequence[QuantizedType]], QuantizedType] | None = None
    """A type that holds the result, given those of the inputs, if one can be told."""


RULES: dict[str, Rule] = {}


def _add(builtins: str, rule: Rule) -> None:
    declare_quantized(builtins)
    RULES.update({f"tfl.{entry.partition(':')[0]}": rule for entry in builtins.split()})


def _union(inputs: Sequence[QuantizedType]) -> QuantizedType:
    if all(schemes.same_values(other, inputs[0]) for other in inputs):
        return inputs[0]
    lows, highs = zip(*map(schemes.bounds, inputs), strict=True)
    return schemes.with_sign(schemes.covering(min(lows), max(highs)), inputs[0].signed)


def _on(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType, signed: bool) -> Value:
    """The same op, on tensors of one signedness."""
    alike = (
        schemes.quantized(tf, x, schemes.with_sign(schemes.scheme_of(x), signed)) for x in inputs
    )
    like = schemes.typed(op.result, schemes.with_sign(output, signed))
    return tf.revised(op, dict(enumerate(alike)), like)


def _require_ratio(scale: float, output: QuantizedType, least: float) -> None:
    if not least <= scale / output.scales[0] < 128:
        raise Unknown("the scales of the op's input and output are too far apart")


def _rescaling(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    for x in inputs:
        _require_ratio(schemes.scale_of(x), output, 2**-8)
    return _on(tf, op, inputs, output, schemes.scheme_of(inputs[0]).signed)


def _sum(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    for x in inputs:
        _require_ratio(schemes.scale_of(x), output, 2**-10)
        if x.constant is not None and schemes.scale_of(x) > output.scales[0]:
            raise Unknown("rounding the constant would show in the result")
    return _on(tf, op, inputs, output, schemes.scheme_of(inputs[0]).signed)


def _product(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    a, b = inputs
    _require_ratio(schemes.scale_of(a) * schemes.scale_of(b), output, 2**-16)
    for given, x, other in ((op.operands[0], a, b), (op.operands[1], b, a)):
        if x.constant is not None and given.filled_with() is None:
            largest = max(map(abs, schemes.bounds(schemes.scheme_of(other))))
            if op.name != "tfl.mul" or schemes.scale_of(x) * largest > output.scales[0]:
                raise Unknown("rounding the constant would show in the result")
    return _on(tf, op, inputs, output, op.name != "tfl.mul" or schemes.scheme_of(a).signed)


def _same_scale(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    scheme = schemes.scheme_of(inputs[0])
    return _on(tf, op, inputs, scheme, scheme.signed)


def _fixed_range(scheme: QuantizedType) -> Rule:
    return Rule(
        _FIRST, lambda tf, op, inputs, _: _on(tf, op, inputs, scheme, True), lambda _: scheme
    )


_add(
    """batch_to_space_nd:2 depth_to_space:2 expand_dims gather:2 max_pool_2d:2 mirror_pad:2 pad:2
    reduce_max:2 reduce_min:2 relu:2 relu6:2 relu_n1_to_1 reshape resize_nearest_neighbor:2
    reverse_v2:3 slice:2 space_to_batch_nd:2 space_to_depth:2 split_v:2 squeeze strided_slice:2
    tile:3 transpose:2 unpack:2""",
    Rule(_FIRST, None, _union),
)
_add("split:2", Rule(slice(1, 2), None, _union))
_add("concatenation:2 maximum:2 minimum:2 pack:2", Rule(_ALL, None, _union))
_add("average_pool_2d:2", Rule(_FIRST, integer_average_pool, _union))
_add("resize_bilinear:2", Rule(_FIRST, _same_scale, _union))
_add("mean:2", Rule(_FIRST, _rescaling, _union))
_add("hard_swish leaky_relu", Rule(_FIRST, _rescaling))
_add("add:2 sub:2", Rule(_BOTH, _sum))
_add("batch_matmul:2 mul:2", Rule(_BOTH, _product))
_add("logistic:2 softmax:2", _fixed_range(schemes.int8(1 / 256, -128)))
_add("tanh:2", _fixed_range(schemes.int8(1 / 128, 0)))
for _name in INTEGER_LAYERS:
    RULES[_name] = Rule(slice(LAYERS[_name].x, LAYERS[_name].x + 1), integer_layer)
