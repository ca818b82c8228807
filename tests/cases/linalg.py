import numpy as np

from tests.support.case import Case, floats, op

SQUARES, RHS = floats(3, 4, 4), floats(3, 4, 2)
DOMINANT = SQUARES + 9 * np.eye(4, dtype=np.float32)
NEEDS_EXCHANGE = np.float32([[0, 2, 1], [0, 0, 3], [5, 1, 0]])
SINGULAR = np.float32([[1, 2, 3], [2, 4, 6], [0, 0, 1]])
BATCH = [[None, 4, 4]]


def svd(tf, x):
    """The vectors' signs are arbitrary."""
    return [tf.abs(part) for part in tf.linalg.svd(x)]


CASES = [
    op("Cross", "floats", floats(2, 3), floats(2, 3, seed=1), dynamic=True),
    op("MatrixInverse", "batch", SQUARES, shapes=BATCH),
    op("MatrixInverse", "adjoint", NEEDS_EXCHANGE, adjoint=True),
    op(
        "MatrixInverse", "large", floats(17, 17) + 20 * np.eye(17, dtype=np.float32), converts=False
    ),
    op("MatrixSolve", "batch", SQUARES, RHS),
    op("MatrixSolve", "adjoint", NEEDS_EXCHANGE, floats(3, 1), adjoint=True),
    *(
        op(
            "MatrixTriangularSolve",
            f"lower_{lower}_adjoint_{adjoint}",
            DOMINANT,
            RHS[0],
            lower=lower,
            adjoint=adjoint,
        )
        for lower in (False, True)
        for adjoint in (False, True)
    ),
    op("Cholesky", "reads_lower_half", DOMINANT, shapes=BATCH),
    op("MatrixDeterminant", "batch", SQUARES, shapes=BATCH),
    op("MatrixDeterminant", "singular", np.stack([SINGULAR, NEEDS_EXCHANGE])),
    op("LogMatrixDeterminant", "batch", SQUARES),
    op("Qr", "tall", floats(2, 4, 3), converts=False),
    op("Qr", "wide", floats(2, 3, 5), converts=False),
    Case("svd_wide", svd, [floats(2, 3, 5)], converts=False),
    Case("svd", svd, [floats(2, 4, 3)], converts=False),
    Case(
        "singular_values", lambda tf, x: tf.linalg.svd(x, compute_uv=False), [RHS], converts=False
    ),
    Case(
        "eigen",
        lambda tf, x: [tf.abs(part) for part in tf.linalg.eigh(x)],
        [SQUARES],
        converts=False,
    ),
]
