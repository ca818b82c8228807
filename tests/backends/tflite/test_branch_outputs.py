"""LiteRT's IF loses an output that its branch computes while it is being prepared."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.running import KERNELS

SIZES_OR_CONSTANT = """
func.func @main(%p: tensor<i1>, %x: tensor<?x?xf32>) -> tensor<2xi32> {
  %0 = "tf.IfRegion"(%p) ({
    %s = "tf.Shape"(%x) : (tensor<?x?xf32>) -> tensor<2xi32>
    "tf.Yield"(%s) : (tensor<2xi32>) -> ()
  }, {
    %c = "tf.Const"() {value = dense<[7, 8]> : tensor<2xi32>} : () -> tensor<2xi32>
    "tf.Yield"(%c) : (tensor<2xi32>) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> tensor<2xi32>
  func.return %0 : tensor<2xi32>
}"""


@pytest.mark.parametrize("kernels", KERNELS)
def test_a_branch_returns_sizes_or_a_constant(tmp_path, kernels):
    (tmp_path / "model.mlir").write_text(SIZES_OR_CONSTANT)
    data = bytes(tflower.convert(tmp_path / "model.mlir", verify=False))
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=KERNELS[kernels])
    run = interpreter.get_signature_runner()
    for is_first, rows in [(True, 3), (True, 3), (False, 4), (True, 5), (False, 2), (False, 2)]:
        found = run(input_0=np.array(is_first), input_1=np.zeros((rows, 2), np.float32))
        assert found["output_0"].tolist() == ([rows, 2] if is_first else [7, 8])
