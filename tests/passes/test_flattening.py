"""Unusual control flow and lists, on the way to the flat form that every back end starts from."""

import numpy as np
import pytest

import tflower
from tests.support.graphs import BOOL, GraphBuilder
from tests.support.running import run_litert


def model_from(tmp_path, text):
    (file := tmp_path / "model.mlir").write_text(text)
    return tflower.load(file)


def codes(model):
    with pytest.raises(tflower.Error) as failure:
        tflower.convert(model)
    return {item.code for item in failure.value.diagnostics}


def test_a_loop_without_variables_is_refused(tmp_path):
    graph, frame = GraphBuilder(), {"frame_name": {"s": b"loop"}}
    x = graph.node("enter_x", "Enter", graph.input("x", []), **frame)
    goes_on = graph.node("enter_p", "Enter", graph.input("p", [], BOOL), T=BOOL, **frame)
    switch = graph.node("switch", "Switch", x, graph.node("test", "LoopCond", goes_on, T=None))
    graph.node("y", "Exit", switch)
    model = tflower.load(graph.save(tmp_path / "g.pb"), outputs=["y"])
    assert codes(model) == {"unsupported-control-flow"}


def test_a_stack_in_a_case_region(tmp_path):
    branch = """{
      %pushed = "tf.StackPushV2"(%stack, %x)
        : (tensor<!tf_type.resource>, tensor<f32>) -> tensor<f32>
      "tf.Yield"(%pushed) : (tensor<f32>) -> ()
    }"""
    text = f"""func.func @main(%i: tensor<i32>, %x: tensor<f32>) -> tensor<f32> {{
      %most = "tf.Const"() {{value = dense<4> : tensor<i32>}} : () -> tensor<i32>
      %stack = "tf.StackV2"(%most) {{elem_type = f32}} : (tensor<i32>) -> tensor<!tf_type.resource>
      %0 = "tf.CaseRegion"(%i) ({branch}, {branch}) {{is_stateless = false}}
        : (tensor<i32>) -> tensor<f32>
      %y = "tf.StackPopV2"(%stack) : (tensor<!tf_type.resource>) -> tensor<f32>
      return %y : tensor<f32>
    }}"""
    converted = tflower.convert(model_from(tmp_path, text), verify=False)
    feeds = {"input_0": np.array(1, np.int32), "input_1": np.array(3, np.float32)}
    assert list(run_litert(converted, feeds, "main").values()) == [3]


@pytest.mark.parametrize("dtype", ["i1", "!tf_type.string"])
def test_the_element_shape_of_a_list_of_any_type(tmp_path, dtype):
    text = f"""func.func @main(%x: tensor<2x?x{dtype}>) -> tensor<1xi32> {{
      %any = "tf.Const"() {{value = dense<-1> : tensor<1xi32>}} : () -> tensor<1xi32>
      %list = "tf.TensorListFromTensor"(%x, %any)
        : (tensor<2x?x{dtype}>, tensor<1xi32>) -> tensor<!tf_type.variant>
      %y = "tf.TensorListElementShape"(%list) : (tensor<!tf_type.variant>) -> tensor<1xi32>
      return %y : tensor<1xi32>
    }}"""
    converted = tflower.convert(model_from(tmp_path, text), verify=False)
    x = np.full((2, 3), True if dtype == "i1" else b"a")
    assert [y.tolist() for y in run_litert(converted, {"input_0": x}, "main").values()] == [[3]]


def test_lists_are_added_and_zeroed_as_gradients_do(tmp_path):
    x, listed = "tensor<2x1xf32>", "tensor<!tf_type.variant>"
    text = f"""func.func @main(%x: {x}) -> {x} {{
      %one = "tf.Const"() {{value = dense<1> : tensor<1xi32>}} : () -> tensor<1xi32>
      %list = "tf.TensorListFromTensor"(%x, %one) : ({x}, tensor<1xi32>) -> {listed}
      %zeros = "tf.ZerosLike"(%list) : ({listed}) -> {listed}
      %sum = "tf.AddN"(%list, %zeros, %list) : ({listed}, {listed}, {listed}) -> {listed}
      %y = "tf.TensorListStack"(%sum, %one) : ({listed}, tensor<1xi32>) -> {x}
      return %y : {x}
    }}"""
    converted = tflower.convert(model_from(tmp_path, text), verify=False)
    [y] = run_litert(converted, {"input_0": np.float32([[1], [2]])}, "main").values()
    assert y.tolist() == [[2], [4]]
