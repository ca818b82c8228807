"""What counts as true in a condition."""

import numpy as np

from tests.support.case import floats, op

CASES = [
    op("ToBool", "zero", np.float32(0)),
    op("ToBool", "number", np.int32(3)),
    op("ToBool", "zeros", np.zeros(2, np.float32)),
    op("ToBool", "empty", floats(0, 2)),
]
