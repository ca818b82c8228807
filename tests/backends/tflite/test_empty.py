"""Files that must run on empty tensors and on others, one call after another."""

from collections import Counter

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.case import cases_of, floats
from tests.support.running import KERNELS, assert_matches
from tflower.building import Graph, ops

CASES = {case.name: case for case in cases_of("empty")}
GUARD = Counter(STRIDED_SLICE=2, SHAPE=1, GATHER=1, PAD=1, MUL=1)


def loaded(case, folder):
    (path := folder / "graph.pb").write_bytes(case.graph)
    inputs = dict(zip(case.feeds, case.shapes, strict=True))
    return tflower.load(path, inputs=inputs, outputs=list(case.expected))


def filled(case, size):
    feeds = enumerate(case.feeds.items())
    return {name: floats(*(n or size for n in x.shape), seed=seed) for seed, (name, x) in feeds}


def runner(converted, kernels):
    content, resolver = bytes(converted), KERNELS[kernels]
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    return interpreter.get_signature_runner()


@pytest.mark.parametrize("case", CASES.values(), ids=str)
def test_calls_go_from_empty_to_full_and_back(case, tmp_path):
    model = loaded(case, tmp_path)
    converted, nothing = tflower.convert(model, verify=False), (case.feeds, case.expected)
    one, three = ((feeds, model.run(feeds)) for feeds in (filled(case, 1), filled(case, 3)))
    for kernels in KERNELS:
        # XNNPACK chooses its ops at the first call, and takes fewer if a tensor is then empty.
        for calls in ([nothing, three, nothing], [three, nothing, one, nothing]):
            run = runner(converted, kernels)
            for feeds, expected in calls:
                assert_matches(run(**feeds), expected, case.tolerance)


@pytest.mark.parametrize("mode", ["dynamic", "float16", "int8"])
@pytest.mark.parametrize(
    "name",
    ["segmentation", "similarities", "softmax", "map", "first_step", "extremes", "no_products"],
)
def test_quantized_files_take_empty_tensors(name, mode, tmp_path):
    case = CASES[name]
    samples = [filled(case, size) for size in (3, 9)]
    settings = {"calibration": samples} if mode == "int8" else {}
    model = loaded(case, tmp_path)
    converted = tflower.convert(model, quantize=mode, verify=False, **settings)
    for kernels in KERNELS:
        run = runner(converted, kernels)
        for feeds, expected in [(samples[0], model.run(samples[0])), (case.feeds, case.expected)]:
            assert_matches(run(**feeds), expected, 0.1)


@pytest.mark.parametrize("name", ["segmentation", "attention_on_no_steps"])
def test_one_guard_serves_many_layers(name, tmp_path):
    assert tflower.convert(loaded(CASES[name], tmp_path), verify=False).report["ops"]["PAD"] == 1


def builtins_of(build, *shape):
    with Graph() as graph:
        y = build(graph.input("x", shape))
    return Counter(tflower.convert(graph.model({"y": y}), verify=False).report["ops"])


def convolved(x):
    return ops.conv2d(x, floats(3, 3, 3, 2), [1, 1, 1, 1], "SAME")


def test_only_a_size_that_can_be_zero_is_guarded():
    longer = lambda x: ops.softmax(ops.concat_v2([x, floats(1)], 0))  # noqa: E731
    assert builtins_of(ops.softmax, "n") == GUARD + Counter(SOFTMAX=1)
    assert builtins_of(longer, "n") == Counter(CONCATENATION=1, SOFTMAX=1)
    assert builtins_of(convolved, "n", 4, 4, 3) == GUARD + Counter(CONV_2D=1)
    assert builtins_of(convolved, 1, "height", "width", 3) == Counter(CONV_2D=1)


def test_the_gpu_delegate_gets_no_guard(tmp_path):
    converted = tflower.convert(loaded(CASES["softmax"], tmp_path), profile="gpu", verify=False)
    assert converted.report["ops"] == {"SOFTMAX": 1}


def test_a_guard_is_made_of_integer_ops(tmp_path):
    case = CASES["segmentation"]
    settings = {"profile": "integer-only", "calibration": [filled(case, 3)], "verify": False}
    converted = tflower.convert(loaded(case, tmp_path), **settings)
    run = runner(converted, "xnnpack")
    for count in (2, 0):
        assert run(in0=np.ones((count, 4, 4, 3), np.int8))["out0"].shape == (count, 4, 4, 6)


def test_a_classifier_keeps_its_ops():
    classify = lambda x: ops.mean(convolved(x), [1, 2])  # noqa: E731
    assert builtins_of(classify, "n", 4, 4, 3) == Counter(CONV_2D=1, MEAN=1)


def test_a_window_that_is_a_little_too_large_fits_no_times():
    with Graph() as graph:
        y = ops.max_pool(graph.input("x", [1, "n", 4, 1]), [1, 4, 4, 1], [1, 2, 2, 1], "VALID")
    assert graph.model({"y": y}).run({"x": floats(1, 1, 4, 1)})["y"].shape == (1, 0, 1, 1)
