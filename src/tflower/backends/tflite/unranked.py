"""Lets builtin ops follow a custom op of whose results the model does not even state the rank."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.builtins import BUILTINS
from tflower.ir import types
from tflower.ir.core import Op, Value, reachable
from tflower.ir.dims import ANY, Shape
from tflower.ir.symbols import entry_functions
from tflower.ops.core.inference import infer
from tflower.ops.core.names import tf_ops
from tflower.ops.core.registry import ELEMENT_WISE
from tflower.ops.core.semantics import HANDLES

_RANKS = {
    "tf.MatMul": 2,
    **dict.fromkeys(
        tf_ops("""AvgPool Conv2D DepthToSpace DepthwiseConv2dNative LRN MaxPool ResizeBilinear
        ResizeNearestNeighbor SpaceToDepth"""),
        4,
    ),
    **dict.fromkeys(tf_ops("AvgPool3D Conv3D MaxPool3D"), 5),
}
_WITH_A_ROW_PER_AXIS = tf_ops("MirrorPad Pad PadV2 Slice Tile Transpose")
_KEEP_SHAPE = tf_ops("BiasAdd LogSoftmax Softmax")
_ON_ANY_RANK = {"tf.Reshape": "tfl.reshape", "tf.Shape": "tfl.shape"}


def find_ranks(module: Op) -> None:
    """From the ops that need one. Failing that, element-wise ops work on a flattened tensor."""
    for function in entry_functions(module):
        alike: dict[Value, Value] = {}
        after_custom: set[Value] = set()
        for op in function.body.walk():
            if op.info.is_registered and after_custom.isdisjoint(op.operands):
                continue
            infer(op)
            for x in (x for x in op.results if not x.has_rank and x.dtype not in HANDLES):
                x.type = x.tensor_type.with_shape(next(_demanded_shapes(x), None))
            if op.name in ELEMENT_WISE and not op.result.has_rank and (data := _only_data(op)):
                tf = TflBuilder.preceding(op)
                operands = [tf.Reshape(y, [-1]) if y is data else y for y in op.operands]
                whole = tf.Reshape(
                    *tf.rebuild(op, *operands), tf.Shape(first := alike.get(data, data))
                )
                alike[whole] = first
                op.replace_with([whole])
                after_custom.add(whole)
            after_custom.update(op.results)


def _only_data(op: Op) -> Value | None:
    """The one operand that is not a scalar, if there is just one."""
    data = {x for x in op.operands if not x.has_rank or x.rank}
    return data.pop() if len(data) == 1 else None


def _with_its_shape(x: Value) -> Iterator[Value]:
    for op in (op for op in x.users if op.block is x.parent_block):
        is_alone = op.name in ELEMENT_WISE and _only_data(op) is x
        if is_alone or (op.name in _KEEP_SHAPE and op.operands[0] is x):
            yield op.result


def _demanded_shapes(x: Value) -> Iterator[Shape | None]:
    """With any other, the model would fail."""
    for y in reachable([x], _with_its_shape):
        if y.has_rank:
            yield y.tensor_type.erased.shape
        for op in (op for op in y.users if op.block is x.parent_block and op.operands[0] is y):
            if op.name in _RANKS:
                yield (ANY,) * _RANKS[op.name]
            elif op.name in _WITH_A_ROW_PER_AXIS and op.operands[1].is_static:
                yield (ANY,) * op.operands[1].size_of(0)


def lower_on_any_rank(op: Op) -> bool:
    """Whether it did. These kernels need no rank until they run."""
    name = _ON_ANY_RANK.get(op.name)
    if name is None or op.operands[0].dtype not in BUILTINS[name].dtypes:
        return False
    if any(x.dtype is not types.i32 for x in op.operands[1:]):
        return False
    op.replace_with(TflBuilder.preceding(op).create(name, op.operands, [op.result.type]).results)
    return True
