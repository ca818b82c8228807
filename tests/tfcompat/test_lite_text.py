"""TensorFlow's text for .tflite files, and the passes that work on tfl ops."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflower
from tests.support.passes import assert_in_order, assert_unchanged, errors, opt
from tests.support.tflite_files import from_text, meaning, op_codes, pack, run, through_text, unpack

V = "tensor<2xf32>"
NONE = '{fused_activation_function = "NONE"}'
X = np.array([1, -3], np.float32)


def main(body, result=V, arguments=f"%x: {V}"):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}\n"


def printed(data):
    """Also checks that nothing is lost, whether or not the text goes through `opt`."""
    text = tflower.translate("tflite-flatbuffer-to-mlir", data)
    assert meaning(from_text(text)) == meaning(from_text(opt(text))) == meaning(data)
    return text


BRANCHES = f"""
  func.func private @twice(%a: {V}) -> {V} {{
    %0 = tfl.add %a, %a {NONE} : {V}
    return %0 : {V}
  }}
  func.func private @same(%a: {V}) -> {V} {{
    %0 = "tfl.abs"(%a) : ({V}) -> {V}
    return %0 : {V}
  }}"""
CONDITIONALS = [
    f"""%y = "tf.If"(%c, %x) {{then_branch = @twice, else_branch = @same, is_stateless = true}}
          : (tensor<i1>, {V}) -> {V}""",
    f"""%y = "tfl.if"(%c) ({{
          %0 = func.call @twice(%x) : ({V}) -> {V}
          "tfl.yield"(%0) : ({V}) -> ()
        }}, {{
          %0 = func.call @same(%x) : ({V}) -> {V}
          "tfl.yield"(%0) : ({V}) -> ()
        }}) : (tensor<i1>) -> {V}""",
]


@pytest.mark.parametrize("body", CONDITIONALS, ids=["functions", "regions"])
def test_a_conditional_runs_and_keeps_the_names_of_its_branches(body):
    data = from_text(main(body, arguments=f"%c: tensor<i1>, %x: {V}") + BRANCHES)
    results = run(data, *({"input_0": np.array(c), "input_1": X} for c in (True, False)))
    assert [x["output_0"].tolist() for x in results] == [[2, -6], [1, 3]]
    assert len(unpack(data).subgraphs) == 3
    assert_in_order(printed(data), '"tf.If"...else_branch = @same...then_branch = @twice')


def test_a_branch_that_runs_itself_is_refused():
    body = CONDITIONALS[0].replace("%c, %x", "%c, %c, %x").replace("i1>,", "i1>, tensor<i1>,")
    body = body.replace("@twice", "@main").replace("@same", "@main")
    with pytest.raises(tflower.Error, match="calls itself"):
        from_text(main(body, arguments=f"%c: tensor<i1>, %x: {V}"))


ORDERED = main(f"""
  %a, %first = tfl.control_node controls "tfl.neg"(%x) : ({V}) -> {V}
  %b = "tfl.abs"(%x) : ({V}) -> {V}
  %y, %last = tfl.control_node(%first) controls "tfl.maximum"(%a, %b) : ({V}, {V}) -> {V}""")


def test_control_edges_are_stored_as_litert_reads_them():
    data = from_text(ORDERED)
    [entry] = meaning(data)["metadata"]
    assert entry == {"name": b"model_control_dependencies", "buffer": bytes([1, 1, 1, 0, 4])}
    assert run(data, {"input_0": X})[0]["output_0"].tolist() == [1, 3]
    assert_in_order(printed(data), 'node controls "tfl.neg"', '= "tfl.abs"', "node(%control)")


@pytest.mark.parametrize("damaged", [[1, 1, 9, 0], [1, 1, 1, 4, 0], [1, 1, 1, 0, 80], [7]])
def test_control_edges_that_make_no_sense_are_kept_but_not_shown(damaged):
    model = unpack(from_text(ORDERED))
    model.buffers[model.metadata[0].buffer].data = np.array(damaged, np.uint8)
    assert "control_node" not in printed(pack(model))


@pytest.mark.parametrize(("lowest", "storage"), [(1, "u8<1:255>"), (0, "u8")])
def test_quantized_weights_are_narrow_only_if_their_values_are(lowest, storage):
    type = "tensor<2x!quant.uniform<u8:f32, 0.5:3>>"
    value = f"dense<[{lowest}, -56]> : tensor<2xi8>"
    data = from_text(main(f'%y = "tfl.pseudo_qconst"() {{value = {value}}} : () -> {type}', type))
    assert meaning(data)["subgraphs"][0]["tensors"][1]["buffer"] == bytes([lowest, 200])
    assert_in_order(printed(data), f"pseudo_qconst...uniform<{storage}:f32...{value}")


def test_a_sparse_constant_is_what_litert_makes_dense():
    matrix = "tensor<2x3xf32>"
    body = f"""
      %0 = "tfl.pseudo_sparse_const"() {{compressed_data = dense<[5.0, 7.0]> : {V},
        s_param = #tfl.sparsity_parameter<traversal_order = [0, 1], block_map = [], dim_metadata =
          <format = DENSE, dense_size = 2, segments = [], indices = []>,
          <format = SPARSE_CSR, dense_size = 0, segments = [0, 1, 2], indices = [2, 0]>>}}
        : () -> {matrix}
      %y = "tfl.densify"(%0) : ({matrix}) -> {matrix}"""
    data = from_text(main(body, matrix))
    plain = OpResolverType.BUILTIN_REF  # XNNPACK cannot return what it has made dense.
    runner = Interpreter(model_content=data, experimental_op_resolver_type=plain)
    assert runner.get_signature_runner()(input_0=X)["output_0"].tolist() == [[0, 0, 5], [7, 0, 0]]
    assert_in_order(printed(data), "pseudo_sparse_const...segments = [0, 1, 2], indices = [2, 0]")
    with pytest.raises(tflower.Error, match="not a sparse layout"):
        from_text(main(body.replace("SPARSE_CSR", "DIAGONAL"), matrix))


def test_a_range_belongs_to_its_tensor_and_can_be_edited():
    data = from_text(
        main(f"""%0 = "tfl.abs"(%x) : ({V}) -> {V}
          %y = "quantfork.stats"(%0) {{layerStats = dense<[0.0, 6.0]> : {V}}} : ({V}) -> {V}""")
    )
    assert op_codes(data) == ["ABS"]
    edited = from_text(printed(data).replace("6.000000e+00", "4.0"))
    assert [unpack(x).subgraphs[0].tensors[1].quantization.max for x in (data, edited)] == [6, 4]


def test_two_layers_that_share_a_constant_state_each_get_their_own():
    row, square = "tensor<1x2xf32>", "tensor<2x2xf32>"
    rest = f"{NONE} : ({row}, {square}, {square}, {V}, {row}) -> {row}"
    body = f"""
      %h = "tfl.pseudo_const"() {{value = dense<0.0> : {row}, tfl.is_variable}} : () -> {row}
      %w = arith.constant dense<[[1.0, 0.0], [0.0, 1.0]]> : {square}
      %b = arith.constant dense<0.0> : {V}
      %0 = "tfl.rnn"(%x, %w, %w, %b, %h) {rest}
      %y = "tfl.rnn"(%0, %w, %w, %b, %h) {rest}"""
    data = from_text(main(body, row, f"%x: {row}"))
    results = run(data, *[{"input_0": X[None]}] * 2)
    assert [x["output_0"].tolist() for x in results] == [[[1, -3]], [[3, -9]]]
    assert printed(data).count("{tfl.is_variable}") == 2


def test_a_signature_and_its_tensors_keep_their_own_names():
    data = from_text(f"""
      func.func @f(%x: {V} {{tf_saved_model.index_path = ["x"]}})
          -> ({V} {{tf_saved_model.index_path = ["y"]}})
          attributes {{tf.entry_function = {{inputs = "f_x:0", outputs = "Abs:0"}}}} {{
        %y = "tfl.abs"(%x) : ({V}) -> {V}
        return %y : {V}
      }}""")
    assert [x.name for x in unpack(data).subgraphs[0].tensors] == [b"f_x:0", b"Abs:0"]
    assert run(data, {"x": X})[0]["y"].tolist() == [1, 3]
    assert_in_order(printed(data), '["x"]...["y"]...inputs = "f_x:0", outputs = "Abs:0"')


def test_metadata_is_stored_but_the_runtime_version_is_worked_out():
    entries = '{tfl.metadata = {author = "me", min_runtime_version = "9.9"}}'
    function = main(f'%y = "tfl.abs"(%x) : ({V}) -> {V}')
    data = through_text(from_text(f"module attributes {entries} {{ {function} }}"))
    stored = {x["name"]: x["buffer"].rstrip(b"\0") for x in meaning(data)["metadata"]}
    assert stored == {b"author": b"me", b"min_runtime_version": b"1.13.0"}


def test_tfl_ops_fold_with_their_activations():
    body = f"""
      %a = "tfl.pseudo_const"() {{value = dense<[1.0, -3.0]> : {V}}} : () -> {V}
      %y = tfl.add %a, %a {{fused_activation_function = "RELU"}} : {V}"""
    folded = opt(main(body), "canonicalize")
    assert "dense<[2.000000e+00, 0.000000e+00]>" in folded and "tfl." not in folded
    assert_unchanged(main(body.replace(f"{V}}}", f"{V}, tfl.is_variable}}")), "canonicalize")


@pytest.mark.parametrize(
    ("name", "number", "activation", "stays"),
    [("mul", 1, "NONE", False), ("mul", 1, "RELU", True), ("mul", 0, "NONE", True),
     ("sub", 0, "NONE", False), ("div", 2, "NONE", True)],
)  # fmt: skip
def test_a_tfl_op_that_changes_nothing_is_dropped(name, number, activation, stays):
    body = f"""
      %a = "tfl.pseudo_const"() {{value = dense<{number}.0> : {V}}} : () -> {V}
      %y = tfl.{name} %x, %a {{fused_activation_function = "{activation}"}} : {V}"""
    assert (f"tfl.{name}" in opt(main(body), "canonicalize")) == stays


@pytest.mark.parametrize(
    ("op", "constant"),
    [
        ('"tfl.pad"(%x, %a)', "dense<0> : tensor<1x2xi32>"),
        ('"tfl.div"(%x, %a) {fused_activation_function = "NONE"}', "dense<1> : tensor<i32>"),
        ('"tfl.add"(%x, %a) {fused_activation_function = "NONE"}', "dense<0> : tensor<1xi32>"),
    ],
)
def test_an_idle_tfl_op_of_unknown_size_is_dropped(op, constant):
    type = "tensor<?xi32>"
    body = f"""%a = arith.constant {constant}
      %y = {op} : ({type}, {constant.partition(": ")[2]}) -> {type}"""
    assert "tfl." not in opt(main(body, type, f"%x: {type}"), "canonicalize")


def test_shapes_pass_through_tfl_ops():
    any = "tensor<*xf32>"
    body = f"""
      %0 = "tfl.pack"(%x, %x) {{axis = 0 : i32, values_count = 2 : i32}} : ({V}, {V}) -> {any}
      %y = "tfl.abs"(%0) : ({any}) -> {any}"""
    text = f"module attributes {{tf.versions = {{producer = 1 : i32}}}} {{ {main(body, any)} }}"
    assert_in_order(opt(text, "tf-shape-inference"), "@main...-> tensor<2x2xf32>")


def test_a_half_precision_convolution_is_lowered_only_on_request():
    image, kernel = "tensor<1x4x4x2xf16>", "tensor<1x1x2x2xf16>"
    body = f"""%y = "tf.Conv2D"(%x, %w) {{padding = "SAME", strides = [1, 1, 1, 1]}}
      : ({image}, {kernel}) -> {image}"""
    text = main(body, image, f"%x: {image}, %w: {kernel}")
    assert "tfl.conv_2d" not in opt(text, "tfl-prepare-tf")
    lowered = opt(text, "tfl-prepare-tf{allow-bf16-and-f16-type-legalization}")
    assert_in_order(lowered, "tfl.conv_2d...-> tensor<1x4x4x2xf32>", f"tf.Cast...-> {image}")


@pytest.mark.parametrize(("copies", "folds"), [(2, True), (3, False)])
def test_folding_a_tf_op_may_at_most_double_a_large_constant(copies, folds):
    result = f"tensor<{copies * 2000}xf32>"
    body = f"""
      %a = arith.constant dense<1.0> : tensor<2000xf32>
      %n = arith.constant dense<{copies}> : tensor<1xi32>
      %y = "tf.Tile"(%a, %n) : (tensor<2000xf32>, tensor<1xi32>) -> {result}"""
    assert ("tf.Tile" not in opt(main(body, result), "canonicalize")) == folds


@pytest.mark.parametrize(
    ("name", "operand", "dtype", "goes"),
    [
        ("Pow", "dense<0.0> : tensor<f32>", "f32", True),
        ("Div", "dense<1> : tensor<2x2xi32>", "i32", False),
        ("Div", "dense<1> : tensor<i32>", "i32", True),
        ("LogicalAnd", "dense<false> : tensor<2xi1>", "i1", True),
    ],
)
def test_an_operand_that_decides_the_result(name, operand, dtype, goes):
    given, other = f"tensor<2x{dtype}>", operand.partition(": ")[2]
    result = other if "2x2" in other else given
    body = f"""%k = arith.constant {operand}
      %y = "tf.{name}"(%x, %k) : ({given}, {other}) -> {result}"""
    assert (name not in opt(main(body, result, f"%x: {given}"), "canonicalize")) == goes


def test_a_note_shows_where_a_misused_value_is_defined():
    early = f'%y = "tfl.abs"(%z) : ({V}) -> {V}\n%z = "tfl.abs"(%x) : ({V}) -> {V}'
    assert "operand defined here" in str(errors(main(early)))
    assert "prior use here" in str(errors(main(f'%y = "tfl.abs"(%x) : (tensor<f32>) -> {V}')))


def test_convert_reads_the_text_of_a_file(tmp_path):
    type = "tensor<2x!quant.uniform<u8:f32, 0.5>>"
    data = from_text(
        main(f"""
          %q = "tfl.pseudo_qconst"() {{value = dense<[2, -56]> : tensor<2xi8>}} : () -> {type}
          %0 = "tfl.dequantize"(%q) : ({type}) -> {V}
          %1 = "quantfork.stats"(%x) {{layerStats = dense<[0.0, 6.0]> : {V}}} : ({V}) -> {V}
          %y = tfl.add %0, %1 {NONE} : {V}""")
    )
    (path := tmp_path / "read.mlir").write_text(printed(data))
    converted = bytes(tflower.convert(path, verify=False))
    assert run(converted, {"input_0": X})[0]["output_0"].tolist() == [2, 97]
