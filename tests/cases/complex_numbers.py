import numpy as np

from tests.support.case import Case, bools, const, floats, op


def complexes(*shape, seed=0, dtype=np.complex64):
    return np.asarray(floats(*shape, seed=seed) + 1j * floats(*shape, seed=seed + 100), dtype)


Z, W = complexes(2, 3), complexes(2, 3, seed=1)
AXES = np.array([0, 1, -1, 1j, -1j, -2 + 3j], np.complex64)
REAL, IMAG = floats(2, 3), floats(2, 3, seed=1)


def between_parts(name, function, **fields):
    """Complex values exist only inside the graph."""

    def build(tf, real, imag):
        result = function(tf, tf.complex(real, imag))
        return tf.math.real(result), tf.math.imag(result)

    return Case(name, build, [REAL, IMAG], dynamic=True, **fields)


CASES = [
    op("Complex", "plain", REAL, IMAG, builtins="PACK BITCAST", dynamic=True),
    op("Complex", "broadcast", floats(2, 1), floats(3), dynamic=True),
    op("Complex", "scalar", floats(), floats(seed=1)),
    op("Complex", "infinite", np.float32([1, np.inf]), np.float32([np.inf, 2])),
    op("Complex", "empty", floats(0, 3), floats(0, 3)),
    op("Real", "plain", Z, builtins="REAL", dynamic=True),
    op("Imag", "plain", Z, builtins="IMAG", dynamic=True),
    op("ComplexAbs", "plain", Z, builtins="COMPLEX_ABS", dynamic=True),
    op("Angle", "axes", AXES, dynamic=True),
    op("ConjugateTranspose", "complex", Z, [1, 0], dynamic=True),
    op("ConjugateTranspose", "real", REAL, [1, 0], builtins="TRANSPOSE"),
    op("Cast", "from_float", REAL, DstT=np.complex64, dynamic=True),
    op("Cast", "to_float", Z, DstT=np.float32, builtins="REAL"),
    op("Cast", "wider", Z, DstT=np.complex128),
    *(
        op(name, "plain", Z, dynamic=True)
        for name in "Conj Neg Exp Square Log Sqrt Rsqrt Reciprocal ZerosLike OnesLike".split()
    ),
    op("Sign", "axes", AXES),
    op("Sqrt", "axes", AXES),
    *(
        op(name, "broadcast", Z, complexes(3), dynamic=True)
        for name in "AddV2 Sub Mul Div RealDiv Pow SquaredDifference".split()
    ),
    op(
        "Mul",
        "double",
        *(complexes(3, seed=seed, dtype=np.complex128) for seed in (0, 1)),
        allow_float32=True,
    ),
    op("Mul", "by_i", Z, const(np.complex64(1j))),
    op("Mul", "by_zero", complexes(3), const(np.zeros((2, 3), np.complex64))),
    op("RealDiv", "tiny", Z * np.float32(1e-25), W * np.float32(1e-25)),
    op("DivNoNan", "zero", complexes(6), AXES),
    op("Equal", "axes", AXES, AXES.conj()),
    op("NotEqual", "axes", AXES, AXES.conj()),
    op("AddN", "three", [Z, W, Z]),
    op("MatMul", "plain", Z, complexes(3, 4), dynamic=True),
    op("MatMul", "flipped", Z, const(complexes(4, 2)), transpose_a=True, transpose_b=True),
    op("BatchMatMulV2", "adjoint", complexes(2, 3, 4), complexes(5, 3), adj_x=True, adj_y=True),
    op("Einsum", "product", [Z, complexes(4, 3)], equation="ij,kj->ki"),
    between_parts("sum", lambda tf, z: tf.reduce_sum(z, -1), builtins="SUM SUM"),
    between_parts("mean", lambda tf, z: tf.reduce_mean(z, 0)),
    op("Cumsum", "last", Z, 1),
    op("ConcatV2", "mixed", [Z, const(W)], 1),
    between_parts("split", lambda tf, z: tf.split(z, 3, 1)[1]),
    op("PadV2", "value", Z, [[0, 1], [2, 0]], const(np.complex64(1 - 2j))),
    op("SelectV2", "plain", bools(2, 3), Z, W, dynamic=True),
    between_parts("parts_cancel", lambda tf, z: -z, builtins="NEG NEG"),
    between_parts("slice_and_tile", lambda tf, z: tf.tile(z[:, ::-1][1:], [2, 2])),
    between_parts("gather", lambda tf, z: tf.gather(tf.transpose(z), [2, 0])),
    between_parts("own_shape", lambda tf, z: tf.reshape(z * z, [tf.shape(z)[1], -1])),
    between_parts("stack", lambda tf, z: tf.stack([z, tf.math.conj(z)], -1)),
    Case(
        "polar",
        lambda tf, r, phase: tf.math.imag(
            tf.cast(r, tf.complex64) * tf.exp(1j * tf.cast(phase, tf.complex64))
        ),
        [REAL, IMAG],
        builtins="SIN MUL",
        dynamic=True,
    ),
    Case("magnitude", lambda tf, a, b: tf.abs(tf.complex(a, b)), [REAL, IMAG], dynamic=True),
]
