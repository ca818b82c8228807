"""Generated inputs come from reading the model, and the report claims only what they reached."""

import numpy as np
import pytest

import tflower
from tflower.backends.tflite.builder import LOWERINGS
from tflower.building import Graph, cond, ops, while_loop
from tflower.cli.output import verification_lines
from tflower.verify import engine, rationing
from tflower.verify.inputs import runs


def model(formula, **inputs):
    """An input is a shape, or a shape and a type."""
    with Graph() as graph:
        specs = {k: x if isinstance(x, tuple) else (x,) for k, x in inputs.items()}
        y = formula(*(graph.input(name, *spec) for name, spec in specs.items()))
    return graph.model({"y": y})


@pytest.fixture
def chosen(monkeypatch):
    """Verifies a model on the interpreter, which is quick. Gives its feeds and their coverage."""
    scripts, choose = [], engine.choose_inputs
    monkeypatch.setattr(
        engine, "choose_inputs", lambda *given: scripts.append(choose(*given)) or scripts[-1]
    )

    def chosen(source, to="saved-model", **options):
        report = tflower.convert(source, to, **options).report["verification"]
        assert report["status"] == "verified", report["reason"]
        [coverage] = report["coverage"]["signatures"].values()
        return [call.feed for call in scripts[-1].calls if call.feed], coverage

    return chosen


def values_of(feeds, name="x"):
    return np.concatenate([feed[name].ravel() for feed in feeds])


def test_floats_span_the_ranges_of_real_inputs(chosen):
    feeds, coverage = chosen(model(ops.tanh, x=[4, 8]))
    xs = values_of(feeds)
    assert np.abs(feeds[0]["x"]).max() <= 1
    assert {0, 0.5, 2.5, -0.5} <= set(xs.tolist()) and xs.min() < -30 and xs.max() > 255
    assert any(x["x"].min() >= 0 and 200 < x["x"].max() <= 255 for x in feeds)
    assert {"0 to 255", "large logits", "halves and ties"} <= set(coverage["values"])


@pytest.mark.parametrize(("dtype", "large"), [("int32", 2**24), ("int64", 2**32)])
def test_integers_are_negative_and_beyond_float32(chosen, dtype, large):
    xs = values_of(chosen(model(ops.neg, x=([16], dtype)))[0])
    assert xs.min() < 0 and xs.max() > large


def test_a_comparison_that_is_never_true_is_reported_but_not_a_clip(chosen):
    assert not chosen(model(lambda x: ops.maximum(ops.square(x), -1.0), x=[8]))[1]["not_reached"]
    _, coverage = chosen(model(lambda x: ops.less(ops.square(x), -1.0), x=[8]))
    assert coverage["not_reached"][0].startswith("one side of")


def test_values_lie_on_both_sides_of_a_threshold_behind_arithmetic(chosen):
    feeds, coverage = chosen(model(lambda x: ops.greater(x * 0.5 + 3, 7e4), x=[32]))
    near = [x for x in values_of(feeds) if abs(x / 139_994 - 1) < 0.02]
    assert min(near) < 139_994 < max(near) and not coverage["not_reached"]


def test_no_input_makes_an_integer_overflow(chosen):
    xs = values_of(chosen(model(lambda x: x * 1000, x=([8], "int32")))[0])
    assert 100 < np.abs(xs).max() < 2**31 / 1000


def test_sizes_are_empty_single_odd_even_and_unequal(chosen):
    feeds, coverage = chosen(model(ops.tanh, x=[None, None, 3]))
    shapes = {feed["x"].shape[:2] for feed in feeds}
    for sizes in zip(*shapes, strict=True):
        assert {0, 1} <= set(sizes) and {size % 2 for size in sizes if size > 1} == {0, 1}
    assert any(a > b > 0 for a, b in shapes) and any(b > a > 0 for a, b in shapes)
    assert {tuple(shape[:2]) for shape in coverage["sizes"]["x"]} == shapes


def test_sizes_pass_a_length_that_the_graph_mentions(chosen):
    feeds, _ = chosen(model(lambda x: ops.strided_slice(x, [0], [300], [1]), x=[None]))
    assert max(feed["x"].size for feed in feeds) > 300


def test_sizes_with_one_name_stay_equal(chosen):
    feeds, _ = chosen(model(lambda a, b: ops.concat_v2([a, b], 1), a="n,2", b="n,3"))
    assert len({len(feed["a"]) for feed in feeds}) > 4


def rare_branch(test):
    def formula(x):
        return cond(test(x), lambda: [ops.cos(x)], lambda: [ops.tanh(x)])[0]

    return formula


@pytest.mark.parametrize(
    ("test", "shape"),
    [
        (lambda x: ops.less(ops.abs(ops.sum(x, [0]) - 777), 0.5), [5]),
        (lambda x: ops.equal(ops.size(x) * 3, 159), [None]),
    ],
    ids=["narrow range", "one size"],
)
def test_a_fault_in_a_rare_branch_is_found(chosen, monkeypatch, test, shape):
    source = model(rare_branch(test), x=shape)
    coverage = chosen(source)[1]
    assert (coverage["branches_taken"], coverage["branches"]) == (2, 2)
    wrong = [lambda tf, op: tf.tfl("sin", *op.operands, like=op.result)]
    monkeypatch.setitem(LOWERINGS._by_root, "tf.Cos", wrong)
    with pytest.raises(tflower.VerificationError, match="with unusual inputs"):
        tflower.convert(source)


def test_a_branch_that_no_input_takes_is_named(chosen):
    _, coverage = chosen(model(rare_branch(lambda x: ops.greater(ops.sin(x), 2)), x=[]))
    assert (coverage["branches_taken"], coverage["branches"]) == (1, 2)
    assert coverage["not_reached"][0].startswith("the then branch of")


def test_a_loop_runs_no_step_and_several(chosen):
    def halved(x):
        return while_loop(lambda x: ops.greater(x, 1e6), lambda x: [x / 2], [x])[0]

    feeds, coverage = chosen(model(halved, x=[]))
    assert values_of(feeds).max() > 2e6 and coverage["branches_taken"] == 2


def test_a_large_integer_does_not_become_the_length_of_a_list(chosen):
    def formula(x):
        return ops.tensor_list_length(ops.tensor_list_reserve([2], x, "float32"))

    assert 100 < values_of(chosen(model(formula, x=([], "int32")))[0]).max() < 10**6


def test_a_counter_wraps_twice(chosen):
    with Graph() as graph:
        x, count = graph.input("x", [2]), graph.variable("count", np.int32(0))
        ops.assign_variable_op(count, ops.floor_mod(count + 1, 70))
        y = x * ops.cast(count, "float32")
    assert len(chosen(graph.model({"y": y}))[0]) > 140


COUPLED = {
    "indices": (
        lambda x, n: ops.gather_v2(x, n, 0),
        {"x": [None, 2], "n": ([20], "int32")},
        lambda x, n: n.max() < len(x),
    ),
    "segment ids": (
        ops.segment_sum,
        {"x": "rows,2", "n": ("rows", "int32")},
        lambda x, n: (np.diff(n) >= 0).all(),
    ),
    "a searched table": (
        lambda x, n: ops.upper_bound(n, x),
        {"x": [2, 3], "n": [2, 9]},
        lambda x, n: (np.diff(n) >= 0).all(),
    ),
    "a shape": (
        ops.reshape,
        {"x": [None, 6], "n": ([3], "int32")},
        lambda x, n: -1 in n or n.prod() == x.size,
    ),
    "a shape to broadcast": (
        lambda x, n: ops.fill(ops.broadcast_args(n, np.int64([1])), x),
        {"x": [], "n": ([2], "int64")},
        lambda x, n: 0 <= n.min() <= n.max() < 99,
    ),
    "row splits": (
        lambda x, n: ops.ragged_tensor_to_tensor(np.int64([-1, -1]), x, 0, [n], ["ROW_SPLITS"]),
        {"x": [None], "n": ([None], "int64")},
        lambda x, n: (n[0], n[-1]) == (0, len(x)) and (np.diff(n) >= 0).all(),
    ),
}


@pytest.mark.parametrize("name", COUPLED)
def test_coupled_inputs_agree(chosen, name):
    formula, inputs, agree = COUPLED[name]
    feeds = [feed for feed in chosen(model(formula, **inputs))[0] if feed["x"].size]
    assert len({feed["n"].tobytes() for feed in feeds}) > 4
    assert all(agree(**feed) for feed in feeds)


@pytest.mark.parametrize(("padding", "size"), [("SAME", 7), ("VALID", 9)])
def test_a_transposed_convolution_gets_sizes_that_fit(chosen, padding, size):
    def spread(x, n):
        weights = np.ones((3, 3, 5, 2), np.float32)
        return ops.conv2d_backprop_input(n, weights, x, [1, 2, 2, 1], padding)

    feeds, _ = chosen(model(spread, x=[1, 4, 4, 2], n=([4], "int32")))
    assert feeds[0]["n"].tolist() == [1, size, size, 5]


def test_the_extreme_over_no_axes_does_not_stop_unusual_values(chosen):
    """Keras's recurrent layers take one, of their number of steps."""
    source = model(lambda x: x * ops.max(ops.sum(x, [0]), ops.range(0, 0, 1)), x=[4])
    assert len(chosen(source)[1]["values"]) > 5


def test_a_spectrum_that_cancels_is_no_fault(chosen):
    source = model(lambda x: ops.audio_spectrogram(x, 8, 4), x=[16, 2])
    assert "all equal" in chosen(source, "tflite")[1]["values"]


def test_a_large_model_gets_the_usual_inputs_and_says_so(chosen, monkeypatch):
    monkeypatch.setattr(runs, "_ALLOWANCE", 1000)
    feeds, coverage = chosen(source := model(ops.tanh, x=[8]))
    assert len(feeds) == 1 and coverage["values"] == ["usual"]
    assert "the model is too large" in coverage["not_reached"][0]
    assert len(chosen(source, verify="thorough")[0]) > 10


def test_kernels_that_are_too_slow_are_named(monkeypatch):
    monkeypatch.setattr(rationing, "_MOST_IN_FIRST_CALLS", 100)
    source = model(lambda x: x @ np.eye(8, dtype="f") + 1, x=[8, 8])
    report = tflower.convert(source).report["verification"]
    assert list(report["coverage"]["kernels"]) == ["XNNPACK"]
    assert "without --verify thorough: the plain kernels" in "".join(verification_lines(report))
    report = tflower.convert(source, verify="thorough").report["verification"]
    assert len(report["coverage"]["kernels"]) == 2 and not report["coverage"]["too_slow"]


def test_given_inputs_are_the_only_ones_and_the_report_says_what_they_miss(chosen):
    source = model(rare_branch(lambda x: ops.greater(x, 0)), x=[])
    feeds, coverage = chosen(source, verify_inputs={"x": np.float32(1)})
    assert values_of(feeds).tolist() == [1] and coverage["values"] == ["given"]
    assert (coverage["branches_taken"], coverage["branches"]) == (1, 2)
    assert coverage["not_reached"][0].startswith("the else branch of")


def test_the_same_model_gets_the_same_inputs(chosen):
    source = model(ops.tanh, x=[None, 3])
    assert np.array_equal(values_of(chosen(source)[0]), values_of(chosen(source)[0]))


def test_made_up_sizes_never_clash_where_numpy_would_broadcast(chosen):
    def formula(boxes, scores):
        return ops.non_max_suppression_v3(boxes, scores, 5, 0.5, 0.0)

    feeds, _ = chosen(model(formula, boxes=[None, 4], scores=[None]))
    assert len({len(feed["boxes"]) for feed in feeds}) > 3
    assert all(len(feed["boxes"]) == len(feed["scores"]) for feed in feeds)
