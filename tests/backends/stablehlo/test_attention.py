"""`--tune-for cpu` computes large attention one head at a time."""

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.graphs import GraphBuilder
from tests.support.xla import run_xla
from tflower.backends.stablehlo import attention

SHAPES = {"q": (2, 3, 5, 4), "k": (2, 3, 6, 4), "v": (2, 3, 6, 7), "bias": (2, 1, 1, 6)}


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(attention, "_FEWEST_SCORES", 1)
    monkeypatch.setattr(attention, "_FEWEST_SCORES_OF_A_HEAD", 1)


def attending(path, regrouped=None, outputs=("y",), **shapes):
    graph = GraphBuilder()
    q, k, v, bias = (graph.input(name, shape) for name, shape in (SHAPES | shapes).items())
    x = graph.node("scores", "BatchMatMulV2", q, k, adj_y={"b": True})
    x = graph.node("scaled", "Mul", x, graph.const("scale", 0.5))
    x = graph.node("biased", "AddV2", bias, x)
    seen = graph.node("seen", "Greater", bias, graph.const("least", -0.5))
    x = graph.node("masked", "SelectV2", seen, x, graph.const("hidden", -9))
    if regrouped:
        x = graph.node("regrouped", "Reshape", x, graph.const("shape", regrouped, np.int32))
    graph.node("y", "BatchMatMulV2", graph.node("weights", "Softmax", x), v)
    return tflower.load(graph.save(path / "attention.pb"), outputs=list(outputs))


def loops(model, **settings):
    ops = tflower.convert(model, "stablehlo", verify=False, **settings).report["ops"]
    return ops.get("stablehlo.while", 0)


@pytest.mark.parametrize(
    ("regrouped", "shapes", "count"),
    [
        (None, {}, 1),
        (None, {"bias": (3, 5, 6)}, 1),
        (None, {"bias": (6,)}, 1),
        (None, {"k": (2, 1, 6, 4), "v": (1, 3, 6, 7)}, 1),
        ((6, 5, 6), {"v": (6, 6, 7)}, 1),
        ((3, 2, 5, 6), {"v": (3, 1, 6, 7)}, 1),
        ((6, 6, 5), {"v": (6, 5, 7)}, 0),
        (None, {"v": (2, 2, 3, 6, 7)}, 0),
    ],
)
def test_each_head_gets_its_own_operands(tmp_path, at_any_size, regrouped, shapes, count):
    feeds = {n: floats(*shape, seed=i) for i, (n, shape) in enumerate((SHAPES | shapes).items())}
    q, k, v, bias = feeds.values()
    scores = np.where(bias > -0.5, bias + q @ k.mT * 0.5, -9)
    powers = np.exp(scores.reshape(regrouped or scores.shape))
    model = attending(tmp_path, regrouped, **shapes)
    converted = tflower.convert(model, "stablehlo", tune_for="cpu", verify=False)
    assert converted.report["ops"].get("stablehlo.while", 0) == count
    expected = powers / powers.sum(-1, keepdims=True) @ v
    np.testing.assert_allclose(run_xla(converted, feeds)["y"], expected, atol=1e-5)


@pytest.mark.parametrize(
    "changes",
    [
        {"outputs": ["y", "weights"]},
        {"outputs": ["y", "scores"]},
        {"q": (2, 3, None, 4)},
        {"q": (2, 3, 5, None)},
    ],
)
def test_shared_or_dynamic_scores_stay_whole(tmp_path, at_any_size, changes):
    assert not loops(attending(tmp_path, **changes), tune_for="cpu")


@pytest.mark.parametrize(
    ("heads", "length", "tuning", "count"),
    [(8, 1024, "cpu", 1), (8, 1024, None, 0), (7, 1024, "cpu", 0), (512, 128, "cpu", 0)],
)
def test_only_many_long_heads_are_worth_a_loop(tmp_path, heads, length, tuning, count):
    model = attending(tmp_path, bias=(length,), **dict.fromkeys("qkv", (heads, length, 4)))
    assert loops(model, tune_for=tuning) == count
