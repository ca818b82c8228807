"""`--tune-for cpu` computes GELU and swish without an exponential, where their tails are unseen."""

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.xla import run_xla
from tflower.building import Graph, ops

GATES = {
    "swish": lambda x: x * ops.sigmoid(x),
    "gelu by erfc": lambda x: x * 0.5 * ops.erfc(-x * 0.70710678),
    "gelu by erf": lambda x: x * 0.5 * (ops.erf(x / 1.41421356) + 1),
}


def model_of(function, shape=(None, 16)):
    with Graph() as graph:
        y = function(graph.input("x", shape))
    return graph.model({"y": y})


def converted(model, **settings):
    return tflower.convert(model, "stablehlo", tune_for="cpu", **settings)


def is_exponential(report):
    return not {"stablehlo.exponential", "stablehlo.logistic"}.isdisjoint(report["ops"])


def layer(x, seed=0):
    return x @ floats(16, 16, seed=seed)


@pytest.mark.parametrize("gate", GATES.values(), ids=GATES)
def test_a_gate_between_layers_is_verified(gate):
    report = converted(model_of(lambda x: layer(gate(layer(x)), 1))).report
    assert not is_exponential(report)
    assert report["verification"]["status"] == "verified"


@pytest.mark.parametrize("gate", GATES.values(), ids=GATES)
def test_a_gate_is_close_everywhere_and_exact_far_out(gate):
    half = np.full((1, 1), 0.5, np.float32)
    model = model_of(lambda x: gate(x @ half) @ np.array([[1, -1]], np.float32), (None, 1))
    far = [50, 1e4, 1e30, np.inf, np.nan]
    x = np.array([*np.linspace(-45, 45, 9001), *far, *np.negative(far)], np.float32)[:, None]
    tuned = converted(model, verify=False)
    assert not is_exponential(tuned.report)
    with np.errstate(all="ignore"):
        got, expected = run_xla(tuned, {"x": x})["y"], model.run({"x": x})["y"]
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=5e-6)


def test_erf_keeps_small_numbers_and_nan():
    x = np.array([[0, 1e-30, -1e-3, 0.6, 3, 9, np.inf, -np.inf, np.nan]], np.float32).T.repeat(
        999, 1
    )
    model = model_of(lambda x: ops.sum(ops.erf(x), 1), x.shape)
    got = run_xla(converted(model, verify=False), {"x": x})["y"]
    np.testing.assert_allclose(got, model.run({"x": x})["y"], rtol=2e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: GATES["swish"](layer(x)),
        lambda x: layer(GATES["swish"](x)),
        lambda x: layer(ops.sign(GATES["gelu by erfc"](layer(x)))),
        lambda x: layer(x * ops.sigmoid(layer(x))),
        lambda x: layer(ops.erfc(layer(x))),
    ],
)
def test_a_tail_that_may_be_seen_keeps_its_digits(function):
    assert is_exponential(converted(model_of(function), verify=False).report)
