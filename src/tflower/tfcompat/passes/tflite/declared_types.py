"""The quantized type that a FakeQuant op declares, as TensorFlow's converter states it.

`convert` needs the grid that the op really rounds to, which is `ops.fake_quantization.fixed_grid`.
This type is computed in doubles, and spreads the range over the whole of its storage.
"""

from __future__ import annotations

import numpy as np

from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Unknown
from tflower.ir.types import QuantizedType
from tflower.ops.core.rounding import round_away
from tflower.ops.quantized.fake_quantization import range_attributes

_NARROWEST_RANGE = 1e-6


def declared_type(op: Op, *, exact_width: bool) -> QuantizedType:
    """With `exact_width`, fewer than 8 bits use only that part of their storage."""
    ends = [x.array() for x in op.operands[1:]] or range_attributes(op)
    low, high = (end.astype(np.float64).reshape(-1) for end in ends)
    axis = op.result.rank - 1 if op.name.endswith("PerChannel") else None
    width, first = int(attribute(op, "num_bits")), int(attribute(op, "narrow_range"))
    count = 1 if axis is None else op.result.size_of(axis)
    if not (len(low) == len(high) == count and width <= 32 and np.isfinite([low, high]).all()):
        raise Unknown("its range does not suit its tensor")
    is_narrow = high - low <= _NARROWEST_RANGE
    low = np.where(is_narrow, np.minimum(low, -_NARROWEST_RANGE / 2), low)
    high = np.where(is_narrow, np.maximum(high, _NARROWEST_RANGE / 2), high)

    bits = next(bits for bits in (4, 8, 16, 32) if width <= bits)
    last = 2**bits - 1
    scales = (high - low) / (last - first)
    # From whichever end has the smaller terms, and so the smaller rounding error.
    from_low = first + np.abs(low / scales) < last + np.abs(high / scales)
    zeros = np.where(from_low, first - low / scales, last - high / scales)
    zeros = round_away(zeros.clip(first, last))
    if exact_width and 1 < width < 8:
        ratio = (last - first) / (2**width - 1 - first)
        scales, zeros = scales * ratio, 2**width - 1 - round_away((last - zeros) / ratio)
        last = 2**width - 1
    narrowed = None if (first, last) == (0, 2**bits - 1) else (first, last)
    return QuantizedType(
        False, bits, types.f32, tuple(scales.tolist()), tuple(map(int, zeros)), axis, narrowed
    )
