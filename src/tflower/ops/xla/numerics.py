"""XLA's own forms of rounding, unpacking, factoring matrices and drawing random bits."""

from __future__ import annotations

import numpy as np

from tflower.ir import types
from tflower.ir.core import Op, Value
from tflower.ir.dims import Shape
from tflower.ir.types import Array, ScalarType
from tflower.ops.core.builder import Outcome, TfBuilder
from tflower.ops.core.registry import (
    Gradients,
    decomposition,
    evaluation,
    gradient,
    shape_rule,
)
from tflower.ops.core.rounding import float_format
from tflower.ops.core.shapes import same_shape, sizes_in
from tflower.ops.math import matrices, spectra
from tflower.ops.math.matmul import swap_last_axes
from tflower.ops.random.philox import THREEFRY, Stream, StreamBuilder, build_block_count, per_block
from tflower.ops.random.stateless import build_count, build_first, count_of
from tflower.ops.random.threefry import build_threefry_words, threefry_words
from tflower.ops.xla.expansion import as_stablehlo

shape_rule("tf.XlaReducePrecision")(same_shape)


@evaluation("tf.XlaReducePrecision")
def reduce_precision(x: Array, *, op: Op, exponent_bits: int, mantissa_bits: int) -> Array:
    """Ties go to even. What a narrower exponent cannot hold becomes zero or infinite."""
    own = float_format(op.result.dtype)
    if mantissa_bits < own.nmant:
        exponent = np.maximum(np.frexp(x)[1] - 1, own.minexp)
        steps = np.ldexp(x, mantissa_bits - exponent)
        # With no mantissa, the bit that must be even is the exponent's last.
        odd = 0 if mantissa_bits else np.sign(x) * (exponent % 2 == 1)
        x = np.ldexp(np.copysign(np.rint(steps - odd) + odd, x), exponent - mantissa_bits)
    if exponent_bits < own.nexp:
        top = 2 ** (exponent_bits - 1)
        x = np.where(np.abs(x) >= 2.0**top, x * np.inf, x * (np.abs(x) >= 2.0 ** (2 - top)))
    return x


@decomposition("tf.XlaReducePrecision")
def reduce_precision_as_stablehlo(tf: TfBuilder, op: Op) -> Outcome:
    bits = op.pick("exponent_bits", "mantissa_bits")
    return as_stablehlo(tf, op, "reduce_precision", *op.operands, **bits)


@gradient("tf.XlaReducePrecision")
def reduced_precision_gradient(tf: TfBuilder, op: Op, dy: Value) -> Gradients:
    return dy


def _step_and_start(op: Op) -> tuple[float, float]:
    if op.attrs["mode"] != "MIN_COMBINED":
        raise ValueError("XLA has only the mode MIN_COMBINED")
    low, high = (types.bf16.numpy.type(op.attrs[end]) for end in ("min_range", "max_range"))
    return float(types.bf16.numpy.type(float(high - low) / 255)), float(low)


@shape_rule("tf.XlaDequantize")
def unpacked_shape(x: Value, *, op: Op, transpose_output: bool) -> Shape:
    _step_and_start(op)
    return (*x.shape[:-1], x.shape[-1] * 4)[:: -1 if transpose_output else 1]


@evaluation("tf.XlaDequantize")
def unpack(x: Array, *, op: Op, transpose_output: bool) -> Array:
    """Each word holds four codes, the first in its highest byte."""
    step, start = map(types.bf16.numpy.type, _step_and_start(op))
    codes = np.ascontiguousarray(x, ">u4").view(np.uint8).astype(types.bf16.numpy)
    result: Array = (codes.T if transpose_output else codes) * step + start
    return result


@decomposition("tf.XlaDequantize")
def unpack_by_bitcast(tf: TfBuilder, op: Op) -> Outcome:
    [x], (step, start) = op.operands, _step_and_start(op)
    codes = tf.ReverseV2(tf.cast(tf.Bitcast(x, type=types.ui8), types.bf16), [x.rank])
    codes = tf.Reshape(codes, [*tf.sizes(x)[:-1], tf.product([tf.size(x, -1), 4])])
    if op.attrs["transpose_output"]:
        codes = tf.Transpose(codes, list(range(x.rank))[::-1])
    return tf.AddV2(tf.Mul(codes, step), start)


shape_rule("tf.XlaSvd")(lambda x: spectra.svd_shape(x, compute_uv=True, full_matrices=True))
evaluation("tf.XlaSvd")(lambda x: spectra.svd(x, compute_uv=True, full_matrices=True))


@decomposition("tf.XlaSvd")
def as_svd(tf: TfBuilder, op: Op) -> Outcome:
    return tf.call("Svd", *op.operands, full_matrices=True)


shape_rule("tf.XlaSelfAdjointEig")(lambda x: spectra.eigen_shape(x, compute_v=True))


@evaluation("tf.XlaSelfAdjointEig")
def eigen(x: Array, *, lower: bool) -> list[Array]:
    return spectra.eigen(x if lower else matrices.adjoint(x), compute_v=True)


@decomposition("tf.XlaSelfAdjointEig")
def as_self_adjoint_eig(tf: TfBuilder, op: Op) -> Outcome:
    [x] = op.operands
    if not op.attrs["lower"]:
        x = swap_last_axes(tf, tf.Conj(x) if x.dtype.is_complex else x)
    return tf.call("SelfAdjointEigV2", x)


@shape_rule("tf.XlaRngBitGenerator")
def generated_shapes(algorithm: Value, state: Value, sizes: Value) -> list[Shape | None]:
    return [state.tensor_type.shape, sizes_in(sizes)]


@evaluation("tf.XlaRngBitGenerator")
def generate(algorithm: Array, state: Array, sizes: Array, *, op: Op) -> list[Array]:
    """The state is the key and the counter. In Philox's state of two, the key is its high half."""
    count, dtype = count_of(sizes), op.results[1].dtype
    if algorithm == THREEFRY:
        following, words = threefry_words(state, sizes, per_block(dtype) == 2)
    else:
        stream = Stream.of(state[:1], np.resize(np.roll(state, -1), 2), algorithm)
        words = stream.enough_for(count, dtype)
        following = np.concatenate([state[:1], *stream.counters(np.array([len(words)]))])
    words = words.view(np.uint64) if per_block(dtype) == 2 else words
    return [following[: len(state)], words.ravel()[:count].astype(dtype.numpy).reshape(sizes)]


@decomposition("tf.XlaRngBitGenerator")
def generate_from_words(tf: TfBuilder, op: Op) -> Outcome:
    (algorithm, state, sizes), dtype = op.operands, op.results[1].dtype
    length, signed = state.size_of(0), tf.Bitcast(state, type=types.i64)
    count = build_count(tf, sizes)
    if algorithm.item() == THREEFRY:
        following, words = build_threefry_words(tf, signed, sizes, per_block(dtype) == 2)
    else:
        key, counter = (tf.GatherV2(signed, places, 0) for places in ([0], [1, 2 % length]))
        stream = StreamBuilder.of(tf, key, counter, algorithm)
        words = stream.enough_for(count, dtype)
        ends = stream.counters(tf.Reshape(build_block_count(tf, count, dtype), [1]))
        following = tf.ConcatV2([key, *ends][:length], 0)
    words = tf.Bitcast(words, type=types.i64) if per_block(dtype) == 2 else words
    words = tf.cast(words, ScalarType(f"i{8 * dtype.numpy.itemsize}"))
    words = tf.Reshape(build_first(tf, words, count), sizes)
    return [tf.Bitcast(following, type=state.dtype), tf.Bitcast(words, type=dtype)]
