"""Keeps LiteRT's own kernels from overwriting a tensor that is still to be read.

Its planner lets some ops write over an operand. It counts the readers of that operand, and of the
first tensor to have had the memory, but not those of the tensors that shared it in between.
"""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from tflower.backends.tflite.builder import TflBuilder
from tflower.dialects import tfl
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ops.core.names import tfl_ops

_VIEWS = tfl_ops("bitcast expand_dims reshape squeeze")
_OVERWRITTEN = {
    **dict.fromkeys(tfl_ops("add div mul sub"), 2),
    **dict.fromkeys(tfl_ops("dynamic_update_slice softmax"), 1),
}
"""How many of an op's first operands it may write over."""


def protect_shared_tensors(module: Op) -> None:
    """Such an op is given a copy."""
    for op in module.walk():
        for index in _overwritable(op) if op.name in _OVERWRITTEN else ():
            if _has_unseen_reader(x := op.operands[index]):
                tf, order = TflBuilder.preceding(op), Constant.of(np.arange(x.rank, dtype=np.int32))
                axes = tf.create(tfl.CONST, (), [order.type], {"value": order})
                with suppress(Unknown):
                    op.set_operand(index, tf.tfl("transpose", x, axes.result, like=x))


def _overwritable(op: Op) -> list[int]:
    return [
        index
        for index, x in enumerate(op.operands[: _OVERWRITTEN.get(op.name, 0)])
        if len(x.uses) == 1 and x.has_rank and _is_computed(x) and _may_fill(op.result, x)
    ]


def _is_computed(x: Value) -> bool:
    return x.op is not None and x.constant is None


def _may_fill(result: Value, x: Value) -> bool:
    """A single number is never shared."""
    if not x.is_static:
        return True
    count = math.prod(x.static_shape)
    return count > 1 and not (result.is_static and math.prod(result.static_shape) != count)


def _has_unseen_reader(x: Value) -> bool:
    while view := x.producer(*_VIEWS):
        x = view.operands[0]
        if any(user.info.terminator for user in x.users):
            return False
        if any(user is not view and user.name != "tfl.shape" for user in x.users):
            return _may_borrow(x)
    return False


def _may_borrow(x: Value) -> bool:
    """Whether it may have the memory of an earlier tensor, which has no second reader."""
    while view := x.producer(*_VIEWS):
        x = view.operands[0]
        if len(x.uses) == 1:
            return _is_computed(x)
    return bool(x.op and _overwritable(x.op))
