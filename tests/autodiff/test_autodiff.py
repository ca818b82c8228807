"""`tflower grad`: beside tf.GradientTape where that is recorded, and else beside differences."""

import numpy as np
import pytest

import tflower
from tests.support.case import cases_of, floats
from tests.support.gradients import assert_case_gradients, assert_gradients
from tests.support.graphs import FLOAT, GraphBuilder
from tests.support.running import assert_matches, run_litert
from tflower.autodiff.prepare import prepare
from tflower.building import Graph, cond, ops, while_loop
from tflower.frontends.selection import Selection

PROGRAMS = [
    "branches", "switch", "nested", "until_large", "growing", "scan", "array", "embedding",
    "custom", "rewritten", "cnn", "lstm", "masked_gru",
]  # fmt: skip


@pytest.fixture(scope="module")
def recorded(models):
    """Gives a program's gradient model, with TensorFlow's feeds and gradients."""
    arrays = dict(np.load(models / "differentiable.npz"))

    def load(key):
        feeds, expected = (
            {name.removeprefix(start): x for name, x in arrays.items() if name.startswith(start)}
            for start in (f"{key}/in/", f"{key}/out/")
        )
        model = tflower.load(models / "differentiable", signatures=key)
        wrt = [name.removeprefix("grad_") for name in expected]
        return tflower.grad(model, of="y", wrt=wrt), feeds, expected

    return load


def problems(model, **choices):
    with pytest.raises(tflower.Error) as failure:
        tflower.grad(model, **choices)
    return [(item.code, item.node, item.message) for item in failure.value.diagnostics]


def assert_verified(model, to, **options):
    converted = tflower.convert(model, to, **options)
    assert converted.report["verification"]["status"] == "verified", converted.report
    return converted


@pytest.mark.parametrize("key", PROGRAMS)
def test_gradients_match_the_tape_on_numpy_and_litert(recorded, key):
    model, feeds, expected = recorded(key)
    assert not model.diagnostics
    assert_matches(model.run(feeds), expected)
    assert_matches(run_litert(tflower.convert(model, verify=False), feeds), expected)


@pytest.mark.parametrize("to", ["tflite", "stablehlo"])
@pytest.mark.parametrize("key", ["cnn", "lstm"])
def test_a_network_s_gradient_converts_and_verifies(recorded, key, to):
    converted = assert_verified(recorded(key)[0], to)
    assert not [name for name in converted.report["ops"] if name.startswith(("Flex", "CUSTOM"))]


@pytest.mark.parametrize("key", ["branches", "nested", "growing", "lstm"])
def test_second_derivatives_match_differences(recorded, key):
    model, feeds, _ = recorded(key)
    prepare(module := model._selection.import_module())
    assert_gradients(module, feeds, step=1e-5)


def test_a_loop_s_second_derivative_converts_to_stablehlo(recorded):
    second = tflower.grad(recorded("scan")[0], of="grad_x", wrt="x")
    signatures = assert_verified(second, "stablehlo").report["signatures"]
    assert set(signatures["serving_default"]["inputs"]) == {"x", "cotangent", "cotangent_2"}


def test_verification_finds_a_cotangent_s_computed_shape():
    with Graph() as graph:
        x = graph.input("x", [None])
        y = ops.concat_v2([x, x * x], 0)
    assert_verified(tflower.grad(graph.model({"y": y}), wrt="x"), "saved-model")


def test_a_cotangent_is_not_broadcast(recorded):
    model, feeds, _ = recorded("branches")
    for rows in (1, 3):
        with pytest.raises(tflower.Error, match=r"'cotangent' must have the shape \[2 3\]"):
            model.run(feeds | {"cotangent": floats(rows, 3)})


def test_a_custom_gradient_that_is_not_carried_is_refused(cli, models, tmp_path):
    command = ["grad", models / "without_gradients", "--wrt", "x", "-o", "out", "--json"]
    for flags, status, severity in [([], 1, "error"), (["--ordinary-gradients"], 0, "warning")]:
        outcome = cli(*command, *flags)
        [item] = outcome.json["diagnostics"]
        assert (outcome.status, item["severity"]) == (status, severity)
        assert (item["code"], item["node"]) == ("custom-gradient", "IdentityN")
        assert (tmp_path / "out").exists() == (not status)


def overridden(tmp_path, op, gradient):
    """op(x) * z, as under TensorFlow 1's gradient_override_map."""
    graph = GraphBuilder()
    marked = graph.node("marked", op, graph.input("x", [4]), _gradient_op_type={"s": gradient})
    graph.node("y", "Mul", marked, graph.input("z", [4]))
    return graph.save(tmp_path / "g.pb")


FEEDS = {name: 3 * floats(4, seed=seed) for seed, name in enumerate(["x", "z", "cotangent"])}


@pytest.mark.parametrize("op", ["Relu", "Round", "Identity"])
def test_an_unknown_override_matters_only_on_the_gradient_s_path(tmp_path, op):
    path = overridden(tmp_path, op, b"Guided")
    [(code, node, message)] = problems(path, wrt="x")
    assert (code, node) == ("custom-gradient", "marked") and "'Guided'" in message
    forward = {"Relu": lambda x: np.maximum(x, 0), "Round": np.round, "Identity": np.copy}[op]
    expected = forward(FEEDS["x"]) * FEEDS["cotangent"]
    assert_matches(tflower.grad(path, wrt="z").run(FEEDS), {"grad_z": expected})


def test_an_override_with_identity_passes_straight_through(tmp_path):
    model = tflower.grad(overridden(tmp_path, "Round", b"Identity"), wrt="x")
    assert_matches(model.run(FEEDS), {"grad_x": FEEDS["z"] * FEEDS["cotangent"]})


def test_a_function_with_a_gradient_of_its_own_is_refused(tmp_path):
    graph = GraphBuilder()
    graph.node("y", "f", graph.input("x", [4]), T=None)
    for name in ("f", "df"):
        function = graph.proto.library.function.add(ret={"b": "a"})
        function.signature.name = name
        function.signature.input_arg.add(name="a", type=FLOAT)
        function.signature.output_arg.add(name="b", type=FLOAT)
    graph.proto.library.gradient.add(function_name="f", gradient_func="df")
    [(code, node, message)] = problems(graph.save(tmp_path / "g.pb"), wrt="x")
    assert (code, node) == ("custom-gradient", "y") and "'df'" in message


def test_a_scalar_needs_no_cotangent_and_fan_out_is_summed():
    with Graph() as graph:
        x = graph.input("x", [None])
        y = ops.sum(x * x * x + ops.stop_gradient(x) * x, 0)
    first, x = tflower.grad(graph.model({"y": y}), wrt="x"), floats(4)
    assert_matches(first.run({"x": x}), {"grad_x": 3 * x * x + x})
    second = tflower.grad(first, wrt="x").run({"x": x, "cotangent": np.ones_like(x)})
    assert_matches(second, {"grad_x": 6 * x})


def test_sizes_that_may_broadcast_are_told_apart_when_it_runs():
    with Graph() as graph:
        y = ops.sum(graph.input("a", [None]) * graph.input("b", [None]), 0)
    model = tflower.grad(graph.model({"y": y}), wrt=["a", "b"])
    a, b = floats(3), floats(1)
    assert_matches(model.run({"a": a, "b": b}), {"grad_a": b.repeat(3), "grad_b": a.sum()[None]})
    assert_matches(model.run({"a": a, "b": 2 * a}), {"grad_a": 2 * a, "grad_b": a})


def test_a_gradient_model_goes_on_writing_its_variables():
    with Graph() as graph:
        x, v = graph.input("x", []), graph.variable("v", np.float32(2))
        ops.assign_add_variable_op(v, x)
        y = v * x
    model = tflower.grad(graph.model({"y": y}), wrt=["x", "v"])
    for v in (5, 8):
        expected = {"grad_x": np.float32(v), "grad_v": np.float32(3)}
        assert_matches(model.run({"x": np.float32(3)}), expected)


@pytest.mark.parametrize("in_branch", [False, True])
def test_random_numbers_are_saved_and_not_drawn_again(in_branch):
    with Graph() as graph:
        x, total = graph.input("x", [4]), graph.variable("total", np.zeros(4, np.float32))

        def scale(h):
            return [h * (ops.random_uniform([4], "float32") + 0.5)]

        def step(i, h):
            if in_branch:
                return [i + 1, *cond(ops.less(i, 2), lambda: scale(h), lambda: [h * 2])]
            return [i + 1, *scale(h)]

        _, y = while_loop(lambda i, h: ops.less(i, 3), step, [0, x])
        ops.assign_variable_op(total, y)
    model, ones = tflower.grad(graph.model({"y": y}), wrt="x"), np.ones(4, np.float32)
    found = model.run({"x": ones, "cotangent": ones})
    assert_matches(found, {"grad_x": model._state["total"].read()})


@pytest.mark.parametrize(
    ("start", "stride", "goes_on", "trips"),
    [
        (1, 2, lambda i: ops.less_equal(i, 7), 4),
        (9, -4, lambda i: ops.greater(i, 0), 3),
        (5, -1, lambda i: ops.less_equal(3, i), 3),
        (0, 1, lambda i: ops.logical_and(ops.less(i, 2**30), ops.not_equal(i, 3)), 3),
    ],
)
def test_a_tape_has_room_for_every_trip(start, stride, goes_on, trips):
    with Graph() as graph:
        x = graph.input("x", [])
        _, y = while_loop(lambda i, h: goes_on(i), lambda i, h: [i + stride, h * x], [start, x])
    found = tflower.grad(graph.model({"y": y}), wrt="x").run({"x": np.float32(2)})
    assert found["grad_x"] == (trips + 1) * 2**trips


@pytest.mark.parametrize(
    ("dtype", "start", "limit"),
    [("int64", 0, 2**63 - 1), ("int64", 0, 2**32), ("int32", -2, 2**31 - 1), ("int8", -100, 100)],
)
def test_a_bound_on_the_trips_does_not_overflow(dtype, start, limit):
    with Graph() as graph:
        x, n = graph.input("x", []), graph.input("n", [], "int32")
        *_, y = while_loop(
            lambda i, j, h: ops.logical_and(ops.less(i, limit), ops.less(j, n)),
            lambda i, j, h: [i + 1, j + 1, h * h],
            [np.array(start, dtype), 0, x],
        )
    model = tflower.grad(graph.model({"y": y}), wrt="x")
    assert model.run({"x": np.float32(2), "n": np.int32(3)})["grad_x"] == 8 * 2**7


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_fed_limit_may_be_the_largest_integer(dtype):
    with Graph() as graph:
        x, n, limit = (graph.input(*fed) for fed in [("x", []), ("n", [], dtype), ("m", [], dtype)])
        _, y = while_loop(
            lambda i, h: ops.logical_and(ops.less_equal(i, limit), ops.less(i, n)),
            lambda i, h: [i + 1, h * h],
            [np.array(-2, dtype), x],
        )
    feeds = {"x": np.float32(2), "n": np.array(1, dtype), "m": np.array(np.iinfo(dtype).max, dtype)}
    model = tflower.grad(graph.model({"y": y}), wrt="x")
    on_litert = run_litert(tflower.convert(model, verify=False), feeds)
    assert model.run(feeds)["grad_x"] == on_litert["grad_x"] == 8 * 2**7


@pytest.mark.parametrize("trips", [-1, 0, 2])
def test_the_number_of_trips_may_be_an_input(trips):
    with Graph() as graph:
        x, n = graph.input("x", []), graph.input("n", [], "int32")
        _, y = while_loop(lambda i, h: ops.less(i, n), lambda i, h: [i + 1, h * h], [0, x])
    feeds = {"x": np.float32(2), "n": np.int32(trips)}
    model = tflower.grad(graph.model({"y": y}), wrt="x")
    on_litert = run_litert(tflower.convert(model, verify=False), feeds)
    assert model.run(feeds)["grad_x"] == on_litert["grad_x"] == (32 if trips > 0 else 1)


def is_smooth(case):
    """The masked RNNs take their mask from the zeros of their input, which any step changes."""
    ends = (case.feeds.values(), case.expected.values())
    return "masked" not in case.name and all(any(x.dtype.kind == "f" for x in end) for end in ends)


LOOPS = [*cases_of("control_flow"), *cases_of("rnn")]


@pytest.mark.parametrize("case", [x for x in LOOPS if x.converts and is_smooth(x)], ids=str)
def test_loops_and_lists_match_differences(case):
    assert_case_gradients(case)


def test_what_does_not_reach_the_output_is_an_error():
    with Graph() as graph:
        x, idle, stopped, counted = (
            graph.input(n, []) for n in ("x", "idle", "stopped", "counted")
        )
        y = x + ops.stop_gradient(stopped) + ops.cast(ops.cast(counted, "int32"), "float32")
        _, y, _ = while_loop(
            lambda i, *_: ops.less(i, 3), lambda i, a, b: [i + 1, a * a, a + b], [0, y, idle]
        )
    names = ["idle", "stopped", "counted"]
    assert problems(graph.model({"y": y}), wrt=["x", *names]) == [
        ("no-gradient", "", f"'{name}' does not reach the output 'y'") for name in names
    ]


def test_a_list_that_cannot_be_a_tensor_is_refused_and_not_ignored():
    with Graph() as graph:
        x = graph.input("x", [5])
        parts = ops.tensor_list_split(x, [-1], np.int64([2, 3]))
        y = ops.tensor_list_get_item(parts, 0, [-1], "float32", name="read") * ops.sum(x, 0)
    [(code, node, message)] = problems(graph.model({"y": y}), wrt="x")
    assert (code, node) == ("no-gradient", "read") and "cannot be stored as one tensor" in message


def test_every_op_with_no_gradient_is_named():
    with Graph() as graph:
        x = graph.input("x", [2])
        y = ops.prevent_gradient(ops.exp(ops.prevent_gradient(x, name="first")), name="second")
        aside = ops.prevent_gradient(graph.input("other", [2]), name="aside")
        y += aside
    found = problems(graph.model({"y": y}), wrt="x")
    assert [item[:2] for item in found] == [("no-gradient", "first"), ("no-gradient", "second")]


@pytest.mark.parametrize(
    ("choices", "code", "text"),
    [
        ({"of": "y", "wrt": "z"}, "unknown-name", "no input or variable 'z'"),
        ({"of": "y", "wrt": "n"}, "no-gradient", "'n' does not hold floats"),
        ({"of": "y", "wrt": []}, "bad-usage", "at least one"),
        ({"of": "z", "wrt": "x"}, "unknown-name", "no output 'z'"),
        ({"of": "count", "wrt": "x"}, "no-gradient", "'count' does not hold floats"),
        ({"wrt": "x"}, "bad-usage", "2 float outputs"),
    ],
)
def test_wrong_names(choices, code, text):
    with Graph() as graph:
        x, n = graph.input("x", []), graph.input("n", [], "int32")
        outputs = {"y": x * x, "twice": x + x, "count": n + 1}
    [(found, _, message)] = problems(graph.model(outputs), **choices)
    assert found == code and text in message


def test_the_command_writes_a_saved_model_or_what_the_name_says(cli, models, recorded, tmp_path):
    _, feeds, expected = recorded("scan")
    common = ["grad", models / "differentiable", "--signature", "scan", "--of", "y"]
    for out in ("gradient", "gradient.tflite"):
        outcome = cli(*common, "--wrt", "x", "--wrt", "w", "-o", out)
        assert outcome.status == 0 and "verified" in outcome.stdout
        assert_matches(tflower.load(tmp_path / out).run(feeds), expected)
    assert (tmp_path / "gradient/saved_model.pb").is_file()


def test_the_command_does_not_overwrite_its_model(cli, copy_of):
    model = copy_of("without_gradients")
    outcome = cli("grad", model, "--wrt", "x", "--ordinary-gradients", "-o", model)
    assert outcome.status == 1 and "part of the model" in outcome.stderr


def test_a_grey_pixel_has_a_finite_gradient():
    with Graph() as graph:
        y = ops.adjust_saturation(graph.input("x", [1, 2, 3]), 0.5)
    feeds = {"x": np.float32([[[0, 0, 0], [0.5, 0.5, 0.5]]]), "cotangent": floats(1, 2, 3)}
    assert np.isfinite(tflower.grad(graph.model({"y": y}), wrt="x").run(feeds)["grad_x"]).all()


@pytest.mark.parametrize(
    "derive",
    [
        lambda path: tflower.grad(path, wrt="x"),
        lambda path: tflower.train_step(path, loss="squared-error"),
    ],
)
def test_a_crash_while_deriving_is_an_error(monkeypatch, models, derive):
    monkeypatch.setattr(Selection, "import_module", lambda *_, **__: None.copy())
    with pytest.raises(tflower.Error, match="differentiate failed"):
        derive(models / "keras3")
