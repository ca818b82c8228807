"""The whole bridge, on graphs that TensorFlow marked for it."""

import numpy as np
import pytest

from tests.support.bridge import mlir, recorded, run, transformed
from tests.support.passes import assert_in_order, errors, opt

NON_REPLICATED = "tf-non-replicated-clustering-bridge-v2"
REPLICATED = "tf-replicated-clustering-bridge-v2"


@pytest.mark.parametrize("start", ["", "tf-executor-to-functional-conversion,"])
def test_a_compiled_call_becomes_a_function_of_values(start):
    calls = [(x, [1, 2], [0.5, 0]) for x in ([1, 2], [-9, 3])]
    after = transformed(recorded("compiled"), start + NON_REPLICATED, *calls)
    main, callees = after.split("func.func private", 1)
    assert_in_order(
        main, "AddV2", *["ReadVariableOp"] * 2, "cluster_func", *["AssignVar"] * 2, "Mul"
    )
    assert "tf_type.resource" not in callees


def test_a_graph_with_no_marks_gets_no_cluster():
    text = recorded("compiled").replace("_XlaMustCompile = true", "_XlaMustCompile = false")
    assert "tf_device" not in transformed(text, NON_REPLICATED, ([1, 2], [1, 2], [0, 0]))


def replica(x, scale):
    def on_host(x):
        return np.float32([f"{item:.1f}" for item in x])

    y = on_host(on_host(x) * scale / 3)
    for _ in range(2):
        y = on_host(y / 7) + 9
    return on_host((on_host(y / 3) * 2 if y[0] > x[0] else -y) / 3)


def test_a_replicated_computation_runs_beside_its_hosts():
    after = opt(recorded("replicated"), REPLICATED)
    assert_in_order(
        after,
        "tf_device.replicate([%arg0, %arg1]",
        *["launch...TPU_REPLICATED_HOST_0", "AsString", "parallel_execute"],
        *["WhileRegion", "IfRegion", "cluster_func", "launch", "AsString"],
        *["func.func private...is_same_data_across_replicas", "tf.Const", "XlaSendToHost"],
    )
    a, b, scale = np.float32([[1.26, -40], [55.5, 7.77], [2, 3]])
    np.testing.assert_allclose(
        run(after, a, b, scale), [replica(a, scale), replica(b, scale), scale], rtol=1e-6
    )


def test_one_replica_that_trains_needs_no_replicate():
    text = mlir("""func.func @main(%x: $F, %r: $R) -> $F {
      "tf.TPUReplicateMetadata"() {_tpu_replicate = "c", num_replicas = 1} : () -> ()
      %in = "tf.TPUReplicatedInput"(%x) : ($F) -> $F
      %rate = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
      "tf.ResourceApplyGradientDescent"(%r, %rate, %in) {_tpu_replicate = "c"}
        : ($R, tensor<f32>, $F) -> ()
      %w = "tf.ReadVariableOp"(%r) {_tpu_replicate = "c"} : ($R) -> $F
      %out = "tf.TPUReplicatedOutput"(%w) : ($F) -> $F
      return %out : $F }""")
    after = transformed(text, REPLICATED, ([1, 2], [3, 5]))
    assert_in_order(after, "ReadVar", "cluster_func", "AssignVar", "aliasing_output", "tf.Const")
    assert "tf_device.replicate" not in after


@pytest.mark.parametrize("pipeline", [NON_REPLICATED, REPLICATED])
def test_v1_control_flow_is_refused(pipeline):
    text = mlir("""func.func @main(%x: $F, %p: $B) -> $F {
      %out = tf_executor.graph {
        %a:3 = tf_executor.Switch %x, %p : $F
        tf_executor.fetch %a#0 : $F }
      return %out : $F }""")
    assert "tf_executor.Switch" in errors(text, pipeline)[0]
