"""Element-wise functions of one tensor of small integers, as a GATHER from a table.

The table has the float function's own results, rounded once. So it is at least as exact as a
kernel, and any chain of such ops costs the same as one.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tflower.backends.tflite.builder import NO_ACTIVATION, TflBuilder
from tflower.backends.tflite.builtins import BUILTINS, quantization_of
from tflower.backends.tflite.integers import schemes
from tflower.devices.rewrites.parts import evaluated
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.types import Array, TensorType

SMALL = (types.i1, types.i8, types.ui8)
_CONVERSIONS = ("tfl.dequantize", "tfl.quantize")
_LONGEST_CHAIN = 64


class Chains:
    """Finds the one tensor, if there is one, from which a value is computed element by element.

    A chain starts at a float, or at integers that are few enough to list. It ends where its
    result is quantized.
    """

    def __init__(self) -> None:
        self._starts: dict[Value, Value] = {}

    def start_of(self, x: Value, depth: int = 0) -> Value:
        """The value itself, if it is in no chain."""
        if x not in self._starts:
            self._starts[x] = (x.op and depth < _LONGEST_CHAIN and self.start_for(x.op, depth)) or x
        return self._starts[x]

    def start_for(self, op: Op, depth: int = 0) -> Value | None:
        if not (
            op.name in _CONVERSIONS or (op.name in BUILTINS and BUILTINS[op.name].element_wise)
        ):
            return None
        computed = [x for x in op.operands if x.constant is None]
        constants = [x for x in op.operands if x.constant is not None]
        if not computed or any(x.producer(tfl.TENSOR) or not x.has_rank for x in computed):
            return None
        if not all(_is_one_number(x, computed[0]) for x in constants):
            return None
        starts = {x if quantization_of(x) else self.start_of(x, depth + 1) for x in computed}
        if len(starts) != 1:
            return None
        [start] = starts
        return start if quantization_of(start) or start.dtype in (types.f32, *SMALL) else None

    def around(self, ops: Iterable[Op], chosen: Iterable[Op]) -> set[Op]:
        """Those of `ops` that are in a chain with a chosen one."""
        starts = {op: self.start_for(op) for op in ops}
        wanted = {starts[op] for op in chosen} - {None}
        return {op for op, start in starts.items() if start in wanted}


def _is_one_number(constant: Value, x: Value) -> bool:
    """And does not make the result larger than `x`."""
    pairs = zip(constant.shape[::-1], x.shape[::-1], strict=False)
    is_within = constant.rank <= x.rank and all(own in (1, other) for own, other in pairs)
    return is_within and constant.filled_with() is not None


def real_values(x: Value, start: Value, stored: Array, known: dict[Value, Array]) -> Array:
    """What `x` is, before any rounding, for each of these integers at the start of its chain."""
    if x is start or x.constant is not None:
        array = stored if x is start else np.asarray(x.array().flat[0])
        return schemes.as_real(array, x).astype(np.float32) if quantization_of(x) else array
    if x not in known:
        assert x.op is not None
        if x.op.name == "tfl.cast" and quantization_of(x.op.operands[0]):
            raise Unknown("it reads stored integers")
        found = evaluated(x.op, [real_values(y, start, stored, known) for y in x.op.operands])
        with np.errstate(all="ignore"):
            known[x] = found if quantization_of(x) else found.astype(x.dtype.numpy)
    return known[x]


def as_table(tf: TflBuilder, x: Value, values: Array) -> Value:
    """A constant of x's type. For floats it is quantized, to span them."""
    if values.dtype.kind != "f":
        return tf.const(values)
    if not (numbers := np.flatnonzero(~np.isnan(values))).size:
        raise Unknown("it is never a number")
    # Rounding can take an input just outside the function's domain.
    values = values[
        numbers[np.searchsorted(numbers, range(len(values))).clip(max=len(numbers) - 1)]
    ]
    finite = values[np.isfinite(values)]
    scheme = quantization_of(x) or schemes.covering(finite.min(initial=0), finite.max(initial=0))
    return schemes.constant(tf, values.astype(np.float64), scheme)


def gathered(tf: TflBuilder, table: Value, integers: Value, lowest: int) -> Value:
    """CAST reads the integers of a quantized tensor as they are stored."""
    places, wide = integers, TensorType(integers.shape, types.i32)
    if places.dtype is not types.i32:
        places = tf.create("tfl.cast", [places], [wide]).result
    if lowest:
        places = tf.tfl("add", places, tf.const(-lowest), like=wide, **NO_ACTIVATION)
    like = table.tensor_type.with_shape(integers.shape)
    return tf.tfl("gather", table, places, like=like, axis=0, batch_dims=0)


def looked_up(tf: TflBuilder, x: Value, start: Value) -> Value:
    """The end of a chain. If that is float, this is quantized."""
    if start.dtype not in (*SMALL, types.i16):
        raise Unknown("it starts from floats")
    dtype = start.dtype.numpy
    lowest, highest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    stored = np.arange(lowest, highest + 1).astype(dtype)
    return gathered(tf, as_table(tf, x, real_values(x, start, stored, {})), start, lowest)
