"""The forms of layers that `--tune-for cpu` chooses. Each is verified on XLA."""

import re

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.graphs import GraphBuilder
from tflower.building import Graph, ops, while_loop


def ints(*values):
    return {"list": {"i": values}}


def convolved(tmp_path, filter, *, shape=(2, 7, 6), groups=1, pool=None, also=(), **attrs):
    graph = GraphBuilder()
    weights = graph.const("w", np.random.default_rng(0).normal(size=filter))
    attrs = {"strides": ints(1, 1, 1, 1), "padding": {"s": b"SAME"}} | attrs
    y = graph.node(
        "conv", "Conv2D", graph.input("x", [*shape, filter[2] * groups]), weights, **attrs
    )
    if pool:
        window = {"ksize": ints(1, 3, 3, 1), "strides": ints(1, 2, 2, 1), "padding": {"s": b"SAME"}}
        y = graph.node("pool", pool, y, **window)
    model = tflower.load(graph.save(tmp_path / "g.pb"), outputs=[y, *also])
    converted = tflower.convert(model, "stablehlo", tune_for="cpu")
    assert converted.report["verification"]["status"] == "verified"
    return converted


EXPLICIT = {"padding": {"s": b"EXPLICIT"}, "explicit_paddings": ints(0, 0, 1, 2, 0, 1, 0, 0)}


@pytest.mark.parametrize(
    ("filter", "settings", "is_product"),
    [
        ((1, 1, 4, 5), {}, True),
        ((1, 1, 4, 5), {"strides": ints(1, 2, 3, 1), "shape": (None, None, None)}, True),
        ((1, 1, 4, 5), EXPLICIT, False),
        ((1, 1, 4, 6), {"groups": 2}, False),
        ((3, 3, 48, 16), {"shape": (None, 7, 6)}, True),
        ((3, 2, 48, 16), {"dilations": ints(1, 2, 3, 1), "padding": {"s": b"VALID"}}, True),
        ((2, 3, 48, 16), EXPLICIT, True),
        ((3, 3, 48, 16), {"strides": ints(1, 2, 2, 1)}, False),
        ((3, 3, 48, 16), {"shape": (1, None, None)}, False),
        ((3, 3, 48, 16), {"groups": 2}, False),
        ((3, 3, 47, 16), {}, False),
        ((3, 3, 64, 64), {"shape": (None, 7, 6), "strides": ints(1, 2, 2, 1)}, True),
        ((2, 3, 64, 65), EXPLICIT | {"dilations": ints(1, 2, 3, 1)}, True),
        ((3, 3, 64, 64), {"shape": (1, 3, 9)}, False),
    ],
)
def test_a_convolution_becomes_a_matrix_product(tmp_path, filter, settings, is_product):
    ops = convolved(tmp_path, filter, **settings).report["ops"]
    assert ("stablehlo.convolution" not in ops) == is_product


@pytest.mark.parametrize(
    ("pool", "also", "places"),
    [("AvgPool", [], "4x3"), ("AvgPool", ["conv"], "7x6"), ("MaxPool", [], "7x6")],
)
def test_an_average_goes_before_a_pointwise_convolution(tmp_path, pool, also, places):
    text = bytes(convolved(tmp_path, (1, 1, 4, 5), pool=pool, also=also)).decode()
    assert re.findall(r"dot_general.*-> tensor<2x(\w+)x5xf32>", text) == [places]


def tuned(function, shape):
    with Graph() as graph:
        y = function(graph.input("x", shape))
    converted = tflower.convert(graph.model({"y": y}), "stablehlo", tune_for="cpu")
    assert converted.report["verification"]["status"] == "verified"
    return converted.report["ops"]


@pytest.mark.parametrize(
    ("shape", "side", "padding", "is_shifted"),
    [
        ((None, 7, 6, 2), 3, "SAME", True),
        ((1, 8, 9, 2), 3, "VALID", True),
        ((1, None, None, 2), 3, "SAME", False),
        ((1, 8, 8, 2), 2, "VALID", False),
        ((1, 8, 8, 2), 4, "VALID", False),
    ],
)
def test_small_overlapping_pools_become_maxima(shape, side, padding, is_shifted):
    window = {"ksize": [1, side, side, 1], "strides": [1, 2, 2, 1], "padding": padding}
    counts = tuned(lambda x: ops.max_pool(x, **window), shape)
    assert ("stablehlo.reduce_window" not in counts) == is_shifted


@pytest.mark.parametrize(
    ("shape", "flip", "is_swapped"),
    [
        ((2, 8, 512), False, True),
        ((32, 520), True, True),
        ((17, 512), False, False),
        ((None, 512), False, False),
    ],
)
def test_large_weights_go_on_the_left_of_few_rows(shape, flip, is_swapped):
    counts = tuned(lambda x: ops.batch_mat_mul_v2(x, floats(512, 520), adj_y=flip), shape)
    assert ("stablehlo.optimization_barrier" in counts) == is_swapped


@pytest.mark.parametrize("rows", [None, 2])
def test_a_loop_of_unknown_length_needs_fixed_shapes_for_iree(rows):
    with Graph() as graph:
        x, steps = graph.input("x", [rows, 3]), graph.input("steps", [], "int32")
        start = [steps * 0, x]
        _, y = while_loop(lambda i, y: ops.less(i, steps), lambda i, y: [i + 1, ops.sin(y)], start)
    model = graph.model({"y": y})
    if rows:
        assert (
            "stablehlo.while" in tflower.convert(model, "stablehlo", tune_for="iree").report["ops"]
        )
    else:
        with pytest.raises(tflower.Error, match=r"dynamic-loop.*node .*IREE"):
            tflower.convert(model, "stablehlo", tune_for="iree")
