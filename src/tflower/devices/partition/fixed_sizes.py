"""Keeps a partitioned file from running wrongly on an input of another size than it states.

LiteRT lets an app resize even such an input. Most ops then adapt, and a RESHAPE to a fixed shape
fails. But a rewrite may also fix a size in a slice or a window, which would do neither.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tflower.backends.tflite.builder import TflBuilder
from tflower.devices.rewrites import constant
from tflower.ir.core import Op
from tflower.ir.locations import NameLoc
from tflower.ir.symbols import entry_functions
from tflower.ir.types import TensorType

_STATE_SIZES = ("tfl.average_pool_2d", "tfl.gather", "tfl.slice", "tfl.strided_slice")
_FOLLOW_SIZES = (
    "tfl.broadcast_args", "tfl.broadcast_to", "tfl.fill", "tfl.mean", "tfl.range", "tfl.shape",
    "tfl.split", "tfl.unpack", "tfl.while", "tfl.zeros_like",
)  # fmt: skip


def op_counts(module: Op) -> Counter[str]:
    return Counter(op.name for op in module.walk())


def has_fixed_sizes(before: Counter[str], after: Counter[str]) -> bool:
    gained, lost = after - before, before - after
    return any(gained[name] for name in _STATE_SIZES) or any(lost[name] for name in _FOLLOW_SIZES)


def guard_inputs(module: Op) -> Iterator[Op]:
    """Reshapes each input of fixed shape to that shape, and yields the new ops."""
    for function in entry_functions(module):
        body = function.body
        for x in body.arguments:
            if isinstance(x.type, TensorType) and x.is_static and x.rank and x.uses:
                tf = TflBuilder(body, body.first, NameLoc(f"fixed_shape_{x.index}"))
                same = tf.tfl("reshape", x, constant(tf, x.static_shape), like=x.type)
                x.replace_uses(same, lambda user: user is not same.op)  # noqa: B023
                yield tf.created[-1]
