"""Small graphs that ask for huge work. Each must be left to run time, or refused."""

import weakref

import numpy as np
import pytest

import tflower
from tests.support.graphs import FLOAT, GraphBuilder, chain
from tflower.backends.tflite import writer
from tflower.ir.collector import collector_paused
from tflower.ops.core import inference
from tflower.verify.inputs import budget

STRING = 7
SAME = {"strides": {"list": {"i": [1] * 4}}, "padding": {"s": b"SAME"}}


def huge_input(graph):
    graph.node("y", "Relu", graph.input("x", [2**30, 2**30]))


def outer_product(graph):
    graph.node("y", "MatMul", graph.input("x", [2**20, 1]), graph.input("z", [1, 2**20]))


def long_range(graph):
    limits = [graph.const(name, value) for name, value in zip("abc", [0, 2e9, 1], strict=True)]
    graph.node(
        "y", "Mul", graph.input("x", []), graph.node("r", "Range", *limits, T=None, Tidx=FLOAT)
    )


def wide_window(graph):
    window = {"list": {"i": [1, 2**20, 2**20, 1]}}
    graph.node("y", "MaxPool", graph.input("x", [1, 4, 4, 1]), ksize=window, **SAME)


def wide_dilation(graph):
    x, weights = graph.input("x", [1, 4, 4, 1]), graph.const("w", np.ones((3, 3, 1, 1)))
    graph.node("y", "Conv2D", x, weights, dilations={"list": {"i": [1, 2**14, 2**14, 1]}}, **SAME)


def many_products(graph):
    graph.node("y", "MatMul", graph.input("x", [500, 500]), "x")


def large_filter(graph):
    x, weights = graph.input("x", [1, 500, 500, 1]), graph.const("w", np.ones((30, 30, 1, 1)))
    graph.node("y", "Conv2D", x, weights, **SAME)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (huge_input, "too large to generate"),
        (outer_product, "a tensor would have"),
        (long_range, "a tensor would have"),
        (wide_window, "a tensor would have"),
        (wide_dilation, "a tensor would have"),
        (many_products, "runs for too long"),
        (large_filter, "runs for too long"),
    ],
)
def test_verification_gives_up(monkeypatch, tmp_path, build, reason):
    monkeypatch.setattr(budget, "_PRODUCTS", 1e8)
    build(graph := GraphBuilder())
    verification = tflower.convert(graph.save(tmp_path / "g.pb")).report["verification"]
    assert verification["status"] == "skipped" and reason in verification["reason"]


def doubled(tmp_path, times):
    graph = GraphBuilder()
    last, axis = graph.const("c", np.arange(4)), graph.const("axis", 0, np.int32)
    for number in range(times):
        negated = graph.node(f"n{number}", "Neg", last)
        last = graph.node(f"c{number}", "ConcatV2", last, negated, axis, N={"i": 2})
    graph.node("y", "AddV2", graph.input("x", []), last)
    return graph.save(tmp_path / "g.pb")


def test_a_constant_that_keeps_doubling_stops_folding(monkeypatch, tmp_path):
    monkeypatch.setattr(inference, "_FREELY_FOLDED_BYTES", 1024)
    assert "CONCATENATION" not in tflower.convert(doubled(tmp_path, 12)).report["ops"]
    assert tflower.convert(doubled(tmp_path, 15)).report["ops"]["CONCATENATION"] == 3
    with pytest.raises(tflower.Error, match="sizes are int32"):
        tflower.convert(doubled(tmp_path, 40))


def test_a_string_that_keeps_doubling_stops_folding_and_running(monkeypatch, tmp_path):
    monkeypatch.setattr(inference, "_FREELY_FOLDED_BYTES", 1024)
    monkeypatch.setattr(budget, "_ELEMENTS", 1 << 16)
    graph, text = GraphBuilder(), {"tensor": {"dtype": STRING, "string_val": [b"ab"]}}
    last = graph.node("text", "Const", T=None, dtype=STRING, value=text)
    for number in range(24):
        last = graph.node(f"c{number}", "Add", last, last, T=STRING)
    graph.node("y", "Equal", graph.input("x", [], STRING), last, T=STRING)
    report = tflower.convert(graph.save(tmp_path / "g.pb"), "mlir").report
    assert report["size"] < 1 << 18 and "a tensor would have" in report["verification"]["reason"]


def test_many_folds_share_one_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(inference, "_MOST_GROWN_BYTES", 3 * 4 * 5000)
    graph = GraphBuilder()
    last, step = graph.input("x", [5000]), graph.const("step", 1)
    for number in range(5):
        ends = graph.const(f"a{number}", number), graph.const(f"b{number}", number + 5000)
        numbers = graph.node(f"r{number}", "Range", *ends, step, T=None, Tidx=FLOAT)
        last = graph.node(f"y{number}", "Atan2", last, numbers)
    for _ in range(2):
        assert tflower.convert(graph.save(tmp_path / "g.pb")).report["ops"]["RANGE"] == 2


def test_repeated_values_share_one_limit(monkeypatch, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Relu", graph.input("x", []))
    for number in range(2):
        fill = graph.const(f"size{number}", [5000], np.int32), graph.const(f"n{number}", number)
        graph.node(f"filled{number}", "Fill", *fill)
    monkeypatch.setattr(writer, "_MOST_REPEATED_BYTES", 30_000)
    tflower.convert(tflower.load(path := graph.save(tmp_path / "g.pb"), outputs=["y", "filled0"]))
    with pytest.raises(tflower.Error, match="constants of one repeated value"):
        tflower.convert(path)


@pytest.mark.parametrize("are_all_held", [False, True])
def test_verification_bounds_the_tensors_held_at_once(monkeypatch, tmp_path, are_all_held):
    monkeypatch.setattr(budget, "_ELEMENTS", 5000)
    graph = GraphBuilder()
    names = [graph.input("x", [5000])]
    for number in range(40):
        names.append(graph.node(f"s{number}", "Sin", names[-1]))
    kept = names if are_all_held else names[-2:]
    graph.node("y", "AddN", *kept, N={"i": len(kept)})
    verification = tflower.convert(graph.save(tmp_path / "g.pb")).report["verification"]
    assert verification["status"] == ("skipped" if are_all_held else "verified")
    assert ("the tensors in memory" in verification["reason"]) == are_all_held


def test_sizing_a_result_keeps_no_operand(tmp_path):
    module = tflower.load(chain(tmp_path / "g.pb", "Relu"))._selection.import_module()
    [relu], x = (op for op in module.walk() if op.name == "tf.Relu"), np.ones((2, 3), np.float32)
    with collector_paused():
        assert inference.result_shapes(relu, [x]) == [(2, 3)]
        reference = weakref.ref(x)
        del x
        assert reference() is None
