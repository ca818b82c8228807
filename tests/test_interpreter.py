"""Forms of control flow that only MLIR text can hold."""

import numpy as np
import pytest

import tflower
from tests.passes import run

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
