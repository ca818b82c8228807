import numpy as np

from tests.support.case import floats, op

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
]
