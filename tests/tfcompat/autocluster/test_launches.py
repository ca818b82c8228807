"""The rewrites that make XLA computations, by their structure and by running before and after."""

import re

import numpy as np
import pytest

import tflower
from tests.support.passes import assert_in_order, assert_same_results, errors, opt, run

TO_GRAPHS = "tf-functional-to-executor-conversion,tf-executor-break-up-islands"
EXTRACT = "tf-extract-outside-compilation-from-launches"
ONE, TWO = np.float32(1), np.float32(2)


def graphs(text):
    """F, B, I and R stand for scalar types, and `@in NAME` marks an op for the host."""
    scalars = {"F": "f32", "B": "i1", "I": "i32", "R": "!tf_type.resource<tensor<f32>>"}
    text = re.sub(r"\b[FBIR]\b", lambda match: f"tensor<{scalars[match[0]]}>", text)
    text = re.sub(r"@in (\w+)", r'_xla_outside_compilation = "\1"', text)
    return tflower.opt(text, TO_GRAPHS, locations=True).text


def function(text, name):
    return re.search(rf"func.func (private )?@{name}\(.*?\n  }}", text, re.DOTALL)[0]


def with_variable(body, functions=""):
    """`%v` is a variable that starts at 5."""
    return graphs(f"""module attributes {{tf_saved_model.semantics}} {{
      "tf_saved_model.global_tensor"() {{is_mutable, sym_name = "v", type = F,
        value = dense<5.0> : F}} : () -> ()
      func.func @main(%x: F {{tf_saved_model.index_path = ["input_0"]}},
          %v: R {{tf_saved_model.bound_input = @v}}) -> (F {{tf_saved_model.index_path = ["y"]}})
          attributes {{tf_saved_model.exported_names = ["main"]}} {{ {body} }}
      {functions} }}""")


COMPUTATION = """
  %b = "tf.Neg"(%x) : (F) -> F loc("b")
  %a = "tf.Exp"(%x) : (F) -> F loc("a")
  %read = "tf.ReadVariableOp"(%v) {_xla_compile_id = "job"} : (R) -> F
  %z = "tf.Sub"(%read, %b) {_xla_compile_id = "job"} : (F, F) -> F loc("z")
  %y = "tf.Mul"(%z, %a) {_xla_compile_id = "job"} : (F, F) -> F loc("y")
  "tf.AssignVariableOp"(%v, %y) {_xla_compile_id = "job"} : (R, F) -> ()
  %z_out = "tf.XlaClusterOutput"(%z) : (F) -> F
  %y_out = "tf.XlaClusterOutput"(%y) : (F) -> F
  %now = "tf.ReadVariableOp"(%v) : (R) -> F
  %part = "tf.Div"(%z_out, %y_out) : (F, F) -> F
  %all = "tf.AddV2"(%part, %now) : (F, F) -> F
  return %all : F"""


@pytest.mark.parametrize("bypass", [True, False])
def test_encapsulation(bypass):
    text = with_variable(COMPUTATION)
    passes = f"tf-encapsulate-xla-computations{{add-edges-to-output-of-downstream-nodes={bypass}}}"
    after = opt(text, passes.lower())
    assert_in_order(
        after, '"tf.XlaLaunch"...function = @job, operandSegmentSizes = array<i32: 0, 2, 1>'
    )
    assert ("XlaClusterOutput" in after) != bypass and "_xla_compile_id" not in after
    # By name: a, b and then the resource go in, and y and z come out.
    assert_in_order(function(after, "job"), 'Op"(%arg2)', 'Sub"(..., %arg1)', 'Mul"(..., %arg0)')
    fetched = re.search(r"fetch (%\w+), (%\w+)", function(after, "job"))
    assert f'Mul"({fetched[2]},' in function(after, "job")
    assert_same_results(text, passes.lower(), TWO)


def test_a_computation_must_declare_its_outputs_and_be_whole():
    undeclared = with_variable(COMPUTATION.replace("(%z_out,", "(%z,"))
    assert "undeclared" in errors(undeclared, "tf-encapsulate-xla-computations")[0]
    split = graphs("""func.func @main(%x: F) {
      %a = "tf.Neg"(%x) {_xla_compile_id = "job"} : (F) -> F
      %out = "tf.XlaClusterOutput"(%a) : (F) -> F
      %b = "tf.Neg"(%out) : (F) -> F
      %c = "tf.Neg"(%b) {_xla_compile_id = "job"} : (F) -> F
      return }""")
    assert "comes back" in errors(split, "tf-encapsulate-xla-computations")[0]


def test_single_ops():
    text, passes = with_variable(COMPUTATION), "tf-compile-single-ops{ops=AssignVariableOp,Sub}"
    after = opt(text, passes)
    assert_in_order(after, "Call...@Sub_alone..._XlaMustCompile", "Call...@AssignVariableOp_alone")
    assert 'inputs = "_arg0,_arg1", outputs = "_retval0"' in function(after, "Sub_alone")
    assert "%arg0: tensor<!tf_type.resource" in function(after, "AssignVariableOp_alone")
    assert_same_results(text, passes, TWO)
    assert opt(text, "tf-compile-single-ops") == opt(text)


RESOURCE_FIRST = """
  %p = "tf.Less"(%x, %x) : (F, F) -> B
  %if:2 = "tf.If"(%p, %v, %x) {then_branch = @add, else_branch = @add, is_stateless = false}
    : (B, R, F) -> (R, F)
  %loop:2 = "tf.While"(%if#0, %if#1) {cond = @small, body = @add, is_stateless = false}
    : (R, F) -> (R, F)
  %call:2 = "tf.StatefulPartitionedCall"(%loop#0, %loop#1)
    {f = @add, config = "", config_proto = "", executor_type = ""} : (R, F) -> (R, F)
  %now = "tf.ReadVariableOp"(%call#0) : (R) -> F
  %y = "tf.Mul"(%now, %call#1) : (F, F) -> F
  return %y : F"""
ADD = """
  func.func private @add(%v: R, %x: F) -> (R, F) {
    "tf.AssignAddVariableOp"(%v, %x) : (R, F) -> ()
    %same = "tf.Identity"(%v) : (R) -> R
    %y = "tf.AddV2"(%x, %x) : (F, F) -> F
    return %same, %y : R, F }
  func.func private @small(%v: R, %x: F) -> B {
    %limit = "tf.Const"() {value = dense<20.0> : F} : () -> F
    %p = "tf.Less"(%x, %limit) : (F, F) -> B
    return %p : B }"""


def test_resources_go_last():
    text = with_variable(RESOURCE_FIRST, ADD)
    after = opt(text, "tf-rearrange-function-arguments")
    assert_in_order(
        after,
        '"tf.If"(..., %arg0, %arg1)...@add_rearrange_1...-> tensor<f32>',
        '"tf.While"(..., %arg1)...body = @add_rearrange_2, cond = @small_rearrange_0',
        '"tf.AssignAddVariableOp"(%arg1',
    )
    assert "PartitionedCall" not in after
    assert opt(after, "tf-rearrange-function-arguments") == after
    assert_same_results(text, "tf-rearrange-function-arguments", ONE)


def test_a_loop_must_keep_each_resource_in_its_place():
    text = graphs("""
      func.func @main(%a: R, %b: R, %p: B) {
        %0:3 = "tf.While"(%a, %b, %p) {cond = @test, body = @swap, is_stateless = false}
          : (R, R, B) -> (R, R, B)
        return }
      func.func private @test(%a: R, %b: R, %p: B) -> B { return %p : B }
      func.func private @swap(%a: R, %b: R, %p: B) -> (R, R, B) { return %b, %a, %p : R, R, B }""")
    assert "may be input 0 or 1" in errors(text, "tf-rearrange-function-arguments")[0]


@pytest.mark.parametrize("x", [ONE, np.float32(50)])
def test_lowering_to_switch_and_merge(x):
    marked = RESOURCE_FIRST.replace("false}", "false, _lower_using_switch_merge = true}")
    text = with_variable(marked, ADD)
    after = function(opt(text, "tf-lower-functional-ops"), "main")
    assert "tf_executor.LoopCond" in after and not re.search(r'Call"|"tf.If"|"tf.While"', after)
    assert_same_results(text, "tf-lower-functional-ops", x)
    assert '"tf.While"' in opt(with_variable(RESOURCE_FIRST, ADD), "tf-lower-functional-ops")


def launched(body, functions=""):
    return graphs(f"""
      func.func @main(%x: F, %k: F) -> F {{
        %y = "tf.XlaLaunch"(%x, %k) {{function = @job, operandSegmentSizes = array<i32: 0, 2, 0>}}
          : (F, F) -> F
        return %y : F }}
      func.func private @job(%x: F, %k: F) -> F {{ {body} }} {functions}""")


def test_host_nodes_become_transfers():
    text = launched("""
      %three = "tf.Const"() {value = dense<3.0> : F} : () -> F
      %a = "tf.Mul"(%x, %three) {@in first} : (F, F) -> F
      %b = "tf.Sin"(%a) : (F) -> F
      %c = "tf.Sub"(%b, %a) {@in second} : (F, F) -> F
      %d = "tf.Div"(%c, %k) {@in second} : (F, F) -> F
      return %d : F""")
    after = opt(text, EXTRACT)
    device, host = function(after, "job_oc"), function(after, "job_oc_host")
    assert_in_order(
        device, 'XlaHostCompute"(%arg0)...job_oc_first', "Sin", "XlaHostCompute...second"
    )
    assert_in_order(host, "RecvAtHost", "Const", "Mul", "SendFromHost", "RecvAtHost", "Sub", "Div")
    assert "Mul" not in device and "Sin" not in host
    assert_same_results(text, EXTRACT, ONE, TWO)


NESTED = """
  func.func private @scale(%x: F, %k: F) -> F {
    %a = "tf.Abs"(%x) : (F) -> F
    %y = "tf.Mul"(%a, %k) {@in host} : (F, F) -> F
    return %y : F }
  func.func private @keep(%x: F, %k: F) -> F { return %x : F }
  func.func private @small(%x: F, %k: F) -> B {
    %limit = "tf.Const"() {value = dense<20.0> : F} : () -> F
    %p = "tf.Less"(%x, %limit) : (F, F) -> B
    return %p : B }
  func.func private @step(%x: F, %k: F) -> (F, F) {
    %y = "tf.LegacyCall"(%x, %k) {f = @scale} : (F, F) -> F
    return %y, %k : F, F }"""
HOLDERS = {
    "LegacyCall": '%y = "tf.LegacyCall"(%x, %k) {f = @scale} : (F, F) -> F',
    "If": """%p = "tf.LegacyCall"(%x, %x) {f = @small} : (F, F) -> B
      %y = "tf.If"(%p, %x, %k) {then_branch = @scale, else_branch = @keep, is_stateless = true}
        : (B, F, F) -> F""",
    "Case": """%i = "tf.Cast"(%x) : (F) -> I
      %y = "tf.Case"(%i, %x, %k) {branches = [@keep, @scale, @keep], is_stateless = true}
        : (I, F, F) -> F""",
    "While": """%y, %same = "tf.While"(%x, %k) {cond = @small, body = @step, is_stateless = true}
        : (F, F) -> (F, F)""",
}


@pytest.mark.parametrize("kind", HOLDERS)
@pytest.mark.parametrize("x", [ONE, np.float32(50)])
def test_the_host_follows_control_flow_and_keeps_its_arguments(kind, x):
    text = launched(f"{HOLDERS[kind]}\n return %y : F", NESTED)
    after = opt(text, EXTRACT)
    host = function(after, "job_oc_host")
    assert_in_order(host, "RecvAtHost", "_xla_is_lifted_arg", f'"tf.{kind}"..._lifted_arg_0')
    assert "@scale_oc_0(%arg0: tensor<f32>) ->" in after and "Placeholder" not in after
    assert ("XlaSendToHost" in after) == (kind != "LegacyCall")
    assert_same_results(text, EXTRACT, x, TWO)


def test_an_argument_that_the_device_uses_is_not_lifted():
    text = launched(f"{HOLDERS['While']}\n return %y : F", NESTED.replace('Abs"(%x)', 'Abs"(%k)'))
    assert "@step_oc_0(%arg0: tensor<f32>, %arg1: tensor<f32>)" in opt(text, EXTRACT)


def test_a_lifted_argument_needs_its_source():
    text = graphs("""
      func.func @main(%x: F) -> F {
        %k = "tf.Identity"(%x) {@in outer, _xla_is_lifted_arg = true} : (F) -> F
        %y = "tf.LegacyCall"() {f = @inner} : () -> F
        return %y : F }
      func.func private @inner() -> F {
        %k = "tf.Placeholder"() {_xla_lifted_arg_oc = "outer"} : () -> F
        %y = "tf.Neg"(%k) : (F) -> F
        return %y : F }""")
    assert run(opt(text, "tf-pass-lifted-arguments"), TWO) == [-2]
    orphan = text.replace('_oc = "outer"', '_oc = "other"')
    assert "argument of 'other'" in errors(orphan, "tf-pass-lifted-arguments")[0]


def test_a_host_that_never_answers_is_an_error():
    body = '%y = "tf.Mul"(%x, %k) {@in host} : (F, F) -> F\n return %y : F'
    after = opt(launched(body), EXTRACT).replace('key = "host_', 'key = "other_', 1)
    with pytest.raises(tflower.Error, match="nothing is sent"):
        run(after, ONE, TWO)


def test_an_inlined_result_keeps_the_type_that_its_graph_states():
    text = """func.func @main(%x: tensor<2xf32>) -> tensor<*xf32> {
      %y = "tf.LegacyCall"(%x) {f = @f} : (tensor<2xf32>) -> tensor<*xf32>
      func.return %y : tensor<*xf32>
    }
    func.func private @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %y = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
      func.return %y : tensor<2xf32>
    }"""
    graph = opt(text, "tf-functional-to-executor-conversion", "tf-executor-break-up-islands")
    assert "LegacyCall" not in opt(graph, "tf-lower-functional-ops")
