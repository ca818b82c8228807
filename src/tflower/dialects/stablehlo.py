"""The stablehlo and chlo dialects. Any op has the generic form, and the common ones their own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from tflower.dialects import stablehlo_syntax as syntax
from tflower.dialects.syntax import RETURN_LIKE, is_plain_name
from tflower.ir.attributes import DenseArray, OpaqueAttr
from tflower.ir.constants import Constant
from tflower.ir.core import Op
from tflower.ir.definitions import Dialect, OpInfo, register
from tflower.ir.op_errors import required
from tflower.ir.types import QuantizedType, TensorType

CONSTANT, RETURN = "stablehlo.constant", "stablehlo.return"

ELEMENTWISE = """abs add and atan2 cbrt ceil clamp convert cosine count_leading_zeros divide
    exponential exponential_minus_one floor log log_plus_one logistic maximum minimum multiply
    negate not or popcnt power remainder round_nearest_afz round_nearest_even rsqrt shift_left
    shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan tanh xor""".split()
_OPERANDS_ONLY = """bitcast_convert complex dynamic_pad dynamic_reshape dynamic_update_slice imag
    is_finite real real_dynamic_slice reshape select uniform_dequantize uniform_quantize""".split()
# By op: the attribute behind each keyword that follows its operands.
_KEYWORDS = {
    "broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "concatenate": {"dim": "dimension"},
    "dynamic_broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "dynamic_iota": {"dim": "iota_dimension"},
    "dynamic_slice": {"sizes": "slice_sizes"},
    "get_dimension_size": {"dim": "dimension"},
    "iota": {"dim": "iota_dimension"},
    "pad": {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"},
    "reverse": {"dims": "dimensions"},
    "transpose": {"dims": "permutation"},
}
_EFFECTS = """all_gather all_reduce all_to_all collective_broadcast collective_permute custom_call
    infeed outfeed recv reduce_scatter send""".split()

_PURE = OpInfo(pure=True, inherent=is_plain_name)
_READ_ONLY = OpInfo(read_only=True, inherent=is_plain_name)


def _verify(kinds: Mapping[str, type], op: Op) -> Iterator[str]:
    if len(op.results) != 1:
        yield "requires one result"
    yield from required(op, **kinds)


def _verify_constant(op: Op) -> Iterator[str]:
    yield from _verify({"value": Constant}, op)
    value, type = op.attrs["value"], op.result.type
    is_quantized = isinstance(type, TensorType) and isinstance(type.element, QuantizedType)
    if value.type != type and not (is_quantized and value.shape == op.result.tensor_type.shape):
        yield "failed to verify that all of {value, output} have same type"


def _plain(name: str) -> OpInfo:
    keywords = _KEYWORDS.get(name, {})
    kinds = {attr: int if word == "dim" else DenseArray for word, attr in keywords.items()}
    has_one_type = name in (*ELEMENTWISE, "iota", "reverse")
    return replace(
        _PURE,
        parse=partial(syntax.parse_plain, keywords),
        print=partial(syntax.print_plain, keywords, has_one_type),
        verify=partial(_verify, kinds),
    )


def _constant_name(op: Op) -> list[tuple[str, int]]:
    is_inexact = op.result.dtype.is_float or op.result.dtype.is_complex
    return [("cst" if is_inexact else "c", 1)]


_OPS = {
    **{name: _plain(name) for name in (*ELEMENTWISE, *_OPERANDS_ONLY, *_KEYWORDS)},
    **dict.fromkeys(_EFFECTS, OpInfo(inherent=is_plain_name)),
    **dict.fromkeys(["case", "if", "rng"], _READ_ONLY),
    "compare": replace(_PURE, parse=syntax.parse_compare),
    "composite": OpInfo(
        callee="decomposition", inherent=is_plain_name, parse=syntax.parse_composite
    ),
    "constant": replace(
        _PURE,
        constant=True,
        result_names=_constant_name,
        parse=syntax.parse_constant,
        print=syntax.print_constant,
        verify=_verify_constant,
    ),
    "convolution": replace(
        _PURE,
        parse=syntax.parse_convolution,
        print=syntax.print_convolution,
        verify=partial(_verify, {"dimension_numbers": OpaqueAttr}),
    ),
    "custom_call": OpInfo(inherent=is_plain_name, parse=syntax.parse_custom_call),
    "dot": replace(_PURE, parse=syntax.parse_dot),
    "dot_general": replace(_PURE, parse=syntax.parse_dot),
    "fft": replace(_PURE, parse=syntax.parse_fft),
    "optimization_barrier": replace(_PURE, parse=syntax.parse_barrier),
    "reduce": replace(_PURE, parse=syntax.parse_reduce),
    "reduce_precision": replace(_PURE, parse=syntax.parse_reduce_precision),
    "return": RETURN_LIKE,
    "rng_bit_generator": replace(_PURE, parse=syntax.parse_rng_bit_generator),
    "slice": replace(_PURE, parse=syntax.parse_slice),
    "while": replace(_READ_ONLY, parse=syntax.parse_while),
}

register(Dialect("stablehlo", lambda name: _OPS.get(name, _PURE)))
register(Dialect("chlo", lambda name: replace(_PURE, parse=syntax.parse_chlo)))
