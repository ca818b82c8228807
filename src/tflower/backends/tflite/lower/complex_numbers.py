"""Complex numbers, for which LiteRT has next to no kernels.

Each op on them is rewritten to real ops that end in `tf.Complex(real, imag)`, which the next op
takes apart again. A complex tensor exists only where a signature, a loop or RFFT2D needs one.
"""

from __future__ import annotations

from collections.abc import Callable

from tflower.backends.tflite import complex_pairs as pairs
from tflower.backends.tflite.builder import LOWERINGS, PREPARATIONS, TflBuilder
from tflower.backends.tflite.builtins import declare
from tflower.backends.tflite.complex_pairs import Pair, is_pair, join, split
from tflower.dialects.op_defs import attribute
from tflower.ir import types
from tflower.ir.core import Op, Value, leading_to
from tflower.ir.rewrite import NO_MATCH, Outcome, Skip
from tflower.ops.core.names import tf_ops
from tflower.ops.math.matmul import flips

declare("bitcast")
declare("complex_abs", "complex<f32> complex<f64>")
declare("imag", "complex<f32> complex<f64>")
declare("real", "complex<f32> complex<f64>")


# Ops that treat the real and the imaginary parts alike, and never mix them.
_PARTWISE = tf_ops("""AddN AddV2 BatchToSpaceND BroadcastTo ConcatV2 Cumsum DepthToSpace Diag
    DiagPart DynamicPartition DynamicStitch ExpandDims ExtractImagePatches Fill GatherNd GatherV2
    MatrixBandPart MatrixDiag MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2
    MatrixDiagV3 MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 Mean MirrorPad Neg OneHot Pack Pad
    PadV2 Reshape ReverseSequence ReverseV2 Roll ScatterNd SegmentSum SelectV2 Slice SpaceToBatchND
    SpaceToDepth Split SplitV Squeeze StridedSlice Sub Sum TensorScatterAdd TensorScatterSub
    TensorScatterUpdate Tile Transpose Unpack UnsortedSegmentSum""")

_FORMULAS: dict[str, Callable[..., Pair]] = {
    "tf.Conj": pairs.conjugate,
    "tf.DivNoNan": lambda tf, a, b: pairs.unless_zero(tf, b, pairs.divide(tf, a, b)),
    "tf.Exp": pairs.exp,
    "tf.Inv": pairs.reciprocal,
    "tf.Log": pairs.log,
    "tf.Mul": pairs.multiply,
    "tf.MulNoNan": lambda tf, a, b: pairs.unless_zero(tf, b, pairs.multiply(tf, a, b)),
    "tf.Pow": pairs.power,
    "tf.RealDiv": pairs.divide,
    "tf.Reciprocal": pairs.reciprocal,
    "tf.Rsqrt": lambda tf, z: pairs.reciprocal(tf, pairs.sqrt(tf, z)),
    "tf.Sign": pairs.sign,
    "tf.Sqrt": pairs.sqrt,
    "tf.Square": lambda tf, z: pairs.multiply(tf, z, z),
    "tf.SquaredDifference": lambda tf, a, b: pairs.from_real(
        tf, tf.AddV2(*map(tf.SquaredDifference, a, b))
    ),
}


@PREPARATIONS.on(*_PARTWISE)
def apply_to_each_part(tf: TflBuilder, op: Op) -> Outcome:
    if not op.results or not op.results[0].dtype.is_complex:
        return NO_MATCH
    operands = [split(tf, x) if x.dtype.is_complex else (x, x) for x in op.operands]
    as_real = {op.results[0].dtype: types.f32}
    reals, imags = (tf.retyped(op, parts, as_real) for parts in zip(*operands, strict=True))
    return [
        join(tf, Pair(real, imag), result)
        for real, imag, result in zip(reals, imags, op.results, strict=True)
    ]


@PREPARATIONS.on(*_FORMULAS)
def by_formula(tf: TflBuilder, op: Op) -> Outcome:
    if not op.result.dtype.is_complex:
        return NO_MATCH
    return join(tf, _FORMULAS[op.name](tf, *(split(tf, z) for z in op.operands)), op.result)


@PREPARATIONS.on("tf.MatMul", "tf.BatchMatMulV2")
def complex_matmul(tf: TflBuilder, op: Op) -> Outcome:
    if not op.result.dtype.is_complex:
        return NO_MATCH
    flip_a, flip_b = flips(op)
    a, b = (split(tf, z) for z in op.operands)
    if op.name != "tf.MatMul":
        a = pairs.conjugate(tf, a) if flip_a else a
        b = pairs.conjugate(tf, b) if flip_b else b
    product = pairs.multiply(
        tf, a, b, lambda x, y: tf.BatchMatMulV2(x, y, adj_x=flip_a, adj_y=flip_b)
    )
    return join(tf, product, op.result)


@PREPARATIONS.on("tf.Einsum")
def complex_einsum(tf: TflBuilder, op: Op) -> Outcome:
    if not op.result.dtype.is_complex:
        return NO_MATCH

    def einsum(*parts: Value) -> Value:
        return tf.Einsum(parts, equation=attribute(op, "equation"))

    a, *others = (split(tf, z) for z in op.operands)
    result = pairs.multiply(tf, a, others[0], einsum) if others else a.map(einsum)
    return join(tf, result, op.result)


@PREPARATIONS.on("tf.Equal", "tf.NotEqual")
def complex_equality(tf: TflBuilder, op: Op) -> Outcome:
    if not op.operands[0].dtype.is_complex:
        return NO_MATCH
    a, b = (split(tf, z) for z in op.operands)
    if op.name == "tf.Equal":
        return tf.LogicalAnd(*map(tf.Equal, a, b))
    return tf.LogicalOr(*map(tf.NotEqual, a, b))


@PREPARATIONS.on("tf.Cast")
def complex_cast(tf: TflBuilder, op: Op) -> Outcome:
    [x], dtype = op.operands, op.result.dtype
    if dtype.is_complex:
        z = split(tf, x) if x.dtype.is_complex else pairs.from_real(tf, pairs.in_float32(tf, x))
        return join(tf, z, op.result)
    return tf.cast(split(tf, x).real, dtype) if x.dtype.is_complex else NO_MATCH


@PREPARATIONS.on("tf.Complex")
def broadcast_parts(tf: TflBuilder, op: Op) -> Outcome:
    if is_pair(op.result):
        return NO_MATCH
    shape = tf.BroadcastArgs(*map(tf.Shape, op.operands))

    def widened(part: Value) -> Value:
        part = pairs.in_float32(tf, part)
        return tf.Fill(shape, 0.0) if pairs.is_zero(part) else tf.BroadcastTo(part, shape)

    return join(tf, Pair(*op.operands).map(widened), op.result)


@PREPARATIONS.on("tf.Real", "tf.Imag", "tf.ComplexAbs")
def real_function_of_pair(tf: TflBuilder, op: Op) -> Outcome:
    if not is_pair(op.operands[0]):
        return NO_MATCH
    z = split(tf, op.operands[0])
    part = z.real if op.name == "tf.Real" else z.imag
    return tf.cast(pairs.magnitude(tf, z) if op.name == "tf.ComplexAbs" else part, op.result.dtype)


@PREPARATIONS.on("tf.Angle")
def angle_of_pair(tf: TflBuilder, op: Op) -> Outcome:
    real, imag = split(tf, op.operands[0])
    if any(x.producer("tf.RFFT") for x in leading_to([imag], lambda op: op.operands)):
        # RFFT2D gives its real bins an imaginary part of -0, which would turn π into -π.
        imag = tf.SelectV2(tf.Equal(imag, 0), 0, imag)
    return tf.cast(tf.Atan2(imag, real), op.result.dtype)


@PREPARATIONS.on("tf.Shape", "tf.Size")
def shape_of_pair(tf: TflBuilder, op: Op) -> Outcome:
    [z] = op.operands
    return tf.rebuild(op, split(tf, z).real) if is_pair(z) else NO_MATCH


@LOWERINGS.on("tf.Real", "tf.Imag", "tf.ComplexAbs")
def lower_real_function(tf: TflBuilder, op: Op) -> Outcome:
    name = {"tf.Real": "real", "tf.Imag": "imag", "tf.ComplexAbs": "complex_abs"}[op.name]
    return tf.tfl(name, *op.operands, like=op.result)


@LOWERINGS.on("tf.Complex")
def lower_complex(tf: TflBuilder, op: Op) -> Outcome:
    """No builtin makes a complex number, but one is stored as its two parts side by side."""
    if not is_pair(op.result):
        return Skip("its parts may differ in shape")
    side_by_side = tf.Pack(list(split(tf, op.result)), axis=-1)
    stored = tf.cast(side_by_side, op.result.dtype.real)
    return tf.tfl("bitcast", stored, like=op.result)
