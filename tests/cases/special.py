import numpy as np

from tests.support.case import const, floats, op

ORDERS, POINTS = floats(3, 1, low=0.1, high=9), floats(8, low=0.1, high=15)
LARGE = np.float32([[30], [1e3], [4e4]])
DOUBLES = floats(9, low=0.1, high=20, dtype=np.float64)

CASES = [
    *(
        case
        for name in ("Lgamma", "Digamma")
        for case in [
            op(name, "small", floats(4, 9, low=0.05, high=4), dynamic=True),
            op(name, "negative", floats(20, low=-9, high=0)),
            op(name, "large", np.float32([50, 1e4, 1e20])),
            op(name, "poles", np.float32([0, -1, -7, 5])),
            op(name, "float64", floats(9, low=-5, high=9, dtype=np.float64), allow_float32=True),
        ]
    ),
    op("Erfinv", "plain", floats(5, 20, low=-1, high=1), dynamic=True),
    op("Erfinv", "edges", np.float32([-1, 1, 0, 0.9999, -0.999])),
    op("Ndtri", "plain", floats(5, 20, low=0, high=1), dynamic=True),
    op("Ndtri", "tails", np.float32([0, 1e-36, 1e-20, 1e-8, 1e-4, 0.5, 0.9999999, 1])),
    *(
        case
        for name in ("Igamma", "Igammac")
        for case in [
            op(name, "plain", ORDERS, POINTS, dynamic=True),
            op(name, "edges", np.float32([[2], [0], [-1]]), np.float32([0, 1e-30, 1e30, -1])),
            op(
                name, "large_edges", np.float64(LARGE), np.float64(LARGE + LARGE**0.5 * floats(5)),
                allow_float32=True,
            ),
        ]
    ),
    op("IgammaGradA", "plain", ORDERS, POINTS, dynamic=True),
    op("Betainc", "plain", const(POINTS), const(POINTS[::-1]), POINTS / 16, dynamic=True),
    op("Betainc", "edges", *np.float32([[2, 2, 2, 0, 1], [3, 3, 3, 3, 0], [0, 1, 2, 0.5, 0.5]])),
    op("Betainc", "lopsided_edges", DOUBLES, 300.0, DOUBLES[::-1] / 400, allow_float32=True),
    op("Zeta", "plain", const(ORDERS + 1), POINTS, dynamic=True),
    op("Zeta", "edges", np.float32([[0.5], [1], [2], [3], [2.5]]), np.float32([-2, -1.3, 0, 2])),
    op("Polygamma", "plain", const(np.float32([[0], [1], [2], [5]])), POINTS + 1, dynamic=True),
    op("Polygamma", "edges", np.float32([[1], [2], [0.5]]), np.float32([-2.4, -1, 1e4])),
]  # fmt: skip
