import numpy as np

from tests.support.case import Case, floats, op

SQUARES, RHS = floats(3, 4, 4), floats(3, 4, 2)
DOMINANT = SQUARES + 9 * np.eye(4, dtype=np.float32)
NEEDS_EXCHANGE = np.float32([[0, 2, 1], [0, 0, 3], [5, 1, 0]])
SINGULAR = np.float32([[1, 2, 3], [2, 4, 6], [0, 0, 1]])
BATCH = [[None, 4, 4]]
LARGE = floats(17, 17) + 20 * np.eye(17, dtype=np.float32)
COMPLEX = (DOMINANT + 1j * floats(3, 4, 4, seed=1))[:1].astype(np.complex64)
# Eigenvalues that are complex, and a matrix with too few eigenvectors.
TURNS = np.float32([[[-1, -3, 0], [2, -1, 1], [0, 0.5, 4]], [[4, 1, 0], [0, 4, 1], [0, 0, 4]]])
DEGENERATE = np.float32([np.ones((4, 3)), np.eye(4, 3), np.zeros((4, 3))])


def svd(tf, x):
    """The vectors' signs are arbitrary."""
    return [tf.abs(part) for part in tf.linalg.svd(x)]


def whole_svd(tf, x):
    """What holds of any SVD, even where the vectors are arbitrary."""
    values, left, right = tf.linalg.svd(x, full_matrices=True)
    count = tf.shape(values)[-1]
    scaled = left[..., :count] * tf.cast(values, x.dtype)[..., None, :]
    products = [tf.matmul(side, side, adjoint_a=True) for side in (left, right)]
    return [values, tf.matmul(scaled, right[..., :count], adjoint_b=True), *products]


def whole_eigen(tf, x):
    values, vectors = tf.linalg.eigh(x)
    return [values, tf.matmul(vectors * values[..., None, :], vectors, adjoint_b=True)]


def whole_qr(tf, x):
    q, r = tf.linalg.qr(x, full_matrices=True)
    return [q @ r, tf.matmul(q, q, adjoint_a=True)]


def fit(name, matrix, penalty=0.0, **keywords):
    rhs = floats(*matrix.shape[:-1], 2)
    return op("MatrixSolveLs", name, matrix, rhs, penalty, dynamic=True, **keywords)


CASES = [
    op("Cross", "floats", floats(2, 3), floats(2, 3, seed=1), dynamic=True),
    op("MatrixInverse", "batch", SQUARES, shapes=BATCH, dynamic=True),
    op("MatrixInverse", "adjoint", NEEDS_EXCHANGE, adjoint=True),
    op("MatrixInverse", "large", LARGE[::-1]),
    op("MatrixInverse", "complex", COMPLEX, adjoint=True),
    op("MatrixInverse", "empty", floats(2, 0, 0), dynamic=True),
    op("MatrixSolve", "batch", SQUARES, RHS, dynamic=True),
    op("MatrixSolve", "adjoint", NEEDS_EXCHANGE, floats(3, 1), adjoint=True),
    *(
        op(
            "MatrixTriangularSolve",
            f"lower_{lower}_adjoint_{adjoint}",
            DOMINANT,
            RHS[0],
            lower=lower,
            adjoint=adjoint,
            dynamic=True,
        )
        for lower in (False, True)
        for adjoint in (False, True)
    ),
    op("Cholesky", "reads_lower_half", DOMINANT, shapes=BATCH, dynamic=True),
    op("Lu", "batch", SQUARES, dynamic=True),
    op("MatrixDeterminant", "batch", SQUARES, shapes=BATCH, dynamic=True),
    op("MatrixDeterminant", "singular", np.stack([SINGULAR, NEEDS_EXCHANGE])),
    op("MatrixDeterminant", "complex", COMPLEX),
    op("MatrixDeterminant", "graded", np.diag(np.float32([1e20] * 3 + [-1e-20] * 3))),
    op("LogMatrixDeterminant", "batch", SQUARES),
    op("Qr", "tall", floats(2, 4, 3), dynamic=True),
    op("Qr", "wide", floats(2, 3, 5)),
    op("Qr", "complex", COMPLEX[..., :2]),
    Case("degenerate_qr", whole_qr, [np.stack([SINGULAR, 0 * SINGULAR])[..., :2]]),
    Case("svd_wide", svd, [floats(2, 3, 5)], dynamic=True),
    Case("svd", svd, [floats(2, 4, 3)]),
    Case("degenerate_svd", whole_svd, [DEGENERATE]),
    Case("degenerate_svd_complex", whole_svd, [COMPLEX[:, [0, 0]]]),
    Case("singular_values", lambda tf, x: tf.linalg.svd(x, compute_uv=False), [RHS]),
    Case("graded_singular_values", lambda tf, x: tf.linalg.svd(x, compute_uv=False), [RHS * 1e30]),
    Case("eigen", lambda tf, x: [tf.abs(part) for part in tf.linalg.eigh(x)], [SQUARES]),
    Case("degenerate_eigen", whole_eigen, [1 - np.eye(5, dtype=np.float32)], dynamic=True),
    fit("tall", floats(2, 5, 3)),
    fit("wide_with_penalty", floats(3, 5), 0.5),
    fit("degenerate", np.float32([[1, 2, 3], [2, 4, 6], [1, 0, 1], [0, 0, 0]]), fast=False),
    Case(
        "least_squares",
        lambda tf, x: tf.linalg.lstsq(x[:, :3], x[:, 3:]),
        [floats(7, 4)],
        shapes=[[None, 4]],
    ),
    op("MatrixSquareRoot", "covariance", SQUARES[0] @ SQUARES[0].T, dynamic=True),
    op("MatrixSquareRoot", "turns", TURNS),
    op("MatrixSquareRoot", "complex", COMPLEX),
    Case("spectral_norm", lambda tf, x: tf.norm(x, 2, (-2, -1)), [RHS]),
    Case("exponential", lambda tf, x: tf.linalg.expm(x), [SQUARES], shapes=BATCH),
    op("TridiagonalSolve", "batch", floats(3, 3, 4), RHS, dynamic=True),
    op("TridiagonalSolve", "needs_exchange", np.float32([[2] * 6, [0] * 6, [1] * 6]), floats(6, 1)),
    op("TridiagonalSolve", "one_row", floats(3, 1), floats(1, 2), partial_pivoting=False),
    op("TridiagonalMatMul", "batch", *floats(3, 3, 1, 4), RHS, dynamic=True),
    op("BandedTriangularSolve", "lower", floats(2, 4, low=1, high=3), RHS, dynamic=True),
    op("BandedTriangularSolve", "upper", floats(3, 4, low=1, high=3), RHS[0], lower=False),
]
