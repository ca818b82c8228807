"""Evaluations that take another way on large tensors than on those of the recorded cases."""

import math

import numpy as np
import pytest

from tflower.building import Graph, ops

RANDOM = np.random.default_rng(0)


def computed(function, *arrays):
    with Graph() as graph:
        inputs = [graph.input(f"x{i}", x.shape, x.dtype.name) for i, x in enumerate(arrays)]
        y = function(*inputs)
    return graph.model({"y": y}).run({f"x{i}": x for i, x in enumerate(arrays)})["y"]


@pytest.mark.parametrize(
    ("op", "exact"),
    [
        (ops.erf, np.vectorize(math.erf)),
        (ops.erfc, np.vectorize(math.erfc)),
        (ops.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
        (lambda x: ops.pow(x, 3.0), lambda x: x**3),
    ],
)
def test_functions_of_elements(op, exact):
    x = RANDOM.normal(0, 1.5, (301, 250)).astype(np.float32)
    x[-1, -5:] = [np.inf, -np.inf, np.nan, 0, -1e-30]
    found = computed(lambda x: op(ops.transpose(x, [1, 0])), x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(found, exact(x.T.astype(float)), 2e-5, 1e-37)


@pytest.mark.parametrize("shape", [(7, 50, 201), (3, 40_000)])
def test_softmax(shape):
    powers = np.exp((x := RANDOM.normal(0, 3, shape).astype(np.float32)).astype(float))
    expected = powers / powers.sum(-1, keepdims=True)
    np.testing.assert_allclose(computed(ops.softmax, x), expected, 1e-5)


@pytest.mark.parametrize(("stride", "rate"), [(1, 1), (1, 2), (2, 1)])
@pytest.mark.parametrize("is_depthwise", [False, True])
def test_convolutions(is_depthwise, stride, rate):
    x = RANDOM.normal(size=(2, 90, 70, 32)).astype(np.float32)
    weights = RANDOM.normal(size=(3, 2, 32, 2)).astype(np.float32)
    conv = ops.depthwise_conv2d_native if is_depthwise else ops.conv2d
    attrs = {"strides": [1, stride, stride, 1], "dilations": [1, rate, rate, 1], "padding": "VALID"}
    terms = sum(
        x[:, i * rate :, j * rate :, :, None][:, : 90 - 2 * rate : stride, : 70 - rate : stride]
        * weights[i, j].astype(float)
        for i, j in np.ndindex(3, 2)
    )
    expected = terms.reshape(*terms.shape[:3], -1) if is_depthwise else terms.sum(3)
    np.testing.assert_allclose(
        computed(lambda *x: conv(*x, **attrs), x, weights), expected, 0, 1e-4
    )
