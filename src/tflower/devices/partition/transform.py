"""Rewrites a function into the forms that suit a device."""

from __future__ import annotations

import math

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.fallbacks import FALLBACKS
from tflower.backends.tflite.fuse.clamps import HOSTS
from tflower.backends.tflite.integers.schemes import bounds
from tflower.devices.partition.constants import gather_constants
from tflower.devices.partition.devices import Device, tensorflows
from tflower.devices.profiles.fitting import fit_function
from tflower.devices.profiles.named import PROFILES
from tflower.devices.rewrites import picked, reads_special_tensor
from tflower.dialects import tfl
from tflower.frontends.tflite.raising.quantized import stored_type, to_real
from tflower.frontends.tflite.raising.recurrent import STATES
from tflower.frontends.tflite.raising.rules import RAISINGS
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import NO_MATCH, Outcome, Rewriter, RuleSet
from tflower.ir.symbols import functions
from tflower.ir.types import TensorType

_AS_STORED = ("tfl.bitcast", "tfl.cast", *STATES)
_TO_FLOAT: RuleSet[TflBuilder] = RuleSet()


def transform(function: Op, device: Device, *, is_exact: bool, lowers: bool) -> None:
    """`is_exact` leaves out what may round differently. `lowers` leaves no tf op but constants."""
    lowerings = (LOWERINGS, FALLBACKS) if lowers else ()
    rules: RuleSet[TflBuilder] = RuleSet(*lowerings, picked(device.rewrites, is_exact=is_exact))
    if device.profile:
        fit_function(function, [PROFILES[device.profile]])
    for block in function.regions[0].blocks:
        if device.rewrites:
            Rewriter(rules, TflBuilder).run(block)
        gather_constants(block)


def _is_8_bit(value: Value) -> bool:
    return (scheme := quantization_of(value)) is not None and scheme.bits == 8


def _real_type(value: Value) -> TensorType:
    return TensorType(value.tensor_type.shape, types.f32)


def _implied_activation(op: Op) -> Attributes:
    """Converters drop a ReLU that the range of the result enforces, and a float has no range."""
    if op.name not in HOSTS or op.attrs[tfl.ACTIVATION] != "NONE":
        return {}
    scheme = quantization_of(op.results[0])
    low, high = bounds(scheme) if scheme and scheme.axis is None else (-math.inf, math.inf)
    is_6 = math.isclose(high, 6, rel_tol=1e-2)
    return {tfl.ACTIVATION: "RELU6" if is_6 else "RELU"} if low == 0 else {}


def _in_float(tf: TflBuilder, op: Op) -> Outcome:
    """Before: op(%q)
    After:  tfl.quantize(op(tfl.dequantize(%q)))
    """
    if not any(map(_is_8_bit, op.operands)) or reads_special_tensor(op):
        return NO_MATCH
    operands = [
        tf.create("tfl.dequantize", [x], [_real_type(x)]).result if quantization_of(x) else x
        for x in op.operands
    ]
    result_types = [_real_type(x) if quantization_of(x) else x.type for x in op.results]
    real = operands
    if op.name != "tfl.quantize":
        attrs = tfl.without_records(op.attrs) | _implied_activation(op)
        real = tf.create(op.name, operands, result_types, attrs).results
    return [
        tf.create("tfl.quantize", [x], [old.type], {"qtype": old.type.erased}).result
        if quantization_of(old)
        else x
        for x, old in zip(real, op.results, strict=True)
    ]


_TO_FLOAT.on(*(RAISINGS.keys() - {"tfl.dequantize", "tfl.densify", *_AS_STORED}))(_in_float)


@_TO_FLOAT.on("tfl.dequantize")
def _skip_rounding(tf: TflBuilder, op: Op) -> Outcome:
    """No kernel dequantizes 32 or 64 bits, so a bias becomes a float constant."""
    [x] = op.operands
    if (rounding := x.producer("tfl.quantize")) and rounding.operands[0].dtype is types.f32:
        return rounding.operands[0]
    if x.dtype not in (types.i32, types.i64):
        return NO_MATCH
    stored = tf.const(Constant.of(x.array(), stored_type(x.tensor_type).dtype))
    real = Constant.of(to_real(tf, stored, x.tensor_type).array())
    return tf.create(tfl.CONST, (), [real.type], {"value": real}).result


def compute_in_float(function: Op) -> None:
    """Its arguments and results stay quantized."""
    Rewriter(_TO_FLOAT, TflBuilder).run(function.body)


def _transform_all(module: Op, device: str) -> None:
    for function in functions(module):
        transform(function, tensorflows()[device], is_exact=False, lowers=False)


@named_pass("tfl-device-transform-gpu")
def transform_for_gpu(module: Op) -> None:
    """Rewrite tfl ops into the forms that suit a GPU."""
    _transform_all(module, "GPU")


@named_pass("tfl-device-transform-nnapi")
def transform_for_nnapi(module: Op) -> None:
    """Rewrite tfl ops into the forms that suit NNAPI."""
    _transform_all(module, "NNAPI")
