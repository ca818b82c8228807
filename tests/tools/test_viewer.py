"""The page that `inspect --html` writes: its data, and what a browser makes of it."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest

import tflower
from tests import ROOT
from tests.support.graphs import GraphBuilder, chain
from tflower.tools.viewer.scopes import MOST_CHILDREN

EXAMPLES = ROOT / "examples"
MARKUP = "</script><img src=x onerror=\"document.title='taken'\"><!--$data"
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")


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

    def with_class(self, name):
        return [attrs for _, attrs in self.elements if name in attrs.get("class", "").split()]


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


def flat_graph(path, count):
    graph = GraphBuilder()
    names = [graph.input("x", [4])]
    for index in range(count):
        names.append(graph.node(f"n{index}", "AddV2", names[-1], names[index * 7 // 8]))
    return graph.save(path)


def graph_with_markup(path):
    graph = GraphBuilder()
    graph.node("scope/y", "Cos", graph.node(f"scope/{MARKUP}", "Sin", graph.input(MARKUP, [2])))
    return graph.save(path)


def test_shapes_weights_flops_and_scopes(page):
    data = page(EXAMPLES / "digits")
    nodes, scopes = nodes_of(data), data["graphs"][0]["scopes"]
    conv = nodes["sequential/conv2d_1/convolution"]
    assert conv["results"] == [{"dtype": "float32", "shape": "?x10x10x16"}]
    assert [weight["shape"] for weight in conv["weights"]] == ["3x3x8x16"]
    assert (conv["bytes"], conv["flops"]) == (4 * 1152, 2 * 1152 * 10 * 10)
    assert nodes["sequential/dense/MatMul"]["flops"] == 2 * 400 * 10
    assert (conv["label"], scopes[conv["scope"]]["name"]) == ("conv2d_1/convolution", "sequential")
    assert conv["cluster"] == "cluster_0" and data["problems"] == []


def test_a_tflite_file_has_the_same_layers(page, tmp_path):
    def layers(data):
        return [x["flops"] for x in nodes_of(data).values() if x["family"] == "layer"]

    tflower.convert(EXAMPLES / "digits", output=tmp_path / "m.tflite", verify=False)
    assert layers(page("m.tflite")) == layers(page(EXAMPLES / "digits")) != []


def test_a_loop_shows_its_body(page, models):
    [graph] = page(models / "gru.tflite")["graphs"]
    [loop] = [node for node in graph["nodes"] if node["op"] == "WHILE"]
    assert "LESS" in {node["op"] for node in graph["nodes"]} and len(loop["inputs"]) > 2
    assert all(i < index for index, node in enumerate(graph["nodes"]) for i in node["inputs"])


def test_devices_unsupported_ops_and_clusters(page, tmp_path):
    graph = GraphBuilder()
    graph.node("last", "Cos", graph.node("odd", "MatrixLogarithm", graph.input("x", [2, 2])))
    graph.proto.node[2].device = "/device:GPU:1"
    data = page(graph.save(tmp_path / "g.pb"))
    odd, last = nodes_of(data).values()
    assert "MatrixLogarithm" in odd["problem"]["message"] and "problem" not in last
    assert last["device"] == "/device:GPU:1" and "device" not in odd
    assert odd["unclustered"] and data["problems"]


def test_a_model_whose_shapes_clash_is_still_drawn(page, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "AddV2", graph.input("a", [2]), graph.input("b", [3]))
    [node] = nodes_of(page(graph.save(tmp_path / "g.pb"))).values()
    assert node["inputs"] == [0, 1] and "shapes" in node["problem"]["message"]


def test_quantization_errors_are_the_reports(page, tmp_path):
    with np.load(EXAMPLES / "digits_inputs.npz") as archive:
        np.savez(tmp_path / "few.npz", image=archive["image"][:8])
    data = page(EXAMPLES / "digits", "--quantize", "int8", "--calibration", "few.npz")
    nodes = nodes_of(data)
    measured = nodes["sequential/re_lu_1/Relu"]["quantization"]
    assert (measured["op"], measured["precision"]) == ("CONV_2D", "int8")
    assert 0 < measured["error"] < 0.2 and data["quantization"]["mode"] == "int8"
    assert nodes["sequential/conv2d_1/convolution"]["quantization"]["error"] == measured["error"]


def test_a_flat_graph_is_grouped_in_runs(page, tmp_path):
    [graph] = page(flat_graph(tmp_path / "g.pb", 300))["graphs"]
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


def rendered(folder, fragment):
    command = [
        "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        f"--user-data-dir={folder / 'profile'}", "--dump-dom",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"{(folder / 'page.html').as_uri()}#{fragment}",
    ]  # fmt: skip
    done = subprocess.run(command, capture_output=True, check=True, timeout=300, encoding="utf-8")
    return Document(done.stdout)


@needs_chromium
def test_a_browser_shows_markup_as_text(page, tmp_path):
    page(graph_with_markup(tmp_path / "g.pb"))
    document = rendered(tmp_path, "find=onerror+sin")
    assert len(document.with_class("node")) == 4 and len(document.with_class("edge")) == 3
    assert f"scope/{MARKUP}" in document.text_of("p") and MARKUP in document.text_of("title")
    assert document.text_of("title")[0] == "g.pb · tflower"
    assert all(tag != "img" for tag, _ in document.elements)


@needs_chromium
def test_a_browser_finds_one_node_in_5000_and_draws_few(page, tmp_path):
    page(flat_graph(tmp_path / "g.pb", 5000))
    document = rendered(tmp_path, "find=n4321")
    assert "n4321" in document.text_of("p") and "n4321" in document.text_of("text")
    assert 40 <= len(document.with_class("item")) < 200


def test_shapes_are_known_after_a_tensor_list(page, models):
    stacks = [
        x for x in nodes_of(page(models / "stateful_lstm")).values() if "ListStack" in x["op"]
    ]
    assert stacks and all(x["results"][0]["shape"] != "unknown" for x in stacks)
