"""`--tune-for cpu` computes neighbouring pixels together, unless that would spread a bad value."""

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.xla import run_xla
from tflower.building import Graph, ops

WIDE, FIRST = floats(3, 3, 64, 64), floats(3, 3, 3, 16)
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 2, 0, 0]}


def convolving(filter, shape, **attrs):
    attrs = {"strides": [1, 1, 1, 1], "padding": "SAME"} | attrs
    with Graph() as graph:
        y = ops.conv2d(graph.input("x", shape), filter, **attrs)
    return graph.model({"y": y})


def converted(model, **settings):
    return tflower.convert(model, "stablehlo", tune_for="cpu", **settings)


@pytest.mark.parametrize(
    ("filter", "shape", "attrs"),
    [
        (WIDE, (2, 19, 22, 64), {}),
        (WIDE, (1, 15, 17, 64), {"padding": "VALID"}),
        (WIDE, (4, 7, 6, 64), EXPLICIT),
        (FIRST, (1, 131, 135, 3), {"strides": [1, 2, 2, 1]}),
        (floats(2, 5, 3, 8), (2, 40, 161, 3), EXPLICIT | {"strides": [1, 1, 3, 1]}),
    ],
)
def test_groups_are_verified(filter, shape, attrs):
    report = converted(convolving(filter, shape, **attrs)).report
    assert report["ops"]["stablehlo.if"] == 1
    assert report["verification"]["status"] == "verified"


@pytest.mark.parametrize(
    ("filter", "shape", "attrs"),
    [
        (WIDE, (1, 6, 6, 64), {}),
        (WIDE, (None, 28, 28, 64), {}),
        (WIDE, (1, 28, 28, 128), {}),
        (WIDE, (1, 56, 56, 64), {"strides": [1, 2, 2, 1]}),
        (WIDE, (1, 28, 28, 64), {"dilations": [1, 2, 2, 1]}),
        (WIDE, (1, 64, 28, 64), {"data_format": "NCHW"}),
        (np.round(WIDE * 3), (1, 28, 28, 64), {}),
        (np.where(WIDE.max() == WIDE, np.inf, WIDE), (1, 28, 28, 64), {}),
        (FIRST, (1, 32, 32, 3), {}),
        (FIRST, (1, 80, 81, 3), {}),
        (FIRST, (1, None, 80, 3), {}),
        (FIRST, (1, 80, 240, 3), {"strides": [1, 1, 3, 1]}),
    ],
)
def test_other_convolutions_stay_plain(filter, shape, attrs):
    model = convolving(filter, shape, **attrs)
    assert "stablehlo.if" not in converted(model, verify=False).report["ops"]


@pytest.mark.parametrize(("filter", "shape"), [(WIDE, (1, 28, 28, 64)), (FIRST, (1, 64, 64, 3))])
def test_an_odd_pixel_reaches_only_its_own_windows(filter, shape):
    model = convolving(filter, shape)
    tuned = converted(model, verify=False)
    for value in (np.nan, np.inf, 1e30, -1e7):
        x = floats(*shape, seed=1)
        x[0, 9, 10, 1] = value
        with np.errstate(invalid="ignore"):
            expected = model.run({"x": x})["y"]
        np.testing.assert_allclose(run_xla(tuned, {"x": x})["y"], expected, rtol=1e-5, atol=1e-3)


def test_a_blank_region_stays_zero():
    x = floats(1, 28, 28, 64, seed=1)
    x[:, 9:] = 0
    y = run_xla(converted(convolving(WIDE, x.shape), verify=False), {"x": x})["y"]
    assert y[:, :10].all() and not y[:, 10:].any()
