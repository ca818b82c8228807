"""What LiteRT's integer kernel for each builtin demands of its scales.

These rules do not know where ranges come from: they take quantized inputs and the type wanted.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import declare_quantized
from tflower.backends.tflite.fuse.layers import LAYERS
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.integers.layers import integer_average_pool, integer_layer
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import QuantizedType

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
    blends: bool = False
    """The kernel keeps its input's type, but averages: the op does not commute with clamping."""
    fixed: Mapping[int, QuantizedType] = {}
    """By width, the type that the kernel's result must have."""
    is_exact: bool = True
    """The kernel gives the float op's result, rounded. A model's own ranges ask for no less."""


RULES: dict[str, Rule] = {}
KERNELS: set[tuple[str, int]] = set()
"""Each op that has an integer kernel, with the width of that kernel's activations."""


def _declare(builtins: str) -> list[str]:
    """Each is a name, then the op versions for 8 bits and for 16, if it has that kernel."""
    names = []
    for name, *versions in (entry.split(":") for entry in builtins.split()):
        names.append(f"tfl.{name}")
        for bits, version in zip((8, 16), versions, strict=False):
            declare_quantized(f"{name}:{version}", bits=bits)
            KERNELS.add((names[-1], bits))
    return names


def _add(builtins: str, rule: Rule) -> None:
    RULES.update(dict.fromkeys(_declare(builtins), rule))


def _union(inputs: Sequence[QuantizedType]) -> QuantizedType:
    if all(schemes.same_values(other, inputs[0]) for other in inputs):
        return inputs[0]
    lows, highs = zip(*map(schemes.bounds, inputs), strict=True)
    return schemes.with_sign(schemes.covering(min(lows), max(highs)), inputs[0].signed)


def _on(
    tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType, signed: bool, **attrs: bool
) -> Value:
    """The same op, on tensors of one signedness."""
    alike = (
        schemes.quantized(tf, x, schemes.with_sign(schemes.scheme_of(x), signed)) for x in inputs
    )
    like = schemes.typed(op.result, schemes.with_sign(output, signed))
    return tf.revised(op, dict(enumerate(alike)), like, **attrs)


def _require_ratio(scale: float, output: QuantizedType, least: float = 0) -> None:
    if not least <= scale / output.scales[0] < 128:
        raise Unknown("the scales of the op's input and output are too far apart")


def _rescaling(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    _require_ratio(schemes.scale_of(inputs[0]), output, 2**-output.bits)
    return _on(tf, op, inputs, output, schemes.scheme_of(inputs[0]).signed)


def _sum(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    for x in inputs:
        _require_ratio(schemes.scale_of(x), output)
    # By default, the 16-bit kernel takes scales that are powers of two for shifts, and may refuse.
    attrs = {"pot_scale_int16": False} if output.bits == 16 else {}
    return _on(tf, op, inputs, output, schemes.scheme_of(inputs[0]).signed, **attrs)


def _product(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    a, b = inputs
    _require_ratio(schemes.scale_of(a) * schemes.scale_of(b), output, 2**-31)
    return _on(tf, op, inputs, output, op.name != "tfl.mul" or schemes.scheme_of(a).signed)


def _squared_difference(
    tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType
) -> Value:
    _require_ratio(max(map(schemes.scale_of, inputs)) ** 2, output)
    return _on(tf, op, inputs, output, True)


def _any_scales(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    return _on(tf, op, inputs, output, True)


def _total(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    """The range would depend on the number of terms, and the kernel mistakes a sum of none."""
    sizes = (inputs[0].shape[axis] for axis in op.operands[1].ints())
    if not all(isinstance(size, int) for size in sizes):
        raise Unknown("the number of its terms is not fixed")
    return _on(tf, op, inputs, output, True)


def _of_nonnegative(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    """The kernel fails on a negative number, which rounding before it may have made."""
    [x] = inputs
    x = tf.tfl("relu", x, like=x) if schemes.bounds(schemes.scheme_of(x))[0] < 0 else x
    return _on(tf, op, [x], output, True)


def _same_scale(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
    scheme = schemes.scheme_of(inputs[0])
    return _on(tf, op, inputs, scheme, scheme.signed)


def _fixed_range(*choices: QuantizedType) -> Rule:
    fixed = {scheme.bits: scheme for scheme in choices}

    def build(tf: TflBuilder, op: Op, inputs: list[Value], output: QuantizedType) -> Value:
        return _on(tf, op, inputs, fixed[output.bits], True)

    return Rule(_FIRST, build, lambda _: fixed[8], fixed=fixed)


_add(
    """batch_to_space_nd:2:4 broadcast_to:3:3 depth_to_space:2 expand_dims:1:1 gather:2:4
    gather_nd:1:3 max_pool_2d:2:3 mirror_pad:2:3 pad:2:3 reduce_max:2:3 reduce_min:2:3 relu:2:3
    relu6:2:3 relu_n1_to_1:1 reshape:1:1 resize_nearest_neighbor:2:4 reverse_v2:3:1 slice:2:4
    space_to_batch_nd:2:4 space_to_depth:2 split_v:2:1 squeeze:1:1 strided_slice:2:1 tile:3
    transpose:2:5 unpack:2:4""",
    Rule(_FIRST, None, _union),
)
_add("fill:3:3 split:2:4", Rule(slice(1, 2), None, _union))
_add("dynamic_update_slice:1:4", Rule(_BOTH, None, _union))
_add("padv2:2:3", Rule(slice(0, 3, 2), None, _union))
_add("select_v2:1:1", Rule(slice(1, 3), None, _union))
_add("concatenation:2:3 maximum:2:4 minimum:2:4 pack:2:3", Rule(_ALL, None, _union))
_add("topk_v2:2:3", Rule(_FIRST, None, blends=True, is_exact=False))
_add("average_pool_2d:2:3", Rule(_FIRST, integer_average_pool, _union, blends=True))
_add("resize_bilinear:2:4", Rule(_FIRST, _same_scale, _union, blends=True))
_add("mean:2:3", Rule(_FIRST, _rescaling, _union))
_add("hard_swish:1 leaky_relu:1:2", Rule(_FIRST, _rescaling))
_add("add:2:3 sub:2:5", Rule(_BOTH, _sum))
_add("batch_matmul:2:3 mul:2:4", Rule(_BOTH, _product))
_add("squared_difference:2", Rule(_BOTH, _squared_difference, is_exact=False))
_add("prelu:1", Rule(_BOTH, _any_scales, is_exact=False))
_add("abs:2:3 elu:1 exp:2:2 gelu:2", Rule(_FIRST, _any_scales, is_exact=False))
_add("sum:2:2", Rule(_FIRST, _total, is_exact=False))
_add("log:2:2 rsqrt:2:3 sqrt:2:2", Rule(_FIRST, _of_nonnegative, is_exact=False))
_add("logistic:2:3 softmax:2:3", _fixed_range(schemes.int8(2**-8, -128), schemes.int16(2**-15)))
_add("tanh:2:3", _fixed_range(schemes.int8(2**-7, 0), schemes.int16(2**-15)))
_add("log_softmax:2", _fixed_range(schemes.int8(2**-4, 127))._replace(is_exact=False))

INTEGER_LAYERS = _declare(
    "conv_2d:3:4 depthwise_conv_2d:3:5 fully_connected:4:7 transpose_conv:2:3"
)
for _name in INTEGER_LAYERS:
    RULES[_name] = Rule(slice(LAYERS[_name].x, LAYERS[_name].x + 1), integer_layer)

READERS = _declare("arg_max:2 arg_min:2 shape:1:1")
"""They give the same result on integers as on the floats that those stand for."""
_declare("assign_variable:1:1")
