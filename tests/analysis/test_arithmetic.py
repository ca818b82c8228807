"""The count of a layer's products, which the viewer, the partitioner and verification share."""

import numpy as np
import pytest

from tflower.analysis.arithmetic import is_layer, products
from tflower.building import Graph, ops

LAYERS = {
    "flipped": (lambda a, b: ops.mat_mul(a, b, transpose_a=True, transpose_b=True), [3, 2], [5, 3]),
    "broadcast": (ops.batch_mat_mul_v2, [7, 1, 2, 3], [4, 3, 5]),
    "einsum": (lambda a, b: ops.einsum([a, b], "...ij,...kj->...ik"), [7, 1, 2, 3], [4, 5, 3]),
    "strided": (lambda x, w: ops.conv2d(x, w, [1, 2, 2, 1], "VALID"), [2, 7, 7, 3], [3, 3, 3, 4]),
    "grouped": (lambda x, w: ops.conv2d(x, w, [1] * 4, "VALID"), [1, 4, 4, 6], [2, 2, 3, 4]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_on_ones_sums_to_its_count_of_products(name):
    build, *shapes = LAYERS[name]
    with Graph() as graph:
        y = build(*(graph.input(key, shape) for key, shape in zip("ab", shapes, strict=True)))
    model = graph.model({"y": y})
    feeds = {key: np.ones(shape, np.float32) for key, shape in zip("ab", shapes, strict=True)}
    [layer] = filter(is_layer, model._selection.import_module().walk())
    assert products(layer, lambda x: x.static_shape) == model.run(feeds)["y"].sum()
