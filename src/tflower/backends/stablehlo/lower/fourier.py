"""Discrete Fourier transforms."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import HloBuilder, lowering
from tflower.backends.stablehlo.extents import most
from tflower.dialects.stablehlo_syntax import enum
from tflower.ir.core import Op, Value
from tflower.ir.rewrite import Outcome
from tflower.ops.math.fourier import (
    COMPLEX_TRANSFORMS,
    INVERSE_REAL_TRANSFORMS,
    REAL_TRANSFORMS,
    is_inverse,
    transformed_axes,
)


def _transform(tf: HloBuilder, op: Op, x: Value, lengths: list[int]) -> Value:
    kind = enum("fft_type", op.name[3:].rstrip("23D"))
    return tf.hlo("fft", x, like=op.result, fft_type=kind, fft_length=lengths)


@lowering(*COMPLEX_TRANSFORMS)
def lower_transform(tf: HloBuilder, op: Op) -> Outcome:
    [x] = op.operands
    return x if 0 in x.shape else _transform(tf, op, x, list(map(x.size_of, transformed_axes(op))))


@lowering(*REAL_TRANSFORMS, *INVERSE_REAL_TRANSFORMS, sizes=[1])
def lower_real_transform(tf: HloBuilder, op: Op) -> Outcome:
    x, lengths = op.operands[0], op.operands[1].ints()
    batch = tf.extents(x)[: -len(lengths)]
    if 0 in x.shape or 0 in lengths:
        written = [op.result.size_of(axis) for axis in transformed_axes(op)]
        return tf.spread(tf.const(0, op.result.dtype), [*batch, *written])
    read = [*lengths[:-1], lengths[-1] // 2 + 1] if is_inverse(op) else lengths
    lacking = [most(size - tf.extent(x, axis), 0) for axis, size in enumerate(read, len(batch))]
    x = tf.padded(x, [(0, amount) for amount in [0] * len(batch) + lacking], tf.const(0, x.dtype))
    return _transform(tf, op, tf.sliced(x, [0] * x.rank, [*batch, *read]), lengths)
