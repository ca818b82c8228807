"""Random ops: their distributions on both runtimes, and what verification says of them."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.api.test_state import recorded_calls, replay
from tests.support.graphs import FLOAT, INT32, GraphBuilder
from tests.support.running import assert_matches, run_litert

COUNT = 20_000


def sized(op, **attrs):
    return lambda g: g.node(
        "y", op, g.const("size", [COUNT], np.int32), T=INT32, dtype=FLOAT, **attrs
    )


def integers(g, low=-2, high=3):
    bounds = g.const("low", low, np.int32), g.const("high", high, np.int32)
    return g.node(
        "y", "RandomUniformInt", g.const("size", [COUNT], np.int32), *bounds, T=INT32, Tout=INT32
    )


def multinomial(g):
    return g.node(
        "y", "Multinomial", g.const("logits", np.log([[1, 3]])), g.const("count", COUNT, np.int32)
    )


def with_parameter(op, value, **attrs):
    def build(g):
        operands = g.const("size", [COUNT], np.int32), g.const("parameter", value)
        return g.node("y", op, *operands, S=INT32, **attrs)

    return build


def bounded(*parameters):
    def build(g):
        size = g.const("size", [2, COUNT // 2], np.int32)
        given = [g.const(f"parameter_{i}", x) for i, x in enumerate(parameters)]
        return g.node("y", "ParameterizedTruncatedNormal", size, *given, T=INT32, dtype=FLOAT)

    return build


def shuffled(g):
    return g.node("y", "RandomShuffle", g.const("numbers", np.linspace(0, 1, COUNT)))


@pytest.mark.parametrize(
    ("build", "mean", "deviation", "low", "high"),
    [
        (sized("RandomUniform"), 0.5, 0.289, 0, 1),
        (sized("RandomStandardNormal"), 0, 1, -np.inf, np.inf),
        (sized("TruncatedNormal"), 0, 0.880, -2, 2),
        (bounded([0, 10], 1, [-2, 8], [2, 12]), 5, 5.077, -2, 12),
        (bounded(1, 2, 17, np.inf), 17.243, 0.239, 17, np.inf),
        (bounded(0, 1, -np.inf, -8), -8.121, 0.120, -np.inf, -8),
        (integers, 0, 1.414, -2, 2),
        (lambda g: integers(g, -(2**31), 2**31 - 1), 0, 1.24e9, -(2**31), 2**31 - 2),
        (multinomial, 0.75, 0.433, 0, 1),
        (with_parameter("RandomGamma", 4), 4, 2, 0, np.inf),
        (with_parameter("RandomPoisson", 4, T=None, dtype=FLOAT), 4, 2, 0, np.inf),
        (with_parameter("RandomPoissonV2", 25, T=None, R=FLOAT, dtype=INT32), 25, 5, 0, np.inf),
        (shuffled, 0.5, 0.289, 0, 1),
    ],
)
def test_distribution(tmp_path, build, mean, deviation, low, high):
    """The margin is over eight standard errors."""
    build(graph := GraphBuilder())
    model = tflower.load(graph.save(tmp_path / "random.pb"), outputs=["y"])
    for sample in (model.run({})["y"], run_litert(tflower.convert(model, verify=False), {})["y"]):
        assert sample.size == COUNT
        assert low <= sample.min() and sample.max() <= high
        assert (sample.mean(), sample.std()) == pytest.approx(
            (mean, deviation), abs=0.06 * deviation
        )
        assert (np.diff(sample.ravel()) < 0).any()


def test_random_outputs_are_not_called_verified(tmp_path):
    sized("RandomUniform")(graph := GraphBuilder())
    verification = tflower.convert(
        tflower.load(graph.save(tmp_path / "random.pb"), outputs=["y"])
    ).report["verification"]
    assert (verification["status"], verification["reason"]) == ("skipped", "random ops decide 'y'")


@pytest.mark.parametrize("name", ["generator", "generator_ops", "augmentation"])
def test_a_seed_in_a_variable_gives_the_numbers_that_tensorflow_drew(models, name):
    model, calls = tflower.load(models / name), recorded_calls(models / name)
    for signature, feed, expected in calls:
        assert_matches(model.run(feed, signature=signature), expected)
    converted = tflower.convert(models / name)
    assert converted.report["verification"]["status"] == "verified"
    replay(Interpreter(model_content=bytes(converted)), calls)


def test_other_algorithms_than_philox_are_refused(tmp_path):
    graph, uint64, threefry = GraphBuilder(), 23, 2
    size, algorithm = graph.const("size", [3], np.int32), graph.const("alg", threefry, np.int32)
    state = graph.input("key", [1], uint64), graph.input("counter", [2], uint64)
    graph.node(
        "y", "StatelessRandomUniformV2", size, *state, algorithm, T=None, dtype=FLOAT, Tshape=INT32
    )
    model = tflower.load(graph.save(tmp_path / "threefry.pb"), outputs=["y"])
    with pytest.raises(tflower.Error, match="only the Philox algorithm"):
        model.run({"key": np.uint64([1]), "counter": np.uint64([2, 3])})
    with pytest.raises(tflower.Error, match="only the Philox algorithm"):
        tflower.convert(model, verify=False)
