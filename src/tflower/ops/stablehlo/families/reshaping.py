"""Constants, and ops that read or change a tensor's shape, or rearrange its elements."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.dims import Shape
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.shapes import inverse_permutation
from tflower.ops.stablehlo.broadcasts import broadcast, core_of, filled_out
from tflower.ops.stablehlo.rules import Imported, Importer, ints, rule
from tflower.ops.stablehlo.sizes import arranged, entries


def _sizes(tf: TfBuilder, op: Op, given: Sequence[Value]) -> Value:
    """The result's shape, which only the dynamic form of an op has as an operand."""
    if op.result.is_static or not given:
        return tf.const(op.result.static_shape, types.i32)
    return tf.cast(given[0], types.i32)


@rule("constant", "arith.constant")
def constant(tf: Importer, op: Op) -> Imported:
    if not isinstance(value := op.attrs["value"], Constant):
        raise Unknown("its elements were left out when the module was printed")
    if value.size > 1 and (element := value.single_value()) is not None:
        return broadcast(tf, tf.const(element, value.type.dtype), _sizes(tf, op, ()))
    return tf.const(value)


@rule("iota", "dynamic_iota")
def iota(tf: Importer, op: Op, *given: Value) -> Imported:
    axis, sizes = op.attrs["iota_dimension"], _sizes(tf, op, given)
    steps = tf.cast(tf.Range(0, entries(tf, sizes)[axis], 1), op.result.dtype)
    return _placed(tf, steps, [axis], sizes)


@rule("get_dimension_size")
def dimension_size(tf: Importer, op: Op, x: Value) -> Imported:
    size = tf.size(x, op.attrs["dimension"])
    return tf.const(size) if isinstance(size, int) else size


def _placed(
    tf: TfBuilder, x: Value, axes: Sequence[int], sizes: Value, shape: Shape | None = None
) -> Value:
    """A broadcast in which x's axes become these."""
    core, rank = core_of(x), sizes.size_of(0)
    own = list(axes[len(axes) - core.rank :])
    return broadcast(tf, arranged(tf, core, own, range(min(own, default=rank), rank)), sizes, shape)


@rule("broadcast_in_dim", "dynamic_broadcast_in_dim", broadcasts=True)
def broadcast_in_dim(tf: Importer, op: Op, x: Value, *given: Value) -> Imported:
    sizes = _sizes(tf, op, list(map(filled_out, given)))
    return _placed(tf, x, ints(op, "broadcast_dimensions"), sizes)


@rule("broadcast", broadcasts=True)
def add_leading_axes(tf: Importer, op: Op, x: Value) -> Imported:
    return broadcast(tf, core_of(x), _sizes(tf, op, ()))


@rule("transpose", broadcasts=True)
def transpose(tf: Importer, op: Op, x: Value) -> Imported:
    axes = ints(op, "permutation")
    if x.op is None or core_of(x) is x:
        return tf.Transpose(x, axes)
    sizes, shape = tf.GatherV2(x.op.operands[1], axes, 0), tuple(x.shape[axis] for axis in axes)
    return _placed(tf, x, inverse_permutation(axes), sizes, shape)


@rule("reshape", "dynamic_reshape", broadcasts=True)
def reshape(tf: Importer, op: Op, x: Value, *given: Value) -> Imported:
    if not given and not op.result.is_static:
        return tf.reshape(filled_out(x), op.result.shape)
    sizes = _sizes(tf, op, list(map(filled_out, given)))
    if x.rank and not core_of(x).rank:
        return broadcast(tf, core_of(x), sizes)
    return tf.Reshape(filled_out(x), sizes)


@rule("concatenate")
def concatenate(tf: Importer, op: Op, *parts: Value) -> Imported:
    return tf.ConcatV2(parts, op.attrs["dimension"]) if len(parts) > 1 else parts


@rule("reverse")
def reverse(tf: Importer, op: Op, x: Value) -> Imported:
    return tf.ReverseV2(x, axes) if (axes := ints(op, "dimensions")) else x
