import numpy as np

from tests.support.case import bools, floats, ints, op

X, ALIGNMENTS = floats(2, 3, 4), ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")

CASES = [
    op("MatrixDiag", "plain", floats(2, 3), builtins="MATRIX_DIAG", dynamic=True),
    op("MatrixDiag", "bools", bools(3), dynamic=True),
    op("MatrixDiagV2", "above", floats(2, 3), 1, -1, -1, 9.0, dynamic=True),
    op("MatrixDiagV2", "band", floats(2, 3), [-1, 0], 3, 4, 0.0, dynamic=True),
    op("MatrixDiagV3", "main", ints(3), 0, -1, -1, 0, builtins="MATRIX_DIAG", dynamic=True),
    op("MatrixDiagV3", "rows_given", floats(2), -1, 5, -1, 0.0, dynamic=True),
    op("MatrixDiagV3", "sizes_fed", floats(2), 0, np.int32(-1), np.int32(4), 0.0, dynamic=True),
    op("MatrixDiagPart", "plain", X, dynamic=True),
    op("MatrixDiagPartV2", "band", X, [-2, 1], 9.0, dynamic=True),
    op("MatrixDiagPartV3", "below", X, -1, 0.0, dynamic=True),
    op("MatrixDiagPartV3", "fed_k", X, np.int32(1), 0.0, converts=False),
    op("MatrixSetDiag", "wide", X, floats(2, 3), builtins="MATRIX_SET_DIAG", dynamic=True),
    op("MatrixSetDiagV2", "above", X, floats(2, 2), 2, dynamic=True),
    *(
        case
        for align in ALIGNMENTS
        for case in [
            op(
                "MatrixDiagV3",
                align,
                floats(2, 4, 3),
                [-1, 2],
                3,
                4,
                9.0,
                align=align,
                dynamic=True,
            ),
            op("MatrixDiagPartV3", align, X, [-1, 2], 9.0, align=align, dynamic=True),
            op("MatrixSetDiagV3", align, X, floats(2, 5, 3), [-2, 2], align=align, dynamic=True),
        ]
    ),
    op("Diag", "matrix", floats(2, 3), dynamic=True),
    op("DiagPart", "four_axes", floats(2, 3, 2, 3), dynamic=True),
]
