"""Small values count, rounding is told from faults, and the words claim no more than was done."""

import numpy as np
import pytest

import tflower
from tests.support.graphs import GraphBuilder, chain
from tflower.backends.tflite.builder import LOWERINGS
from tflower.building import Graph, ops
from tflower.runtimes.litert import process
from tflower.verify import rationing
from tflower.verify.distance import Yardstick

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def model(formula, *shape):
    with Graph() as graph:
        y = formula(graph.input("x", shape))
    return graph.model({"y": y})


def status(source, x, *target):
    return tflower.convert(source, *target, verify_inputs={"x": x}).report["verification"]


@pytest.fixture
def plant(monkeypatch):
    return lambda op_name, rule: monkeypatch.setitem(LOWERINGS._by_root, op_name, [rule])


@pytest.fixture
def spoil(monkeypatch):
    """Changes what one set of LiteRT's kernels gives."""

    def spoil(kernels, change):
        def call(child, *arguments, real=process.Process.call):
            found = real(child, *arguments)
            return (
                {k: change(x) for k, x in found.items()} if kernels in child._child.args else found
            )

        monkeypatch.setattr(process.Process, "call", call)

    return spoil


@pytest.mark.parametrize(
    ("found", "expected", "wrong"),
    [
        ([640, 480, 320, 0.6], [640, 480, 320, 0.7], [3]),
        ([-1e9] * 99 + [2.1], [-1e9] * 99 + [2.0], [99]),
        ([1e-7, 1, 2], [0, 1, 2], []),
        ([1e-12, 2e-12], [1e-12, 3e-12], [1]),
        ([np.inf, np.nan, 3e38], [np.inf, np.nan, np.inf], [2]),
    ],
)
def test_each_element_has_its_own_scale(found, expected, wrong):
    off = Yardstick.of(1e-3).misfits(np.float32(found), np.float32(expected))
    assert np.flatnonzero(off).tolist() == wrong


def test_only_an_error_that_the_other_elements_share_is_background():
    yardstick, expected = Yardstick.of(1e-3), floats(4000)
    expected[:40] *= 1e-4
    noisy = expected + floats(4000) * 1e-4
    off = yardstick.misfits(noisy, expected)
    few = off & (np.cumsum(off) < 40)
    assert yardstick.is_background(np.where(off & ~few, expected, noisy), expected, few)
    assert not yardstick.is_background(noisy, expected, off | (np.arange(4000) < 400))
    assert not yardstick.is_background(np.where(few, noisy, expected), expected, few)


def test_a_loose_tolerance_is_not_measured_by_a_mask():
    assert not Yardstick.of(0.1).accepts(np.float32([-1e9, 3]), np.float32([-1e9, 2]))


def test_wrong_scores_beside_pixels_are_blamed(plant):
    plant("tf.Sigmoid", lambda tf, op: tf.tfl("tanh", *op.operands, like=op.result))
    source = model(lambda x: ops.concat_v2([x * 1e4, ops.sigmoid(x, name="score")], 0), 8)
    with pytest.raises(tflower.VerificationError, match="node 'score'"):
        status(source, floats(8))


def test_what_cancellation_leaves_may_differ(plant):
    plant("tf.Cos", lambda tf, op: tf.Mul(tf.tfl("cos", *op.operands, like=op.result), 1.0000002))
    x = np.float32([1, 2, 3, 1e-3])
    assert status(model(lambda x: ops.cos(x) - 1, 4), x)["status"] == "verified"
    plant("tf.Cos", lambda tf, op: tf.Mul(tf.tfl("cos", *op.operands, like=op.result), 1.0003))
    with pytest.raises(tflower.VerificationError):
        status(model(lambda x: ops.cos(x) - 1, 4), x)


def test_an_output_that_is_all_rounding_is_not_verified(plant):
    plant("tf.Cos", lambda tf, op: tf.Mul(tf.tfl("cos", *op.operands, like=op.result), 1.0000004))
    with pytest.raises(tflower.VerificationError, match="rounding errors grow"):
        status(model(lambda x: ops.cos(x) - 1, 8), floats(8) * 1e-3)


def test_a_source_that_amplifies_its_own_quantization_is_judged_node_by_node(plant):
    x, *weights = np.random.default_rng(1).uniform(-1, 1, (11, 128, 128)).astype(np.float32)

    def layers(x):
        x = ops.cos(x * 3.0) * 5.0
        for w in weights:
            codes = ops.transpose(ops.fake_quant_with_min_max_args(x), [1, 0])
            x = ops.tanh(codes @ w / 2.0)
        return ops.cast(x * 127.0 + 128.0, "uint8")

    source = model(layers, 128, 128)
    plant("tf.Cos", lambda tf, op: tf.Mul(tf.tfl("cos", *op.operands, like=op.result), 1.00001))
    found = status(source, x)
    assert found["status"] == "skipped" and "every node matches" in found["reason"]
    plant("tf.Cos", lambda tf, op: tf.Mul(tf.tfl("cos", *op.operands, like=op.result), 1.1))
    with pytest.raises(tflower.VerificationError, match="Cos"):
        status(source, x)


def test_an_exact_tie_must_fall_the_same_way():
    def first(x):
        return ops.arg_max(ops.exp(x), 1, output_type="int32")

    def last(x):
        return 2 - first(ops.reverse_v2(x, [1]))

    x = floats(200, 3)
    assert tflower.compare(model(first, 200, 3), model(last, 200, 3), feeds={"x": x}).matches
    x[7] = [0.3, 0.3, 0.1]
    assert not tflower.compare(model(first, 200, 3), model(last, 200, 3), feeds={"x": x}).matches


def test_near_ties_excuse_a_few_elements_and_never_all():
    a = model(lambda x: ops.greater(ops.exp(x), np.float32(np.exp(0.3))), 100)
    b = model(lambda x: ops.greater(ops.exp(x) * 1.000001, np.float32(np.exp(0.3))), 100)
    x = floats(100)
    x[:2] = 0.3 - 2e-7
    assert tflower.compare(a, b, feeds={"x": x}).matches
    assert not tflower.compare(a, b, feeds={"x": np.full(100, x[0])}).matches


def test_a_fault_of_the_plain_kernels_alone_is_found(spoil, tmp_path):
    spoil("plain", lambda x: x + 1)
    with pytest.raises(tflower.VerificationError, match="on the plain kernels"):
        tflower.convert(source := chain(tmp_path / "g.pb", "Cos"))
    tflower.convert(source, output=(file := tmp_path / "m.tflite"), verify=False)
    assert not tflower.compare(source, file).matches
    assert tflower.convert(file).report["verification"]["status"] == "verified"


def test_the_plain_kernels_get_what_the_budget_allows(monkeypatch):
    monkeypatch.setitem(rationing._PRODUCTS, "default", 2 * 8 * 8 * 8)
    source, given = model(lambda x: ops.mat_mul(x, floats(8, 8)), 8, 8), [{"x": floats(8, 8)}] * 5
    for verify, runs in [(True, 2), ("thorough", 5)]:
        report = tflower.convert(source, verify=verify, verify_inputs=given).report["verification"]
        assert report["coverage"]["kernels"] == {"XNNPACK": 5, "the plain kernels": runs}
    with pytest.raises(tflower.Error, match="bad-usage"):
        tflower.convert(source, verify="hard")


def test_random_draws_are_pinned(plant):
    source = model(lambda x: ops.cos(x + ops.random_uniform([9], "float32"), name="late"), 9)
    report = status(source, floats(9))
    assert report["status"] == "skipped" and "with the draws pinned" in report["reason"]
    plant("tf.Cos", lambda tf, op: tf.tfl("sin", *op.operands, like=op.result))
    with pytest.raises(tflower.VerificationError, match="node 'late'"):
        status(source, floats(9))


def test_a_kernel_that_ignores_its_scales_is_found(monkeypatch):
    feeds = [{"x": floats(4, 64)} for _ in range(4)]
    source = model(lambda x: ops.mat_mul(x, floats(64, 64)), 4, 64)
    report = tflower.convert(source, quantize="int8", calibration=feeds).report
    assert report["verification"]["status"] == "verified"

    def call(child, *arguments, real=process.Process.call):
        found = real(child, *arguments)
        wrong = [k for k, x in found.items() if x.dtype == np.int8][-1:]
        return found | {name: (found[name] * 0.9).astype(np.int8) for name in wrong}

    monkeypatch.setattr(process.Process, "call", call)
    with pytest.raises(tflower.VerificationError, match="fully_connected does not compute"):
        tflower.convert(source, quantize="int8", calibration=feeds)


def test_the_message_says_what_was_covered(cli, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Cos", graph.input("x", [None, 3]))
    graph.node("idle", "Relu", graph.node("low", "Neg", graph.node("up", "Abs", "x")))
    feeds = tmp_path / "feeds"
    feeds.mkdir()
    for number in (1, 2):
        np.savez(feeds / f"{number}.npz", x=floats(2, 3))
    said = cli(
        "convert", graph.save(tmp_path / "g.pb"), "-o", "m.tflite", "--verify-inputs", feeds
    ).stdout
    assert "2 runs on XNNPACK, 2 runs on the plain kernels" in said
    assert "'x' as 2x3" in said and "proves little: 'idle'" in said
