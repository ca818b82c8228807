"""The page that `inspect --html` writes: its data. test_viewer_in_browsers.py uses it."""

import io
import json
import re
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest

import tflower
from tests import ROOT
from tests.support.graphs import GraphBuilder, chain
from tests.support.pages import MARKUP, flat_graph, graph_with_markup
from tests.support.quantized_graphs import model, normal
from tflower.backends.tflite import writer
from tflower.backends.tflite.builder import LOWERINGS
from tflower.frontends.selection import Selection
from tflower.tools.viewer.converting import Converted
from tflower.tools.viewer.scopes import MOST_CHILDREN

EXAMPLES = ROOT / "examples"


class Document(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append((*self.elements[-1], data) if self.elements else ("", {}, data))

    def text_of(self, tag, **attrs):
        return [
            text for name, own, text in self.texts if name == tag and attrs.items() <= own.items()
        ]


@pytest.fixture
def page(cli, tmp_path):
    """Writes page.html, and gives its data."""

    def write(model, *options):
        outcome = cli("inspect", model, "--html", "page.html", *options)
        assert outcome.status == 0, outcome.stderr
        text = (tmp_path / "page.html").read_text(encoding="utf-8")
        return json.loads(Document(text).text_of("script", id="data")[0])

    return write


def nodes_of(data):
    return {x["name"]: x for x in data["graphs"][0]["nodes"] if x["family"] != "end"}


def test_shapes_weights_flops_and_scopes(page):
    data = page(EXAMPLES / "digits")
    nodes, scopes = nodes_of(data), data["graphs"][0]["scopes"]
    conv = nodes["sequential/conv2d_1/convolution"]
    assert conv["results"] == [{"dtype": "float32", "shape": "?x10x10x16"}]
    kernel = data["graphs"][0]["weights"][conv["operands"][1]["weight"]]
    assert (kernel["name"], kernel["shape"]) == ("sequential/conv2d_1/kernel", "3x3x8x16")
    assert (conv["bytes"], conv["flops"]) == (4 * 1152, 2 * 1152 * 10 * 10)
    assert nodes["sequential/dense/MatMul"]["flops"] == 2 * 400 * 10
    assert (conv["label"], scopes[conv["scope"]]["name"]) == ("conv2d_1/convolution", "sequential")
    assert conv["cluster"] == "cluster_0" and data["problems"] == []


def test_a_tflite_file_has_the_same_layers(page, tmp_path):
    def layers(data):
        return [x["flops"] for x in nodes_of(data).values() if x["family"] == "layer"]

    tflower.convert(EXAMPLES / "digits", output=tmp_path / "m.tflite", verify=False)
    assert layers(page("m.tflite")) == layers(page(EXAMPLES / "digits")) != []


def test_a_tflite_loop_counts_each_step(page, models):
    [graph] = page(models / "gru.tflite")["graphs"]
    [loop] = [node for node in graph["nodes"] if node["op"] == "WHILE"]
    layers = sorted(node["flops"] for node in graph["nodes"] if node["family"] == "layer")
    assert loop["steps"] == 3 and layers == [3 * 2 * 2 * 4 * 15, 3 * 2 * 2 * 5 * 15]
    for index, node in enumerate(graph["nodes"]):
        assert all((x.get("node", -1) > index) == ("is_back" in x) for x in node["operands"])


def test_a_call_shows_in_a_name_only_to_tell_two_nodes_apart(page, models):
    names = nodes_of(page(models / "stateful_lstm", "--no-verify"))
    assert {"sequential/lstm/Identity", "sequential/lstm/PartitionedCall/Identity"} <= names.keys()
    assert "sequential/lstm/transpose" in names


def test_devices_unsupported_ops_and_clusters(page, tmp_path):
    graph = GraphBuilder()
    graph.node("last", "Cos", graph.node("odd", "MatrixLogarithm", graph.input("x", [2, 2])))
    graph.proto.node[2].device = "/device:GPU:1"
    data = page(graph.save(tmp_path / "g.pb"))
    odd, last = nodes_of(data).values()
    assert "MatrixLogarithm" in data["problems"][0]["message"]
    assert odd["problems"] == [0] and "problems" not in last
    assert last["device"] == "/device:GPU:1" and "device" not in odd
    assert odd["unclustered"] and data["problems"]


def test_a_model_whose_shapes_clash_is_still_drawn(page, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "AddV2", graph.input("a", [2]), graph.input("b", [3]))
    [node] = nodes_of(data := page(graph.save(tmp_path / "g.pb"))).values()
    assert [x["node"] for x in node["operands"]] == [0, 1] and node["problems"] == [0]
    assert "shapes" in data["problems"][0]["message"]


def test_quantization_errors_are_the_reports(page, tmp_path):
    with np.load(EXAMPLES / "digits_inputs.npz") as archive:
        np.savez(tmp_path / "few.npz", image=archive["image"][:8])
    data = page(EXAMPLES / "digits", "--quantize", "int8", "--calibration", "few.npz")
    nodes = nodes_of(data)
    measured = nodes["sequential/re_lu_1/Relu"]["quantization"]
    assert (measured["op"], measured["precision"]) == ("CONV_2D", "int8")
    assert 0 < measured["error"] < 0.2 and data["quantization"]["mode"] == "int8"
    assert nodes["sequential/conv2d_1/convolution"]["quantization"]["error"] == measured["error"]


def test_a_layer_that_gives_floats_is_blamed_for_the_noise_that_it_adds(page, tmp_path):
    def layers(tf, x):
        weights = [normal(64, 64, seed=index) / 8 for index in range(3)]
        weights[1][0], weights[0][:, 0] = 10, 0
        for index, matrix in enumerate(weights):
            x = tf.named(f"dense{index}").MatMul(x, matrix)
            x = tf.named(f"tanh{index}").Tanh(x)
        return {"y": x}

    source = model(tmp_path, [4, 64], serving_default=layers)
    nodes = nodes_of(page(source, "--quantize", "dynamic", "--max-error", "100"))
    ratios = {name: x["quantization"]["own_snr_db"] for name, x in nodes.items()}
    noisy = {name: ratio for name, ratio in ratios.items() if ratio is not None}
    assert min(noisy, key=noisy.get) == "dense1" and ratios["tanh1"] is None


def test_a_flat_graph_is_grouped_in_runs(page, tmp_path):
    [graph] = page(flat_graph(tmp_path / "g.pb", 300), "--no-verify")["graphs"]
    parents = [x["scope"] for x in graph["nodes"]] + [x["parent"] for x in graph["scopes"][1:]]
    assert len(graph["nodes"]) == 302 and max(Counter(parents).values()) <= MOST_CHILDREN


def test_the_page_loads_nothing_and_names_are_only_data(page, tmp_path):
    assert f"scope/{MARKUP}" in nodes_of(page(graph_with_markup(tmp_path / "g.pb")))
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    elements = Document(text).elements
    assert not any({"src", "href"} & attrs.keys() for _, attrs in elements)
    assert [tag for tag, _ in elements].count("script") == 2
    assert "default-src 'none'" in text and not re.search(r"https?://|innerHTML|unsafe-", text)


def test_misuse(cli, tmp_path):
    model = chain(tmp_path / "g.pb", "Cos")
    before = model.read_bytes()
    assert cli("inspect", model, "--html", model).status == 1 and model.read_bytes() == before
    assert cli("inspect", model, "--quantize", "dynamic").status == 2
    assert cli("inspect", model, "--html", "p.html", "--quantize", "int8").status == 2
    assert list(tmp_path.iterdir()) == [model]


def test_shapes_are_known_after_a_tensor_list(page, models):
    stacks = [
        x for x in nodes_of(page(models / "stateful_lstm")).values() if "ListStack" in x["op"]
    ]
    assert stacks and all(x["results"][0]["shape"] != "unknown" for x in stacks)


@pytest.mark.parametrize(
    "name",
    ["frozen.pb.gz", "frozen.pbtxt", "keras2", "tf1_reference", "tf2_vocabulary", "int8.tflite"],
)
def test_each_kind_of_file_is_drawn(page, models, name):
    for graph in page(models / name, "--no-verify")["graphs"]:
        assert {"Input", "Output"} < {node["op"] for node in graph["nodes"]}


@pytest.mark.parametrize("target", ["keras", "stablehlo", "mlir"])
def test_other_formats_are_linked_to_their_results(page, tmp_path, target):
    model = EXAMPLES / "digits.keras"
    if target != "keras":
        model = tmp_path / "m.mlir"
        tflower.convert(EXAMPLES / "digits", to=target, output=model, verify=False)
    [graph] = page(model, "--no-verify")["graphs"]
    layers = [x for x in graph["result"]["nodes"] if x["op"] == "CONV_2D"]
    sources = [[graph["nodes"][index]["op"] for index in x["sources"]] for x in layers]
    assert [ops.count("Conv2D") for ops in sources] == [1, 1, 1]
    if target == "keras":
        names = [name for x in graph["weights"] for name in (x["name"], *x.get("variables", ()))]
        assert {"conv2d_1/kernel", "batch_normalization_1/gamma"} <= set(names)


def test_a_tflite_file_can_be_quantized(page, models):
    [graph] = page(models / "float.tflite", "--quantize", "float16")["graphs"]
    layers = [x for x in graph["result"]["nodes"] if x["family"] == "layer"]
    assert layers and all(graph["nodes"][x["sources"][0]]["op"] == x["op"] for x in layers)


def test_a_wrong_rule_shows_in_its_nodes_error(page, tmp_path, monkeypatch):
    def cosine_as_sine(tf, op):
        return tf.tfl("sin", *op.operands, like=op.result)

    monkeypatch.setitem(LOWERINGS._by_root, "tf.Cos", [cosine_as_sine])
    data = page(chain(tmp_path / "g.pb", "Tanh", "Cos"))
    _, right, wrong, _ = data["graphs"][0]["result"]["nodes"]
    assert right["error"] < 1e-5 < 0.1 < wrong["error"]
    assert wrong["rewritten_by"] == ["cosine_as_sine"] and nodes_of(data)["cos"]["problems"] == [0]


def test_following_a_conversion_does_not_change_it(models):
    for source in (EXAMPLES / "digits", models / "stateful_lstm"):
        writer.write(Converted(Selection.open(source), False, {}).result, file := io.BytesIO())
        assert file.getvalue() == bytes(tflower.convert(source, verify=False))
