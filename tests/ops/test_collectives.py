"""Replicas that meet at a collective op, on the interpreter."""

import threading

import numpy as np
import pytest

import tflower
from tests.support.bridge import mlir, run

REDUCE = """%y = "tf.XlaAllReduce"(%x, %groups) {{mode = "CrossReplica", reduce_op = "{}"}}
    : ($F, tensor<{}xi32>) -> $F"""
INPUTS = [1, -2], [3, 4], [-5, 6], [8, 8]


def replicated(how="Add", groups=((0, 2), (3, 1)), around="{}"):
    shape = "x".join(map(str, np.shape(groups)))
    return mlir(f"""func.func @main(%a: $F, %b: $F, %c: $F, %d: $F) -> ($F, $F, $F, $F) {{
      %groups = "tf.Const"() {{value = dense<{np.array(groups).tolist()}> : tensor<{shape}xi32>}}
          : () -> tensor<{shape}xi32>
      %out:4 = tf_device.replicate([%a, %b, %c, %d] as %x: $F) {{n = 4 : i32}} {{
        {around.replace("{}", REDUCE.format(how, shape))}
        tf_device.return %y : $F
      }}
      return %out#0, %out#1, %out#2, %out#3 : $F, $F, $F, $F }}""")


@pytest.mark.parametrize(
    ("how", "reduce"),
    [("Add", np.sum), ("Mul", np.prod), ("Min", np.min), ("Max", np.max), ("Mean", np.mean)],
)
def test_each_group_is_reduced_by_itself(how, reduce):
    expected = [reduce(INPUTS[replica % 2 :: 2], 0) for replica in range(4)]
    np.testing.assert_array_equal(run(replicated(how), *INPUTS), expected)


def test_groups_must_name_each_replica_once():
    with pytest.raises(tflower.Error, match="must name each replica once"):
        run(replicated(groups=[[0, 1], [1, 4]]), *INPUTS)


def test_a_replica_that_stays_away_is_an_error_and_not_a_hang():
    around = """%id = "tf.XlaReplicaId"() : () -> $I
        %joins = "tf.Cast"(%id) : ($I) -> $B
        %y = "tf.IfRegion"(%joins) ({ {}
          "tf.Yield"(%y) : ($F) -> () }, { "tf.Yield"(%x) : ($F) -> () }) {is_stateless = false}
          : ($B) -> $F"""
    before = set(threading.enumerate())
    with pytest.raises(tflower.Error, match="replica 0 never gets to this op"):
        run(replicated(around=around), *INPUTS)
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()
