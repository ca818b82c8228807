"""What the recorded cases cannot show about the conversion of fake-quantized models."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflower
from tests.support.case import cases_of, floats, ints
from tests.support.running import assert_matches
from tflower.backends.tflite.integers.weights import channel_steps, step_of, unsigned_grid

NETWORKS = [case for case in cases_of("fake_quantization") if "-" not in case.name]


@pytest.mark.parametrize("case", NETWORKS, ids=str)
def test_kernels_without_xnnpack_agree(tmp_path, case):
    """A device may lack the delegate, and LiteRT's own kernels check other things."""
    (path := tmp_path / "graph.pb").write_bytes(case.graph)
    converted = tflower.convert(tflower.load(path, outputs=list(case.expected)), verify=False)
    interpreter = Interpreter(
        model_content=bytes(converted),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    found = interpreter.get_signature_runner()(**case.feeds)
    assert_matches(found, case.expected, case.tolerance)


def test_one_weight_off_the_grid_is_noticed():
    weights = ints(5000, low=-127, high=128).astype(np.float32) * np.float32(0.013)
    assert step_of(weights, 127) == pytest.approx(0.013)
    weights[1234] += 0.001
    assert step_of(weights, 127) is None


def test_float_weights_have_no_grid():
    weights = floats(4, 27)
    assert step_of(weights, 127) is None
    assert channel_steps(weights, 0, 254) is None
    assert unsigned_grid(weights) is None


def test_each_channel_keeps_its_grid_when_scaled():
    weights = np.float32([[101, -7, 3], [50, 1, -25], [0, 0, 0]]) * np.float32([[0.3], [-2], [1]])
    assert channel_steps(weights, 0, 127) == pytest.approx([0.3, 1, 0])


@pytest.mark.parametrize("zero_point", [0, 1, 77, 128, 255])
def test_unsigned_weights_may_use_all_256_values(zero_point):
    weights = (np.arange(256, dtype=np.float32) - zero_point) * np.float32(0.07)
    assert unsigned_grid(weights) == (pytest.approx(0.07), zero_point)
