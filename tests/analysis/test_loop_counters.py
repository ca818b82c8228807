"""Each user of a loop's counter knows it under every spelling of the loop's condition."""

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.running import assert_matches, run_litert
from tests.support.xla import run_xla
from tflower.building import Graph, ops, while_loop

# Each is `i < n`. The limit is a function, so that the condition computes it in every step.
SPELLINGS = {
    "i < n": lambda i, n: ops.less(i, n()),
    "n > i": lambda i, n: ops.greater(n(), i),
    "i <= n - 1": lambda i, n: ops.less_equal(i, n() - 1),
    "n - 1 >= i": lambda i, n: ops.greater_equal(n() - 1, i),
    "i + 1 <= n": lambda i, n: ops.less_equal(i + 1, n()),
    "i - 1 < n - 1": lambda i, n: ops.less(i - 1, n() - 1),
    "n - i > 0": lambda i, n: ops.greater(n() - i, 0),
    "-1 >= i - n": lambda i, n: ops.greater_equal(-1, i - n()),
    "not i >= n": lambda i, n: ops.logical_not(ops.greater_equal(i, n())),
    "i != n": lambda i, n: ops.not_equal(i, n()),
    "not n == i": lambda i, n: ops.logical_not(ops.equal(n(), i)),
    "not (i >= n or n < i)": lambda i, n: ops.logical_not(
        ops.logical_or(ops.greater_equal(i, n()), ops.less(n(), i))
    ),
}
each_spelling = pytest.mark.parametrize("goes_on", SPELLINGS.values(), ids=SPELLINGS)


def rows_of(x):
    return lambda: ops.gather_v2(ops.shape(x), 0, 0)


def growing_list(goes_on):
    with Graph() as graph:
        x = graph.input("x", [None, 3])
        _, listed = while_loop(
            lambda i, _: goes_on(i, rows_of(x)),
            lambda i, old: [1 + i, ops.tensor_list_push_back(old, ops.gather_v2(x, i, 0) * 2)],
            [0, ops.empty_tensor_list([3], -1, element_dtype="float32")],
        )
        y = ops.tensor_list_stack(listed, [3], element_dtype="float32")
    return graph.model({"y": y})


@each_spelling
def test_a_growing_list_converts_to_stablehlo(goes_on):
    converted = tflower.convert(growing_list(goes_on), "stablehlo", verify=False)
    assert_matches(run_xla(converted, {"x": floats(4, 3)}), {"y": floats(4, 3) * 2})


@pytest.mark.parametrize(
    "goes_on",
    [
        lambda i, n: ops.less_equal(i, n() - 2),
        lambda i, n: ops.less(i + 1, n()),
        lambda i, n: ops.greater(n() - i, 1),
    ],
)
def test_a_list_may_stop_one_short(goes_on):
    converted = tflower.convert(growing_list(goes_on), "stablehlo", verify=False)
    assert_matches(run_xla(converted, {"x": floats(4, 3)}), {"y": floats(4, 3)[:3] * 2})


@pytest.mark.parametrize(
    "goes_on",
    [
        lambda i, n: ops.less(i, n() - i),
        lambda i, n: ops.logical_and(ops.not_equal(i, n() - 9), ops.less(i, n())),
        lambda i, n: ops.logical_or(ops.less(i, n()), ops.less(i, 2)),
        lambda i, n: ops.logical_and(ops.greater(i, n() - 9), ops.less(i, n())),
    ],
    ids=["moving_limit", "may_pass_it", "either", "wrong_direction"],
)
def test_other_conditions_count_nothing(goes_on):
    with pytest.raises(tflower.Error, match="may change shape"):
        tflower.convert(growing_list(goes_on), "stablehlo", verify=False)


def test_a_final_count_does_not_overflow():
    with Graph() as graph:
        last = graph.input("last", [], "int32")
        [count] = while_loop(
            lambda i: ops.logical_and(ops.less_equal(i, last), ops.less(i, 5)),
            lambda i: [i + 1],
            [0],
        )
    converted = tflower.convert(graph.model({"count": count}), "stablehlo", verify=False)
    counts = [run_xla(converted, {"last": np.int32(n)})["count"] for n in (-3, 2, 2**31 - 1)]
    assert counts == [0, 3, 5]


@each_spelling
def test_a_tape_has_a_size_that_xla_knows(goes_on):
    with Graph() as graph:
        x, h = graph.input("x", [None]), graph.input("h", [])
        _, y = while_loop(lambda i, h: goes_on(i, rows_of(x)), lambda i, h: [i + 1, h * h], [0, h])
    converted = tflower.convert(
        tflower.grad(graph.model({"y": y}), wrt="h"), "stablehlo", verify=False
    )
    assert run_xla(converted, {"x": floats(3), "h": np.float32(2)})["grad_h"] == 8 * 2**7


def recurrence(goes_on, steps, cell):
    with Graph() as graph:
        x, zeros = graph.input("x", [steps, 1, 3]), np.zeros((1, 2), np.float32)
        _, y, _ = while_loop(
            lambda i, h, c: goes_on(i, rows_of(x)),
            lambda i, h, c: [i - -1, *cell(ops.gather_v2(x, i, 0), h, c)],
            [0, zeros, zeros],
        )
    model, feeds = graph.model({"y": y}), {"x": floats(5, 1, 3)}
    converted = tflower.convert(model, verify=False)
    assert_matches(run_litert(converted, feeds), model.run(feeds))
    return converted.report["ops"]


def lstm_cell(x, h, c):
    i, f, g, o = (
        ops.mat_mul(x, floats(3, 2, seed=gate)) + ops.mat_mul(h, floats(2, 2, seed=gate))
        for gate in "ifgo"
    )
    c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
    return ops.sigmoid(o) * ops.tanh(c), c


@each_spelling
@pytest.mark.parametrize("steps", [5, None])
def test_an_lstm_fuses(goes_on, steps):
    assert "WHILE" not in recurrence(goes_on, steps, lstm_cell)


@pytest.mark.parametrize("steps", [5, None])
def test_an_lstm_that_stops_one_short_stays_a_loop(steps):
    assert "WHILE" in recurrence(lambda i, n: ops.less(i + 1, n()), steps, lstm_cell)
