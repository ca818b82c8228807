"""Infinity in the files that `tests/cases/extremes.py` does not make: with options, or state."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.case import floats
from tests.support.running import KERNELS, assert_matches, run_litert
from tflower.building import Graph, ops

WEIGHTS = floats(4, 4)
FEEDS = {"x": floats(3, 4, seed=1), "counts": np.float32([[2], [0], [1]])}


@pytest.mark.parametrize(
    "options",
    [
        {"quantize": "float16"},
        {"quantize": "int8", "calibration": [FEEDS]},
        {"profile": "micro"},
        {"oldest_runtime": "2.3"},
    ],
    ids=lambda options: next(iter(options.values())),
)
def test_a_guard_holds_under_each_option(options):
    with Graph() as graph:
        mean = graph.input("x", [3, 4]) @ WEIGHTS / graph.input("counts", [3, 1]) * 0.5 + 1
        y = ops.select_v2(ops.is_finite(mean), mean, 0.0)
    model = graph.model({"y": y})
    expected, converted = model.run(FEEDS), tflower.convert(model, **options)
    assert not expected["y"][1].any()
    for kernels in KERNELS:
        assert_matches(run_litert(converted, FEEDS, kernels=kernels), expected, 2e-2)


@pytest.mark.parametrize("kernels", KERNELS)
def test_a_variable_keeps_its_infinity(kernels):
    with Graph() as graph:
        best = graph.variable("best", np.float32([-np.inf, -np.inf]))
        decayed = best - 1
        ops.assign_variable_op(best, ops.maximum(decayed, graph.input("x", [2])))
        y = decayed * 0.5
    converted = tflower.convert(graph.model({"y": y}), verify=False)
    run = Interpreter(
        model_content=bytes(converted), experimental_op_resolver_type=KERNELS[kernels]
    ).get_signature_runner("serving_default")
    results = [run(x=np.float32([3, -np.inf]))["y"].tolist() for _ in range(2)]
    assert results == [[-np.inf, -np.inf], [1, -np.inf]]
