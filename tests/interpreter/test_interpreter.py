"""What the interpreter runs and no recorded case can hold."""

import numpy as np
import pytest

import tflower
from tests.support.passes import run
from tflower.building import Graph, ops

JUMPS = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  cf.br ^next(%x : tensor<f32>)
^next(%y: tensor<f32>):
  %z = "tf.Neg"(%y) : (tensor<f32>) -> tensor<f32>
  END
}"""


def test_a_jump_is_not_a_return():
    assert run(JUMPS.replace("END", "return %z : tensor<f32>"), np.float32(2)) == [-2]


def test_a_cycle_of_jumps_is_refused():
    with pytest.raises(tflower.Error, match="loops over them"):
        run(JUMPS.replace("END", "cf.br ^next(%z : tensor<f32>)"), np.float32(2))


def test_a_scatter_into_a_variable_may_ignore_bad_indices():
    with Graph() as graph:
        total = graph.variable("total", np.zeros(2, np.float32))
        ops.resource_scatter_nd_add(total, [[1], [2]], [3.0, 4.0], bad_indices_policy="IGNORE")
        y = ops.read_variable_op(total, dtype="float32")
    assert graph.model({"y": y}).run({})["y"].tolist() == [0, 3]


def test_a_variable_of_halves_stays_in_half_precision():
    with Graph() as graph:
        total = graph.variable("total", np.float16(0))
        ops.assign_variable_op(total, np.float16(2048))
        for _ in range(2):
            ops.assign_add_variable_op(total, np.float16(1))
        y = ops.read_variable_op(total, dtype="float16")
    assert graph.model({"y": y}).run({})["y"] == 2048
