"""Indices: JAX wraps a negative one, clamps it, and may test that it was in range."""

from __future__ import annotations

from tflower.analysis.loop_counters import bounds
from tflower.dialects.tf import WHILE
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Dim
from tflower.ir.rewrite import LATE, Outcome, Skip
from tflower.ops.array.reshaping import RESHAPES
from tflower.ops.control.loops import blocks
from tflower.ops.core.builder import TfBuilder
from tflower.ops.stablehlo.patterns import RAISINGS, Bindings, match
from tflower.ops.stablehlo.sizes import dim_of, is_size

_DEEPEST = 6


def _range_of(x: Value, depth: int = _DEEPEST) -> tuple[Dim, Dim]:
    """The least and the greatest that an integer scalar can be."""
    if x.constant is not None or is_size(x):
        return dim_of(x), dim_of(x)
    if depth and (op := x.producer("tf.AddV2", "tf.Sub")):
        (a, b), (c, d) = (_range_of(y, depth - 1) for y in op.operands)
        return (a + c, b + d) if op.name == "tf.AddV2" else (a - d, b - c)
    loop = x.block.parent if x.block else None
    if loop is not None and loop.name == WHILE and x.block is blocks(loop)[1]:
        for bound in bounds(loop):
            if bound and (bound.position, bound.stride) == (x.index, 1):
                return dim_of(loop.operands[x.index]), bound.end - 1
    raise Unknown("")


def _is_at_least(a: Value, b: Value) -> bool:
    gap = _range_of(a)[0] - _range_of(b)[1]
    return isinstance(gap, int) and gap >= 0


@RAISINGS.on("tf.Maximum", "tf.Minimum", "tf.Less", priority=LATE)
def settle_by_range(tf: TfBuilder, op: Op) -> Outcome:
    """A loop's counter needs none of that."""
    a, b = op.operands
    if op.result.rank or a.dtype not in (types.i32, types.i64):
        return Skip("")
    if op.name == "tf.Less":
        return tf.const(False) if _is_at_least(a, b) else Skip("")
    is_idle = _is_at_least(a, b) if op.name == "tf.Maximum" else _is_at_least(b, a)
    return a if is_idle else Skip("")


def _unwrapped(index: Value, last: Value) -> Bindings:
    """The i and n of `i + n if i < 0 else i`, where the last place is n - 1."""
    found = match(index, ("SelectV2", ("Less", "i", 0), ("AddV2", "i", "n"), "i"))
    if not found or index.dtype is not types.i32 or last.rank or found["n"].rank:
        raise Unknown("")
    if found["n"].item() != last.item() + 1 or last.item() < 0:
        raise Unknown("")
    return found


def _clamped(tf: TfBuilder, i: Value, n: Value) -> Value:
    return tf.Minimum(tf.Maximum(i, -n.item()), n.item() - 1)


@RAISINGS.on("tf.Minimum", priority=LATE)
def clamp_before_wrapping(tf: TfBuilder, op: Op) -> Outcome:
    """A remainder then does the wrapping, in one op and not three."""
    if not (found := match(op.result, ("Minimum", ("Maximum", "index", 0), "last"))):
        return Skip("")
    found = _unwrapped(found["index"], found["last"])
    return tf.FloorMod(_clamped(tf, **found), found["n"])


@RAISINGS.on("tf.LogicalAnd")
def in_range_if_not_clamped(tf: TfBuilder, op: Op) -> Outcome:
    test = ("LogicalAnd", ("GreaterEqual", "index", 0), ("LessEqual", "index", "last"))
    if not (found := match(op.result, test)) or found["index"].shape != op.result.shape:
        return Skip("")
    reshape, last = found["index"].producer(*RESHAPES), found["last"].filled_with()
    if last is None:
        return Skip("")
    found = _unwrapped(reshape.operands[0] if reshape else found["index"], tf.const(last))
    is_inside = tf.Equal(_clamped(tf, **found), found["i"])
    if reshape is None:
        return is_inside
    return tf.call(reshape.name[3:], is_inside, *reshape.operands[1:], **reshape.attrs)
