"""`tflower translate`: importing as TensorFlow does, and the way there and back."""

import json
import lzma
import re

import numpy as np
import pytest

import tflower
from tests import TESTS
from tests.support.case import cases_of
from tests.support.graphs import BOOL, FLOAT, INT32, GraphBuilder, chain, recorded
from tests.support.running import assert_matches, run_litert
from tflower.api.translation import translate
from tflower.formats import protos
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text

IMPORTED = json.loads(lzma.decompress((TESTS / "fixtures/imported.json.xz").read_bytes()))
MODELS = """
    frozen.pb library.pb keras_frozen.pb tf1_reference tf1_partitioned_resource tf2 keras2 keras3
    typed_variables
""".split()
CASES = [
    case
    for family, step in (("control_flow", 2), ("examples", 6), ("quantized", 40))
    for case in cases_of(family)[::step]
]


def imported(graph, **settings):
    return translate("graphdef-to-mlir", graph.proto.SerializeToString(), **settings)


def exported(text, **settings):
    data = translate("mlir-to-graphdef", text, binary=True, **settings)
    return protos.from_bytes("GraphDef", data, "exported")


def there_and_back(graph_def, **settings):
    data = graph_def.SerializeToString()
    text = translate(
        "graphdef-to-mlir", data, locations=True, set_original_func_name=True, **settings
    )
    assert to_text(parse(text), locations=True) == text
    return exported(text, export_original_func_name=True)


def op_names(text):
    return re.findall(r'wraps "tf\.(\w+)"', text)


@pytest.mark.parametrize("name", IMPORTED)
def test_signatures_import_as_in_tensorflow(models, name):
    def comparable(text):
        """TensorFlow leaves the restoring functions unnamed, and lists assets backwards."""
        text = re.sub(r', tf._original_func_name = "[^"]*"', "", text)
        return [line for line in text.strip().splitlines() if "tf_saved_model.asset" not in line]

    text = translate(
        "savedmodel-signaturedefs-to-mlir-lite",
        models / name,
        savedmodel_exported_names="serving_default",
    )
    assert comparable(text) == comparable(IMPORTED[name])


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_same_results_after_mlir(models, copy_of, name):
    path = copy_of(name)
    file = path / "saved_model.pb" if path.is_dir() else path
    message = protos.read("SavedModel" if path.is_dir() else "GraphDef", file)
    for graph_def in [m.graph_def for m in message.meta_graphs] if path.is_dir() else [message]:
        graph_def.CopyFrom(there_and_back(graph_def))
    protos.write(message, file)
    feeds, expected = recorded(models / name)
    assert_matches(tflower.load(path).run(feeds), expected)


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("upgrade", [False, True])
def test_a_case_gives_the_same_results_after_mlir(tmp_path, case, upgrade):
    graph_def = protos.from_bytes("GraphDef", case.graph, "case")
    graph_def = there_and_back(graph_def, upgrade_legacy=upgrade, enable_shape_inference=upgrade)
    assert not (upgrade and {"Switch", "Merge"} & {node.op for node in graph_def.node})
    protos.write(graph_def, tmp_path / "g.pb")
    model = tflower.load(tmp_path / "g.pb", inputs=list(case.feeds), outputs=list(case.expected))
    assert_matches(model.run(case.feeds), case.expected, case.tolerance)


@pytest.mark.parametrize("name", ["tf1_reference", "tf1_partitioned_resource", "tf2", "keras3"])
def test_signatures_with_lifted_variables_run(models, tmp_path, name):
    text = translate("savedmodel-signaturedefs-to-mlir", models / name)
    assert "tf_saved_model.global_tensor" in text and "tf_executor" not in text
    (tmp_path / "m.mlir").write_text(text)
    feeds, expected = recorded(models / name)
    model = tflower.load(tmp_path / "m.mlir", signatures=["serving_default"])
    assert_matches(model.run(feeds), expected)


def test_an_object_graph_exports_the_names_asked_for(models, tmp_path):
    text = translate(
        "savedmodel-objectgraph-to-mlir", models / "tf2", savedmodel_exported_names="embed"
    )
    assert re.findall(r"exported_names = \[(.+?)\]", text) == ['"embed"']
    (tmp_path / "m.mlir").write_text(text)
    feeds, expected = recorded(models / "tf2", "embed")
    found = run_litert(
        tflower.convert(tmp_path / "m.mlir", verify=False), {"0": feeds["ids"]}, "embed"
    )
    assert_matches(dict(zip(expected, found.values(), strict=True)), expected)


def split_graph():
    """`tail` waits for `split`, which has two outputs."""
    graph = GraphBuilder()
    graph.node("split", "Unpack", graph.input("x", [2, 3]), num={"i": 2})
    graph.node("tail", "Neg", "split:1", "^split")
    graph.node("dead", "Frobnicate", "x")
    return graph


def test_feeding_one_output_of_several_keeps_the_node_for_its_control_edges():
    text = imported(
        split_graph(),
        input_arrays="split:1",
        input_shapes="?",
        output_arrays="tail",
        prune_unused_nodes=True,
    )
    assert op_names(text) == ["Placeholder", "Unpack", "Neg"]
    assert re.search(r'island\(%control_1\) wraps "tf.Neg"\(%arg0\).*\(tensor<\?xf32>\)', text)


def test_feeding_a_whole_node_removes_it():
    text = imported(split_graph(), input_arrays="x", input_data_types="DT_FLOAT", input_shapes="*")
    assert sorted(op_names(text)) == ["Frobnicate", "Neg", "Unpack"]


def test_shapes_are_inferred_or_taken_from_the_nodes_only_on_request():
    graph = split_graph()
    graph.proto.node[2].attr["_output_shapes"].list.shape.add().dim.add(size=-1)
    for settings, result in (
        ({}, "*"), ({"use_output_shapes": True}, "?"), ({"enable_shape_inference": True}, "3"),
    ):  # fmt: skip
        assert f"@main() -> tensor<{result}xf32>" in imported(
            graph, output_arrays="tail", **settings
        )


def test_a_graph_as_a_function_orders_its_ends_by_index():
    graph = GraphBuilder()
    graph.node("b", "_Arg", index={"i": 1}, _note={"s": b"kept"})
    graph.node("a", "_Arg", T=INT32, index={"i": 0})
    graph.node("r", "_Retval", "b", index={"i": 0})
    graph.proto.node[2].device = "/CPU:1"
    text = imported(graph, graph_as_function=True)
    assert '(%arg0: tensor<*xi32>, %arg1: tensor<*xf32> {tf._note = "kept"})' in text
    assert [(n.name, n.device) for n in exported(text).node] == [
        ("a", ""),
        ("b", ""),
        ("r", "/CPU:1"),
    ]
    graph.proto.node[0].attr["index"].i = 2
    with pytest.raises(tflower.Error, match="missing _Arg at index 1"):
        imported(graph, graph_as_function=True)


def test_a_list_output_named_whole_and_an_empty_list_of_one_type():
    graph, body = GraphBuilder(), GraphBuilder()
    body.node("parts", "Unpack", "x", num={"i": 2})
    body.node("sum", "AddN", "parts:output", N={"i": 2})
    body.node("none", "ShapeN", N={"i": 0})
    ends = {
        "input_arg": [{"name": "x", "type": FLOAT}],
        "output_arg": [{"name": "y", "type": FLOAT}],
    }
    graph.proto.library.function.add(
        signature={"name": "f", **ends}, node_def=body.proto.node, ret={"y": "sum:sum"}
    )
    graph.node("call", "f", graph.input("x", [2]), T=None)
    [function] = exported(imported(graph, locations=True)).library.function
    nodes = {node.name: node for node in function.node_def}
    assert function.signature.name == "f0"
    assert nodes["sum"].input == ["parts:output:0", "parts:output:1"]
    assert nodes["none"].attr["T"].type == FLOAT


def test_a_list_whose_length_is_left_at_its_default_takes_no_ports():
    graph, body = GraphBuilder(), GraphBuilder()
    nothing = {"tensor": {"dtype": 7, "tensor_shape": {"dim": [{"size": 0}]}}}
    body.node("none", "Const", T=None, dtype=7, value=nothing)
    body.node(
        "parse", "ParseSequenceExampleV2", "x", *["none:output:0"] * 7, body.const("ok", [], bool),
        T=None, Nfeature_list_dense={"i": 1}, feature_list_dense_types={"list": {"type": [FLOAT]}},
    )  # fmt: skip
    ends = {"input_arg": [{"name": "x", "type": 7}], "output_arg": [{"name": "y", "type": FLOAT}]}
    returned = {"y": "parse:feature_list_dense_values:0"}
    graph.proto.library.function.add(
        signature={"name": "f", **ends}, node_def=body.proto.node, ret=returned
    )
    graph.node("call", "f", graph.input("x", [], 7), T=None)
    [function] = exported(imported(graph, locations=True)).library.function
    assert list(function.ret.values()) == list(returned.values())


def test_upgrading_keeps_control_edges_and_fetches_nothing_new():
    graph = GraphBuilder()
    x, test = graph.input("x", []), graph.input("test", [], BOOL)
    graph.node("first", "NoOp", T=None)
    graph.node("switch", "Switch", x, test, "^first")
    graph.node("noisy", "Print", "switch:1", U={"list": {}})
    graph.node("merge", "Merge", "switch", "noisy", N={"i": 2})
    graph.node("last", "NoOp", "^merge", T=None)
    graph.node("unwanted", "Print", x, U={"list": {}})
    text = imported(graph, upgrade_legacy=True, control_output_arrays="first", locations=True)
    assert re.search(r"tf_executor.fetch %control\w* : !tf_executor.control loc", text)
    nodes = {node.name: node for node in exported(text).node}
    [conditional] = [node for node in nodes.values() if node.op == "If"]
    assert "^first" in conditional.input and nodes["merge"].input[0] == conditional.name
    assert "^merge" in nodes["last"].input and nodes["unwanted"].input == ["x"]


def test_only_large_float_constants_are_splatted():
    graph = GraphBuilder()
    graph.const("weights", np.arange(200))
    graph.const("indices", np.arange(200), np.int32)
    graph.const("bias", [1, 2])
    text = translate("graphdef-to-splatted-mlir", graph.proto.SerializeToString())
    assert re.search(r"dense<0.\d+> : tensor<200xf32>", text) and 'dense<"0x' in text
    assert "dense<[1.000000e+00, 2.000000e+00]>" in text


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ("", 2, "exactly one translation"),
        ("-graphdef-to-mlir -mlir-to-graphdef", 2, "exactly one translation"),
        ("-graphdef-to-mlir -tf-input-arrays=x -tf-input-shapes=1:2", 2, "but 2 shapes"),
        ("-graphdef-to-mlir -tf-input-arrays=x -tf-input-shapes=1x2", 2, "not a shape"),
        ("-graphdef-to-mlir -tf-input-arrays=x -tf-input-data-types=float", 2, "DT_FLOAT"),
        ("-graphdef-to-mlir -tf-graph-as-function -tf-output-arrays=neg", 2, "cannot be fed"),
        ("-graphdef-to-mlir -tf-input-arrays=x,x:0", 1, "several feeds"),
        ("-graphdef-to-mlir -tf-output-arrays=nag", 1, "'neg'"),
        ("-graphdef-to-mlir -tf-output-arrays=neg:1", 1, "Invalid output index 1"),
        ("-graphdef-to-mlir -tf-debug-info=missing.pb", 1, "missing.pb"),
        ("-mlir-to-graphdef", 1, "g.pb"),
        ("-savedmodel-objectgraph-to-mlir", 1, "not a SavedModel"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_output(cli, tmp_path, flags, status, complaint):
    (tmp_path / "out").write_text("old")
    done = cli("translate", chain(tmp_path / "g.pb", "Neg"), "-o", "out", *flags.split())
    assert done.status == status and complaint in done.stderr
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda node: node.input.append("^tail"), "cycle"),
        (lambda node: node.input.append("^nowhere"), "'nowhere' does not exist"),
        (lambda node: node.attr.pop("num"), "needs the attribute 'num'"),
        (lambda node: setattr(node, "device", "the moon"), "invalid device name"),
        (lambda node: setattr(node.attr["_f"].func, "name", "f"), "does not define"),
    ],
)
def test_a_malformed_node_is_named(damage, complaint):
    damage((graph := split_graph()).proto.node[1])
    with pytest.raises(tflower.Error, match=f"node 'split'.*{complaint}"):
        imported(graph)


def test_the_command_goes_on_after_a_bad_chunk(cli, tmp_path):
    good = cli("translate", "--graphdef-to-mlir", chain(tmp_path / "g.pb", "Neg")).stdout
    (tmp_path / "two.mlir").write_text(f"func.func @f() {{ return }}\n// -----\n{good}")
    done = cli("translate", "-mlir-to-graphdef", "-split-input-file", "two.mlir")
    assert done.status == 1 and "two.mlir:1" in done.stderr and 'op: "Neg"' in done.stdout
