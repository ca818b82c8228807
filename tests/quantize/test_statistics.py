"""The shortcuts in calibration's statistics lose nothing that is read."""

import numpy as np
import pytest

from tflower.ir import types
from tflower.ir.core import Block
from tflower.quantize.statistics import Channels, Histogram


@pytest.mark.parametrize("shape", [(1, 3), (3000, 3), (1024, 16), (257, 16), (9, 5000)])
def test_every_row_counts_for_the_extremes(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    x[0, 0], x[-1, 1], x[len(x) // 2, 2] = -9, 9, np.nan
    channels = Channels(Block().add_argument(types.TensorType(shape, types.f32)))
    channels.add([x], 0, 100)
    np.testing.assert_array_equal([channels.low, channels.high], [x.min(0), x.max(0)])


def test_a_histogram_bins_only_the_values_that_could_be_clamped():
    histogram = Histogram(-4, 12)
    histogram.add([np.float32([-9, -1.5, -0.5, 0, 0, 2, 3.5, 12])])
    assert histogram.total == 6
    assert list(histogram.centers[histogram.counts > 0]) == [-4, -1.5, 3.5, 12]
