"""-tf-shape-inference, and the shape rules that only it uses."""

import numpy as np
import pytest

import tflower
from tests.support.passes import assert_in_order, assert_same_results, assert_unchanged, errors, opt

PASS = "tf-shape-inference"
U, I = "tensor<*xf32>", "tensor<i32>"  # noqa: E741
LIST = "tensor<!tf_type.variant<tensor<*xf32>>>"
CALL = 'config = "", config_proto = "", executor_type = ""'


def module(text):
    return f"module attributes {{tf.versions = {{producer = 1000 : i32}}}} {{\n{text}\n}}"


def const(name, value):
    type = f"tensor<{''.join(f'{size}x' for size in np.shape(value))}i32>"
    return f'{name} = "tf.Const"() {{value = dense<{value}> : {type}}} : () -> {type}\n'


NEGATE = f"""func.func @main(%x: tensor<?x3xf32>) -> {U} {{
  %0 = "tf.Neg"(%x) : (tensor<?x3xf32>) -> {U}
  return %0 : {U}
}}"""


def test_it_needs_a_producer():
    assert_unchanged(NEGATE, PASS)
    assert "-> tensor<?x3xf32> {" in opt(module(NEGATE), PASS)


def test_given_argument_shapes():
    assert "-> tensor<5x3xf32> {" in opt(module(NEGATE), PASS + "{input-arg-shapes=5,?}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("input-arg-shapes=5,4", "cannot be [5, 4]"),
        ("input-arg-shapes=5,3:1", "has 2 shapes, but @main takes 1"),
        ("input-arg-shapes=five", "is not a shape"),
        ("max-iterations=1", "still changing after 1"),
    ],
)
def test_refusals(options, message):
    assert message in errors(module(NEGATE), f"{PASS}{{{options}}}")[0]


def test_folded_values_guide_it_but_stay_out():
    text = module(f"""func.func @main(%x: tensor<?x6xf32>) -> {U} {{
      {const("%two", 2)} {const("%zero", 0)} {const("%one", 1)}
      %shape = "tf.Shape"(%x) : (tensor<?x6xf32>) -> tensor<*xi32>
      %n = "tf.GatherV2"(%shape, %zero, %zero) : (tensor<*xi32>, {I}, {I}) -> tensor<*xi32>
      %three = "tf.AddV2"(%two, %one) : ({I}, {I}) -> tensor<*xi32>
      %to = "tf.Pack"(%n, %three, %two) : (tensor<*xi32>, tensor<*xi32>, {I}) -> tensor<*xi32>
      %0 = "tf.Reshape"(%x, %to) : (tensor<?x6xf32>, tensor<*xi32>) -> {U}
      return %0 : {U}
    }}""")
    after = opt(text, PASS)
    assert_in_order(after, "tf.AddV2", "tf.Reshape...-> tensor<?x3x2xf32>")
    assert after.count("tf.Const") == 3
    assert_same_results(text, PASS, np.ones((4, 6), np.float32))


def test_other_dialects_get_a_cast_back():
    text = NEGATE.replace("return", f'"other.use"(%0) : ({U}) -> ()\nreturn')
    assert_in_order(opt(module(text), PASS), f"tf.Cast...-> {U}", f"other.use...({U})")


@pytest.mark.parametrize(("second", "learned"), [("2", "tensor<2xf32>"), ("3", U)])
def test_a_callee_learns_only_if_its_callers_agree(second, learned):
    text = module(f"""func.func @main(%x: tensor<2xf32>, %y: tensor<{second}xf32>) -> {U} {{
      %0 = "tf.PartitionedCall"(%x) {{f = @f, {CALL}}} : (tensor<2xf32>) -> {U}
      %1 = "tf.PartitionedCall"(%y) {{f = @f, {CALL}}} : (tensor<{second}xf32>) -> {U}
      return %0 : {U}
    }}
    func.func private @f(%x: {U}) -> {U} {{ return %x : {U} }}""")
    assert_in_order(opt(text, PASS), f"-> {learned} {{", f"@f(%arg0: {learned})")


def test_a_chain_of_calls_deeper_than_the_stack():
    link = """func.func {0}(%x: {2}) -> {3} {{
      %0 = "tf.LegacyCall"(%x) {{f = @f{1}}} : ({2}) -> {3}
      return %0 : {3}
    }}"""
    text = link.format("@main", 0, "tensor<2xf32>", U)
    text += "".join(link.format(f"private @f{i}", i + 1, U, U) for i in range(300))
    text += f"func.func private @f300(%x: {U}) -> {U} {{ return %x : {U} }}"
    assert U not in opt(module(text), PASS)


def growing_loop(attrs):
    return module(f"""func.func @main(%x: tensor<1x2xf32>) -> tensor<?x?xf32> {{
      {const("%axis", 0)}
      %0 = "tf.WhileRegion"(%x) <{{is_stateless = true{attrs}}}> ({{
      ^bb0(%a: {U}):
        %more = "tf.More"() : () -> tensor<i1>
        "tf.Yield"(%more) : (tensor<i1>) -> ()
      }}, {{
      ^bb0(%a: {U}):
        %b = "tf.ConcatV2"(%a, %x, %axis) : ({U}, tensor<1x2xf32>, {I}) -> {U}
        "tf.Yield"(%b) : ({U}) -> ()
      }}) : (tensor<1x2xf32>) -> tensor<?x?xf32>
      return %0 : tensor<?x?xf32>
    }}""")


def test_a_loop_whose_shapes_change():
    assert "-> tensor<?x2xf32> {" in opt(growing_loop(", shape_invariant"), PASS)
    assert "changes value #0 from tensor<1x2xf32>" in errors(growing_loop(""), PASS)[0]


@pytest.mark.parametrize(("second", "stacked"), [("2", "tensor<?x2xf32>"), ("3", U)])
def test_a_list_learns_from_what_is_written(second, stacked):
    text = module(f"""func.func @main(%x: tensor<2xf32>, %y: tensor<{second}xf32>) -> {U} {{
      {const("%any", -1)}
      %0 = "tf.EmptyTensorList"(%any, %any) : ({I}, {I}) -> {LIST}
      %1 = "tf.TensorListPushBack"(%0, %x) : ({LIST}, tensor<2xf32>) -> {LIST}
      %2 = "tf.TensorListPushBack"(%1, %y) : ({LIST}, tensor<{second}xf32>) -> {LIST}
      %3 = "tf.TensorListStack"(%2, %any) : ({LIST}, {I}) -> {U}
      return %3 : {U}
    }}""")
    assert f"-> {stacked} {{" in opt(text, PASS)


def test_shared_branches_get_a_warning():
    line = (
        '"tf.If"(%c) {then_branch = @f, else_branch = @f, is_stateless = true} : (tensor<i1>) -> ()'
    )
    text = f"func.func @main(%c: tensor<i1>) {{ {line}\n{line}\nreturn }}"
    [note] = tflower.opt(module(text + "func.func private @f() { return }"), PASS).diagnostics
    assert (note.severity, note.message[-8:]) == ("warning", "found 2.")


VARIABLE = "!tf_type.resource<tensor<4x5xf32>>"


@pytest.mark.parametrize(
    ("name", "operands", "attrs", "result"),
    [
        ("XlaPad", ["2x3xf32", "f32", [1, 0], [0, 2], [1, 0]], "", "4x5"),
        ("XlaReduce", ["2x3xf32", "f32"], "dimensions_to_reduce = [0], reducer = @main", "3"),
        ("XlaReduceWindow", ["7xf32", "f32", [2], [2], [1], [2], [[1, 0]]], "computation=@r", "3"),
        ("XlaSetDynamicDimensionSize", ["2x3xf32", 1, "i32"], "", "2x?"),
        ("XlaDotV2", ["2x3xf32", "3x4xf32"], r'dimension_numbers = "\0A\01\01\12\01\00"', "2x4"),
        ("XlaConcatND", ["2x3xf32"] * 2, "num_concats = [2, 1], paddings = [1, 0]", "3x3"),
        ("TPUPartitionedInputV2", ["2x3xf32"] * 2, "partition_dims = [1, 2]", "2x6"),
        ("TPUReplicatedInput", ["?x3xf32", "2x?xf32"], "", "2x3"),
        ("AllToAll", ["4x6xf32", "1x2xi32"],
         "concat_dimension = 0, split_dimension = 1, split_count = 2", "8x3"),
        ("ResourceGather", [VARIABLE, "7xi32"], "", "7x5"),
        ("ResourceGatherNd", [VARIABLE, "7x2xi32"], "", "7"),
        ("InfeedDequeue", [], "shape = #tf_type.shape<?x8>", "?x8"),
        ("AvgPoolGrad", [[1, 4, 4, 3], "1x2x2x3xf32"],
         'ksize = [1, 2, 2, 1], strides = [1, 2, 2, 1], padding = "VALID"', "1x4x4x3"),
        ("RandomGamma", [[5], "2x3xf32"], "", "5x2x3"),
        ("Zeta", ["2x1xf32", "3xf32"], "", "2x3"),
        ("Concat", [1, "2x3xf32", "2x4xf32"], "", "2x7"),
    ],
)  # fmt: skip
def test_shape_rules(name, operands, attrs, result):
    lines, types = [], []
    for index, x in enumerate(operands):
        made = f'%{index} = "tf.Source"() : () -> tensor<{x}>'
        lines.append(made if isinstance(x, str) else const(f"%{index}", x).strip())
        types.append(lines[-1].rpartition(" ")[2])
    names = ", ".join(f"%{index}" for index in range(len(operands)))
    attrs += ', precision_config = ""' * ("Dot" in name)
    lines.append(f'%r = "tf.{name}"({names}) {{{attrs}}} : ({", ".join(types)}) -> {U}')
    text = "func.func @main() {\n" + "\n".join(lines) + "\nreturn }"
    assert_in_order(opt(module(text), PASS), f"tf.{name}...-> tensor<{result}xf32>")
