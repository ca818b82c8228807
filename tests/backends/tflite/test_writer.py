"""The .tflite file, as LiteRT reads it."""

import functools
import os
import subprocess
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import ModelT

import tflower
from tests.support.graphs import GraphBuilder, recorded
from tests.support.running import assert_matches, run_litert
from tflower.formats import flatbuffer


def converted(path, **selection):
    return bytes(tflower.convert(tflower.load(path, **selection), verify=False))


def test_signatures_keep_their_keys_and_names(models):
    data = converted(models / "tf2")
    assert Interpreter(model_content=data).get_signature_list() == {
        "serving_default": {"inputs": ["context", "ids"], "outputs": ["best", "logits"]},
        "embed": {"inputs": ["ids"], "outputs": ["vectors"]},
    }
    feeds, expected = recorded(models / "tf2", "embed")
    assert_matches(run_litert(data, feeds, "embed"), expected)


def test_order_is_by_name_unless_given(models):
    def order(**selection):
        interpreter = Interpreter(model_content=converted(models / "tf2", **selection))
        tensors = interpreter.get_input_details() + interpreter.get_output_details()
        return [tensor["name"] for tensor in tensors]

    assert order() == ["context", "ids", "best", "logits"]
    assert order(inputs=["ids"], outputs=["logits", "best"]) == ["ids", "context", "logits", "best"]


def test_unknown_sizes_stay_unknown(models):
    [x] = Interpreter(model_content=converted(models / "frozen.pb")).get_input_details()
    assert (x["shape"].tolist(), x["shape_signature"].tolist()) == ([1, 4], [-1, 4])


def test_signatures_share_their_weights(models):
    table_size = 40 * 32 * 4
    buffers = ModelT.InitFromPackedBuf(converted(models / "tf2")).buffers
    assert [len(b.data) for b in buffers if b.data is not None].count(table_size) == 1


def test_equal_weights_are_stored_once_and_nearly_equal_ones_twice(tmp_path):
    weights = np.random.default_rng(0).random(20_000, np.float32)
    nearly = weights.copy()
    nearly[12_345] += 1
    graph, named = GraphBuilder(), {"a": weights, "b": weights, "c": nearly}
    x = graph.input("x", [1])
    for name, value in named.items():
        graph.node(name, "Mul", x, graph.const(f"{name}/weights", value))
    data = converted(graph.save(tmp_path / "g.pb"))
    assert len(data) // weights.nbytes == 2
    assert_matches(run_litert(data, {"x": np.float32([1])}), named, tolerance=0)


def test_outputs_that_are_constants_inputs_or_each_other(tmp_path):
    graph = GraphBuilder()
    x, fixed = graph.input("x", [None]), graph.const("value", [1, 2])
    graph.input("unused", [1])
    negated = graph.node("neg", "Neg", x)
    sources = {"same": x, "one": negated, "two": negated, "fixed": fixed, "fixed_too": fixed}
    for name, source in sources.items():
        graph.node(name, "Identity", source)
    graph.node("value/read", "Identity", fixed)
    data = converted(graph.save(tmp_path / "g.pb"), inputs=["x", "unused"])
    x, fixed = np.float32([3, 4, 5]), np.float32([1, 2])
    assert_matches(
        run_litert(data, {"x": x, "unused": np.float32([0])}),
        {"same": x, "one": -x, "two": -x, "fixed": fixed, "fixed_too": fixed},
    )


def test_the_layout_for_weights_beyond_two_gib(models, tmp_path, monkeypatch):
    monkeypatch.setattr(flatbuffer, "write", functools.partial(flatbuffer.write, largest_inline=64))
    conversion = tflower.convert(models / "tf2", output=tmp_path / "m.tflite")
    assert conversion.report["verification"]["status"] == "verified"
    outside = [b for b in ModelT.InitFromPackedBuf(bytes(conversion)).buffers if b.offset]
    assert outside and all(b.data is None and b.offset % 16 == 0 for b in outside)


def test_another_process_writes_the_same_bytes(models, tmp_path):
    out = tmp_path / "m.tflite"
    command = [sys.executable, "-m", "tflower", "convert", models / "keras3", "-o", out]
    subprocess.run([*command, "--no-verify"], check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert out.read_bytes() == converted(models / "keras3") == converted(models / "keras3")


def test_an_enums_own_attributes_are_no_members(monkeypatch):
    """From Python 3.13, every class has the number of its first line."""
    monkeypatch.setattr(flatbuffer.schema.Padding, "__firstlineno__", 1, raising=False)
    assert flatbuffer.enum_names.__wrapped__("Padding") == {0: "SAME", 1: "VALID"}
