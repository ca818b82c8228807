"""`-tfl-prepare-tf`: marks a model's own ranges, and lowers its convolutions.

It stops earlier than `convert` does: each FakeQuant op stays in front of its mark, and weights stay
in float behind theirs.
"""

from __future__ import annotations

import functools
import math
from contextlib import suppress
from dataclasses import replace

from tflower.backends.tflite import lower as _lowerings  # noqa: F401
from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, Rule, TflBuilder
from tflower.backends.tflite.integers import schemes
from tflower.dialects.tf import CONST
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet, Skip
from tflower.ir.symbols import functions
from tflower.ir.types import QuantizedType, TensorType, bf16, f16, f32
from tflower.ops.core.builder import infer_and_fold
from tflower.ops.quantized.fake_quantization import FAKE_QUANTS
from tflower.tfcompat.passes.hoist_constants import hoist_constants
from tflower.tfcompat.passes.tflite.custom_wrappers import unwrap_custom_ops
from tflower.tfcompat.passes.tflite.declared_types import declared_type

_PER_TENSOR = "tf.FakeQuantWithMinMaxVars"
_CONVOLUTIONS = ("tf.Conv2D", "tf.DepthwiseConv2dNative")

_TIDYING: RuleSet[TflBuilder] = RuleSet()


@named_pass("tfl-prepare-tf")
def prepare_tf(
    module: Op,
    *,
    use_fake_quant_num_bits: bool = False,
    allow_bf16_and_f16_type_legalization: bool = False,
) -> None:
    """Follow each FakeQuant op with tfl.quantize and tfl.dequantize, and lower convolutions."""
    lowering: RuleSet[TflBuilder] = RuleSet(_TIDYING)
    if allow_bf16_and_f16_type_legalization:
        lowering.on(*_CONVOLUTIONS)(_in_float32)
    for name in _CONVOLUTIONS:
        for rule in (*PREPARATIONS.rules_for(name), *LOWERINGS.rules_for(name)):
            lowering.on(name)(functools.partial(_if_well_formed, rule))
    for function in functions(module):
        _rewrite(function, _TIDYING)
        unwrap_custom_ops(function)
        for op in function.walk():
            if op.name in FAKE_QUANTS:
                _mark(op, use_fake_quant_num_bits)
        _rewrite(function, lowering)
        for op in function.walk():
            if op.name in ("tf.ConcatV2", "tf.Mean") and (added := _pass_range_on(op)):
                _mark(added, use_fake_quant_num_bits)
            elif op.name == CONST and op.result.dtype.name[0] != "!":
                new = TflBuilder.preceding(op).create(
                    "arith.constant", (), [op.attrs["value"].type], op.pick("value")
                )
                op.replace_with(new.results)


def _in_float32(tf: TflBuilder, op: Op) -> Outcome:
    """LiteRT has no convolution of 16-bit floats."""
    if op.result.dtype not in (f16, bf16):
        return NO_MATCH
    wide = TensorType(op.result.tensor_type.shape, f32)
    attrs = {name: x for name, x in op.attrs.items() if name != "T"}
    y = tf.create(op.name, [tf.cast(x, f32) for x in op.operands], [wide], attrs).result
    return tf.cast(y, op.result.dtype)


def _if_well_formed(rule: Rule, tf: TflBuilder, op: Op) -> Outcome:
    """No shape rule has seen the op, so it may have a stride on its batch, for one."""
    try:
        return rule(tf, op)
    except ValueError as fault:
        return Skip(str(fault))


def _rewrite(function: Op, rules: RuleSet[TflBuilder]) -> None:
    for block in function.regions[0].blocks:
        Rewriter(rules, TflBuilder, refine=_fold).run(block)
    hoist_constants(function)


def _fold(tf: TflBuilder, op: Op) -> Outcome:
    """Other ops keep the types that the IR states."""
    is_known = bool(op.operands) and all(x.constant is not None for x in op.operands)
    return infer_and_fold(tf, op) if is_known and op.name.startswith("tf.") else NO_MATCH


def _mark(op: Op, exact_width: bool) -> None:
    if len(uses := list(op.result.uses)) != 1 or uses[0][0].name == "tfl.quantize":
        return
    with suppress(Unknown):
        scheme = declared_type(op, exact_width=exact_width)
        [(user, index)] = uses
        user.set_operand(index, _marked(TflBuilder.following(op), op.result, scheme))


def _marked(tf: TflBuilder, x: Value, scheme: QuantizedType) -> Value:
    """No kernel need exist for the type, since later passes may widen it."""
    type = schemes.typed(x, scheme).erased
    stored = tf.create("tfl.quantize", [x], [type], {"qtype": type}).result
    return tf.create("tfl.dequantize", [stored], [x.type.erased]).result


def _mark_before(x: Value) -> Op | None:
    widening = x.producer("tfl.dequantize")
    return widening.operands[0].producer("tfl.quantize") if widening else None


def _pass_range_on(op: Op) -> Op | None:
    """Adds a FakeQuant op after a concatenation or a mean, which spans those of its inputs."""
    if any(user.name in ("tfl.quantize", _PER_TENSOR) for user in op.result.users):
        return None
    sources = []
    for x in op.operands[:-1]:
        source = (mark.operands[0] if (mark := _mark_before(x)) else x).producer(_PER_TENSOR)
        if source is None or any(end.filled_with() is None for end in source.operands[1:]):
            return None
        sources.append(source)
    low = min((source.operands[1] for source in reversed(sources)), key=Value.filled_with)
    high = max((source.operands[2] for source in reversed(sources)), key=Value.filled_with)
    added = TflBuilder.following(op).create(
        _PER_TENSOR, [op.result, low, high], [op.result.type.erased], dict(sources[0].attrs)
    )
    op.result.replace_uses(added.result, lambda user: user is not added)
    return added


@_TIDYING.on("tf.Identity")
def skip_identity(tf: TflBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return x if x.type.erased == op.result.type.erased else NO_MATCH


def _moved(tf: TflBuilder, op: Op, x: Value) -> Value:
    return tf.create(op.name, [x, *op.operands[1:]], [op.result.type.erased], dict(op.attrs)).result


@_TIDYING.on("tf.Reshape", "tf.Transpose")
def move_before_rounding(tf: TflBuilder, op: Op) -> Outcome:
    """The range then stands next to the op that computes with it."""
    if (rounding := op.operands[0].sole_producer(_PER_TENSOR)) is None:
        return NO_MATCH
    x, *ends = rounding.operands
    moved = _moved(tf, op, x)
    return tf.create(_PER_TENSOR, [moved, *ends], [moved.type.erased], dict(rounding.attrs)).result


@_TIDYING.on("tf.Reshape", "tf.Transpose")
def move_weights_before_mark(tf: TflBuilder, op: Op) -> Outcome:
    mark = _mark_before(op.operands[0])
    if mark is None or mark.operands[0].constant is None:
        return NO_MATCH
    scheme = schemes.scheme_of(mark.result)
    if scheme.axis is not None and op.name == "tf.Transpose":
        scheme = replace(scheme, axis=op.operands[1].ints().index(scheme.axis))
    elif scheme.axis is not None:
        scheme = _reshaped(scheme, mark.result.static_shape[scheme.axis :], op.result.static_shape)
    return _marked(tf, _moved(tf, op, mark.operands[0]), scheme)


def _reshaped(scheme: QuantizedType, old: tuple[int, ...], new: tuple[int, ...]) -> QuantizedType:
    """`old` starts at the channels' axis. They may merge with the axes before it."""
    for axis, size in reversed(list(enumerate(new))):
        if math.prod(new[axis + 1 :]) == math.prod(old[1:]) and size % old[0] == 0:
            times = size // old[0]
            scales, zeros = scheme.scales * times, scheme.zero_points * times
            return replace(scheme, scales=scales, zero_points=zeros, axis=axis)
    raise Unknown("the channels do not stay on one axis")
