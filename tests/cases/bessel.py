import numpy as np

from tests.support.case import floats, op

CASES = [
    op(f"Bessel{kind}", name, x, dynamic=True)
    for kind in ("I0", "I0e", "I1", "I1e")
    for name, x in {
        "small": floats(3, 4, low=-4, high=4),
        "tiny": np.float32([0, 1e-9, -1e-8]),
        "around_the_switch": np.float32([24.9, -25.1, 26]),
        "large": np.float32([-80, 79]),
    }.items()
]
