"""Ops and loops whose memory and copying must grow no faster than their data."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.passes import run
from tflower.building import Graph, ops, while_loop
from tflower.ops.core.registry import OVERWRITING_EVALUATIONS
from tflower.runtimes.litert.engine import call

LENGTH = 1500
RANDOM = np.random.default_rng(0)
NEAR_ONE = RANDOM.uniform(0.99, 1.01, (LENGTH, 2)).astype(np.float32)
DIGITS = RANDOM.integers(-1, 2, (LENGTH, 6))
NUMBERS = RANDOM.integers(-LENGTH, LENGTH, (2, LENGTH))


def with_nan(x):
    """And with zeros of both signs."""
    signs = RANDOM.choice([1, -1, np.nan], x.shape, p=[0.49, 0.49, 0.02])
    return (x * signs).astype(np.float32)


@pytest.mark.parametrize(
    ("function", "arrays"),
    [
        (lambda x: [ops.cumprod(x, 0, exclusive=True, reverse=True)], [NEAR_ONE]),
        (lambda x: [ops.cumulative_logsumexp(x, 0)], [NEAR_ONE]),
        (ops.list_diff, NUMBERS),
        (ops.list_diff, with_nan(NUMBERS // 8)),
        (ops.list_diff, NUMBERS.astype(np.uint64)),
        (lambda x: ops.unique_with_counts_v2(x, [0]), [DIGITS]),
        (lambda x: ops.unique_with_counts_v2(x, [0]), [DIGITS > 0]),
        (lambda x: ops.unique_with_counts_v2(x, [0]), [DIGITS.astype(np.uint64)]),
        (lambda x: ops.unique_with_counts_v2(x, [1]), [with_nan(DIGITS).reshape(2, -1, 3)]),
    ],
)
def test_no_tensor_holds_every_pair(tmp_path, function, arrays):
    feed = {f"x{i}": x for i, x in enumerate(arrays)}
    with Graph() as graph:
        inputs = [graph.input(name, [None] * x.ndim, x.dtype.name) for name, x in feed.items()]
        model = graph.model({f"y{i}": y for i, y in enumerate(function(*inputs))})
    tflower.convert(model, output=(file := tmp_path / "m.tflite"), verify=False)
    litert = Interpreter(str(file))
    found = litert.get_signature_runner()(**feed)
    for name, expected in model.run(feed).items():
        np.testing.assert_allclose(found[name], expected, 1e-4, strict=True)
    assert max(x["shape"].prod() for x in litert.get_tensor_details()) < 20 * LENGTH


def test_strings_are_compared_a_few_at_a_time(tmp_path):
    with Graph() as graph:
        rows, removed = graph.input("rows", [None, 2], "string"), graph.input("x", [None], "string")
        kept, numbers = (
            ops.list_diff(ops.gather_v2(rows, 0, 1), removed)[1],
            ops.unique_v2(rows, [0])[1],
        )
        model = graph.model({"kept": kept, "numbers": numbers})
    tflower.convert(model, output=(file := tmp_path / "m.tflite"), verify=False)
    litert = Interpreter(str(file))
    for length, count in ((0, 3), (3, 0), (128, 129), (LENGTH, 256)):
        words, x = abs(NUMBERS.T[:length]) % [500, 2], np.arange(count)
        feed = {"rows": words.astype("S").astype(object), "x": x.astype("S").astype(object)}
        places = {}
        numbers = [places.setdefault(tuple(row), len(places)) for row in words]
        expected = {"kept": list(np.flatnonzero(words[:, 0] >= count)), "numbers": numbers}
        for found in (model.run(feed), call(litert, "serving_default", feed)):
            assert {name: list(y) for name, y in found.items()} == expected
    tensors = (x for i in range(litert.num_subgraphs()) for x in litert.get_tensor_details(i))
    assert max(x["shape"].prod() for x in tensors) < 300 * LENGTH


def test_a_gradient_seldom_copies_a_record_of_unknown_length(monkeypatch):
    name, writes = "tf.XlaDynamicUpdateSlice", []
    write = OVERWRITING_EVALUATIONS[name]
    monkeypatch.setitem(
        OVERWRITING_EVALUATIONS, name, lambda *x: writes.append(x[0].size) or write(*x)
    )
    with Graph() as graph:
        x = graph.input("x", [], "float32")
        [y] = while_loop(lambda y: ops.greater(y, 0.1), lambda y: [ops.sin(y)], [x])
        model = graph.model({"y": y})
    states = [1.0]
    while states[-1] > 0.1:
        states.append(np.sin(states[-1]))
    [slope] = tflower.grad(model, wrt="x").run({"x": np.float32(1)}).values()
    np.testing.assert_allclose(slope, np.cos(states[:-1]).prod(), 1e-3)
    assert len(set(writes)) < len(states) / 5 < len(writes)


R, N = "tensor<4xi32>", "tensor<i32>"
LOOP = f"""
func.func @main(%x: {R}) -> ({R}, {R}) {{
  %zero = "tf.Const"() {{value = dense<0> : {N}}} : () -> {N}
  %one = "tf.Const"() {{value = dense<1> : {N}}} : () -> {N}
  %four = "tf.Const"() {{value = dense<4> : {N}}} : () -> {N}
  %y:3 = "tf.WhileRegion"(%zero, %x, %x) ({{
  ^bb0(%i: {N}, %record: {R}, %other: {R}):
    %goes_on = "tf.Less"(%i, %four) : ({N}, {N}) -> tensor<i1>
    "tf.Yield"(%goes_on) : (tensor<i1>) -> ()
  }}, {{
  ^bb0(%i: {N}, %record: {R}, %other: {R}):
    %kept = KEPT
    %at = "tf.ExpandDims"(%i, %zero) : ({N}, {N}) -> tensor<1xi32>
    %view = "tf.ReverseV2"(%record, %zero) : ({R}, {N}) -> {R}
    %same = "tf.ReverseV2"(%view, %zero) : ({R}, {N}) -> {R}
    %new = "tf.XlaDynamicUpdateSlice"(WRITTEN, %at, %at)
        : ({R}, tensor<1xi32>, tensor<1xi32>) -> {R}
    %next = "tf.AddV2"(%i, %one) : ({N}, {N}) -> {N}
    "tf.Yield"(%next, %new, %kept) : ({N}, {R}, {R}) -> ()
  }}) {{is_stateless = true}} : ({N}, {R}, {R}) -> ({N}, {R}, {R})
  return %y#1, %y#2 : {R}, {R}
}}"""


@pytest.mark.parametrize(
    ("kept", "expected", "in_place"),
    [
        (f'"tf.Identity"(%other) : ({R}) -> {R}', [9, 9, 9, 9], 3),
        (f'"tf.Identity"(%record) : ({R}) -> {R}', [0, 1, 2, 9], 0),
        (f'"tf.ReverseV2"(%record, %zero) : ({R}, {N}) -> {R}', [9, 2, 1, 0], 0),
    ],
    ids=["alone", "same array", "view"],
)
@pytest.mark.parametrize("written", ["%record", "%same"])
def test_a_record_that_nothing_holds_is_not_copied(monkeypatch, written, kept, expected, in_place):
    name, writes = "tf.XlaDynamicUpdateSlice", []
    write = OVERWRITING_EVALUATIONS[name]
    monkeypatch.setitem(OVERWRITING_EVALUATIONS, name, lambda *x: writes.append(1) or write(*x))
    text = LOOP.replace("KEPT", kept).replace("WRITTEN", written)
    record, other = run(text, given := np.full(4, 9, np.int32))
    assert (list(record), list(other), list(given)) == ([0, 1, 2, 3], expected, [9] * 4)
    assert len(writes) == in_place
