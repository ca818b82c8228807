"""XLA's own ops, beyond the recorded cases: what is refused, and what a written graph holds."""

import re
import subprocess
import sys

import numpy as np
import pytest

import tflower
from tests import ROOT
from tests.support import coverage
from tests.support.case import cases_of, floats
from tests.support.running import assert_matches, run_litert
from tflower.dialects.kernel_facts import facts
from tflower.dialects.op_defs import table
from tflower.formats import protos

CASES = {case.name: case for case in cases_of("xla_ops")}
# The front end and the passes deal with these, before any op is lowered.
STRUCTURE = """AssignVariableOp Const ControlTrigger NoOp PartitionedCall ReadVariableOp
    StatefulPartitionedCall VarIsInitializedOp _Arg _Retval _XlaAotOnlyVarHandleOp""".split()


def load_case(name, folder):
    (path := folder / "graph.pb").write_bytes((case := CASES[name]).graph)
    return tflower.load(path, outputs=list(case.expected))


def load_text(text, folder):
    (path := folder / "model.mlir").write_text(text)
    return tflower.load(path)


def test_the_manual_lists_exactly_the_compilable_ops_that_do_not_convert():
    compilable = {name for name in table("kernels") if "XLA" in facts(name).kernels}
    page = (ROOT / "docs/stablehlo.md").read_text()
    section = page.partition("### What XLA compiles")[2].partition("\n## ")[0]
    cells = re.findall(r"\| ([\w, ]+) \|$", section.partition("|---|---|")[2], re.MULTILINE)
    listed = {name for cell in cells for name in cell.split(", ")}
    assert listed == compilable - coverage.convertible_to_stablehlo() - set(STRUCTURE)


def test_attention_becomes_ordinary_builtins(tmp_path):
    report = tflower.convert(load_case("attention", tmp_path)).report
    expected = {"GATHER": 1, "FULLY_CONNECTED": 4, "BATCH_MATMUL": 2, "SOFTMAX": 1}
    assert {name: report["ops"].get(name) for name in expected} == expected
    assert report["verification"]["status"] == "verified"


def test_a_written_graph_needs_no_xla(tmp_path):
    tflower.convert(load_case("conv_net", tmp_path), "graphdef", output=tmp_path / "out.pb")
    graph = protos.read("GraphDef", tmp_path / "out.pb")
    assert {"Conv2D", "MaxPool", "AvgPool", "MatMul", "Softmax"} <= coverage.ops_in(graph)
    assert not graph.library.function


SORT = """
func.func private @precedes(%a: tensor<f32>, %b: tensor<f32>) -> tensor<i1> {
  %gap = "tf.Sub"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %zero = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Less"(%gap, %zero) : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %0 : tensor<i1>
}
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.XlaVariadicSort"(%x, %axis) {comparator = @precedes, is_stable = true}
      : (tensor<?xf32>, tensor<i32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}"""


def test_a_form_that_only_runs_is_refused_with_its_reason_and_kept_in_a_graph(tmp_path):
    model = load_text(SORT, tmp_path)
    for length in range(20):
        [found] = model.run({"input_0": (x := floats(length))}).values()
        assert found.tolist() == sorted(x)
    for target in ("tflite", "stablehlo"):
        with pytest.raises(tflower.Error, match=r"XlaVariadicSort.*not an order by keys"):
            tflower.convert(model, target)
    report = tflower.convert(model, "graphdef", output=tmp_path / "out.pb").report
    assert report["verification"]["status"] == "verified"
    assert b"_XlaMustCompile" in (tmp_path / "out.pb").read_bytes()


def test_a_collective_is_refused_with_its_reason(tmp_path):
    text = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %all = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
      %0 = "tf.XlaAllReduce"(%x, %all) {mode = "CrossReplica", reduce_op = "Add"}
          : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }"""
    model = load_text(text, tmp_path)
    for target in ("tflite", "stablehlo"):
        with pytest.raises(tflower.Error, match=r"XlaAllReduce.*only among several devices"):
            tflower.convert(model, target)
    with pytest.raises(tflower.Error, match="only among several devices"):
        model.run({"input_0": floats(2)})


def test_a_variable_is_read_and_written_in_parts(tmp_path):
    handle, part = "tensor<!tf_type.resource<tensor<3xf32>>>", "tensor<2xf32>"
    text = f"""module attributes {{tf_saved_model.semantics}} {{
      "tf_saved_model.global_tensor"() {{is_mutable, sym_name = "v", type = tensor<3xf32>,
          value = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>}} : () -> ()
      func.func @main(%x: {part} {{tf_saved_model.index_path = ["x"]}},
          %v: {handle} {{tf_saved_model.bound_input = @v}})
          -> ({part} {{tf_saved_model.index_path = ["y"]}})
          attributes {{tf_saved_model.exported_names = ["serving_default"]}} {{
        %a, %b = "tf.ReadVariableXlaSplitND"(%v) {{num_splits = [2], paddings = [1]}}
            : ({handle}) -> ({part}, {part})
        "tf.AssignVariableXlaConcatND"(%v, %b, %x) {{num_concats = [2], paddings = [1]}}
            : ({handle}, {part}, {part}) -> ()
        return %a : {part}
      }}
    }}"""
    model, feed = load_text(text, tmp_path), {"x": np.float32([7, 8])}
    assert [model.run(feed)["y"].tolist() for _ in range(3)] == [[1, 2], [3, 0], [7, 0]]
    converted = tflower.convert(load_text(text, tmp_path))
    assert converted.report["verification"]["status"] == "verified"
    assert_matches(run_litert(converted, feed), {"y": np.float32([1, 2])})


def test_loading_the_ops_leaves_out_what_few_models_need():
    script = "import sys, tflower.ops; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"ml_dtypes", "jax", "tflower.ops.stablehlo.families"} & set(loaded)
