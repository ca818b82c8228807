"""Random ops: their distributions on both runtimes, and what verification says of them."""

import numpy as np
import pytest

import tflower
from tests.graphs import FLOAT, INT32, GraphBuilder
from tests.support import run_litert

COUNT = 20_000


def sized(op, **attrs):
    return lambda g: g.node(
        "y", op, g.const("size", [COUNT], np.int32), T=INT32, dtype=FLOAT, **attrs
    )


def integers(g):
    bounds = g.const("low", -2, np.int32), g.const("high", 3, np.int32)
    return g.node(
        "y", "RandomUniformInt", g.const("size", [COUNT], np.int32), *bounds, T=INT32, Tout=INT32
    )


def multinomial(g):
    return g.node(
        "y", "Multinomial", g.const("logits", np.log([[1, 3]])), g.const("count", COUNT, np.int32)
    )


def shuffled(g):
    return g.node("y", "RandomShuffle", g.const("numbers", np.linspace(0, 1, COUNT)))


@pytest.mark.parametrize(
    ("build", "mean", "deviation", "low", "high"),
    [
        (sized("RandomUniform"), 0.5, 0.289, 0, 1),
        (sized("RandomStandardNormal"), 0, 1, -np.inf, np.inf),
        (sized("TruncatedNormal"), 0, 0.880, -2, 2),
        (integers, 0, 1.414, -2, 2),
        (multinomial, 0.75, 0.433, 0, 1),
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
