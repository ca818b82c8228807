"""Broadcasts that wait until an op needs every element.

StableHLO spells out each broadcast, and tf ops need few of them. A tf.BroadcastTo is made here
without folding, so that an element-wise op can look through it, and most are never used.
"""

from __future__ import annotations

from tflower.ir.core import Value
from tflower.ir.dims import Shape
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.inference import infer

_BROADCAST = "tf.BroadcastTo"
_WAITING = "tflower.waiting"


def broadcast(tf: TfBuilder, core: Value, sizes: Value, shape: Shape | None = None) -> Value:
    """`shape` is what is known of the sizes from elsewhere."""
    op = tf.create(
        _BROADCAST, [core, sizes], [core.tensor_type.with_shape(shape)], {_WAITING: True}
    )
    if shape is None:
        infer(op)
    return core if core.shape == op.result.shape else op.result


def core_of(x: Value) -> Value:
    """What x repeats. Its axes are the last of x's."""
    return x.op.operands[0] if x.op is not None and _WAITING in x.op.attrs else x


def filled_out(x: Value) -> Value:
    if (core := core_of(x)) is x:
        return x
    assert x.op is not None
    tf, sizes, added = TfBuilder.preceding(x.op), x.op.operands[1], x.rank - core.rank
    if x.shape == (*[1] * added, *core.shape):
        whole = core
        for _ in range(added):
            whole = tf.ExpandDims(whole, 0)
    else:
        whole = tf.BroadcastTo(core, sizes) if core.rank else tf.Fill(sizes, core)
    whole.type = whole.tensor_type.refined(x.tensor_type)
    return whole
