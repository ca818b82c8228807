"""Ops that make, reshape, cut, join or pad tensors."""

from __future__ import annotations

from tflower.frontends.tflite.raising.rules import raising, same_operands
from tflower.ir.core import Op, Value
from tflower.ops.array.slicing import MASKS
from tflower.ops.core.builder import TfBuilder

same_operands(
    batch_to_space_nd="BatchToSpaceND", dynamic_update_slice="XlaDynamicUpdateSlice",
    expand_dims="ExpandDims", matrix_diag="MatrixDiag", matrix_set_diag="MatrixSetDiag", pad="Pad",
    rank="Rank", reverse_sequence="ReverseSequence", reverse_v2="ReverseV2", slice="Slice",
    space_to_batch_nd="SpaceToBatchND", squeeze="Squeeze", transpose="Transpose",
)  # fmt: skip


def scalar(tf: TfBuilder, x: Value) -> Value:
    """The kernels take a vector of one element wherever TensorFlow takes a scalar."""
    return tf.reshape(x, ())


@raising("shape")
def shape(tf: TfBuilder, x: Value, *, op: Op) -> Value:
    return tf.Shape(x, out_type=op.result.dtype)


@raising("reshape")
def reshape(
    tf: TfBuilder, x: Value, sizes: Value | None = None, *, new_shape: tuple[int, ...] = ()
) -> Value:
    """Old files have the sizes in an option, where [0] stands for a scalar."""
    if sizes is not None and (not sizes.has_rank or sizes.rank == 1):
        return tf.Reshape(x, sizes)
    return tf.Reshape(x, [] if new_shape == (0,) else list(new_shape))


@raising("strided_slice")
def strided_slice(
    tf: TfBuilder, x: Value, begin: Value, end: Value, steps: Value, *, offset: bool = False, op: Op
) -> Value:
    end = tf.AddV2(begin, end) if offset else end
    return tf.StridedSlice(x, begin, end, steps, **op.pick(*MASKS))


@raising("concatenation")
def concatenate(tf: TfBuilder, *parts: Value, axis: int) -> Value:
    return tf.ConcatV2(parts, int(axis)) if len(parts) > 1 else parts[0]


@raising("pack")
def pack(tf: TfBuilder, *parts: Value, axis: int) -> Value:
    return tf.Pack(parts, axis=axis)


@raising("unpack")
def unpack(tf: TfBuilder, x: Value, *, axis: int, op: Op) -> list[Value]:
    return tf.call("Unpack", x, axis=axis, num=len(op.results))


@raising("split")
def split(tf: TfBuilder, axis: Value, x: Value, *, op: Op) -> list[Value]:
    return tf.call("Split", scalar(tf, axis), x, num_split=len(op.results))


@raising("split_v")
def split_unevenly(tf: TfBuilder, x: Value, sizes: Value, axis: Value, *, op: Op) -> list[Value]:
    return tf.call("SplitV", x, sizes, scalar(tf, axis), num_split=len(op.results))


@raising("padv2")
def pad_with(tf: TfBuilder, x: Value, paddings: Value, filler: Value | None = None) -> Value:
    return tf.Pad(x, paddings) if filler is None else tf.PadV2(x, paddings, scalar(tf, filler))


@raising("mirror_pad")
def mirror_pad(tf: TfBuilder, x: Value, paddings: Value, *, mode: str) -> Value:
    return tf.MirrorPad(x, paddings, mode=mode)


@raising("depth_to_space", "space_to_depth")
def move_blocks(tf: TfBuilder, x: Value, *, block_size: int, op: Op) -> Value:
    move = tf.DepthToSpace if op.name == "tfl.depth_to_space" else tf.SpaceToDepth
    return move(x, block_size=block_size)


@raising("one_hot")
def one_hot(tf: TfBuilder, indices: Value, *numbers: Value, axis: int) -> Value:
    return tf.OneHot(indices, *(scalar(tf, x) for x in numbers), axis=axis)


@raising("random_uniform", "random_standard_normal")
def random(tf: TfBuilder, sizes: Value, *, op: Op) -> Value:
    draw = tf.RandomUniform if op.name == "tfl.random_uniform" else tf.RandomStandardNormal
    return draw(sizes, dtype=op.result.dtype, **op.pick("seed", "seed2"))


@raising("multinomial")
def multinomial(tf: TfBuilder, logits: Value, count: Value, *, op: Op) -> Value:
    return tf.Multinomial(logits, count, output_dtype=op.result.dtype, **op.pick("seed", "seed2"))
