"""The graph builder, and the generator of its wrappers."""

import importlib.util
import inspect
from pathlib import Path

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.running import assert_matches, run_litert
from tflower.building import Graph, cond, ops, while_loop

CUSTOM_OPS = r"""
op {
  name: "ScaleRows"
  input_arg { name: "from" type_attr: "T" }
  input_arg { name: "factors" type: DT_FLOAT number_attr: "N" }
  output_arg { name: "scaled" type_attr: "T" }
  output_arg { name: "parts" type: DT_INT32 number_attr: "count" }
  attr { name: "T" type: "type" }
  attr { name: "N" type: "int" }
  attr { name: "mode" type: "string" default_value { s: "\"); raise SystemExit #" } }
  attr { name: "count" type: "int" }
  attr { name: "name" type: "list(float)" default_value { list { f: [0.1, inf] } } }
  summary: "Scales \"\"\"; raise SystemExit # rows \\"
}
op { name: "Hidden" output_arg { name: "y" type: DT_FLOAT } }
"""


def imported(file):
    spec = importlib.util.spec_from_file_location(file.stem, file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_the_public_wrappers_are_current():
    current = Path(ops.__file__).read_text(encoding="utf-8") == tflower.generate_ops()
    assert current, "run: tflower generate-ops -o src/tflower/building/ops.py"


def test_a_built_graph_has_shapes_and_runs_and_converts():
    kernel, weights, feed = floats(1, 1, 2, 3), floats(3, 4), floats(5, 4, 4, 2)
    with Graph() as graph:
        x = graph.input("x", ["batch", 4, 4, 2])
        features = ops.relu(ops.conv2d(x, graph.variable("k", kernel), [1, 1, 1, 1], "SAME"))
        assert (features.dtype, features.shape) == ("float32", (None, 4, 4, 3))
        best, where = ops.top_k_v2(1 - ops.mean(features, [1, 2]) @ weights / 2, 2)
        assert (where.dtype, where.shape) == ("int32", (None, 2))
    model = graph.model({"best": best})
    scores = 1 - np.maximum(feed @ kernel[0, 0], 0).mean((1, 2)) @ weights / 2
    expected = {"best": -np.sort(-scores)[:, :2]}
    assert_matches(model.run({"x": feed}), expected)
    assert_matches(run_litert(tflower.convert(model), {"x": feed}), expected)


def test_state_loops_and_branches():
    with Graph() as graph:
        steps, total = graph.input("steps", [], "int32"), graph.variable("total", 0.0)
        _, power = while_loop(
            lambda i, x: ops.less(i, steps), lambda i, x: [i + 1, x * 2], [0, 1.0]
        )
        [signed] = cond(ops.greater(steps, 2), lambda: [power], lambda: [-power])
        ops.assign_add_variable_op(total, signed)
    model = graph.model({"total": total})
    assert [model.run({"steps": steps})["total"] for steps in (3, 1)] == [8, 6]
    assert tflower.convert(model).report["verification"]["status"] == "verified"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: ops.mat_mul(x, x, name="head"), "node 'head'.*cannot take inputs"),
        (lambda x: x + ops.cast(x, np.int32), "'y' is int32, but must be float32"),
        (lambda x: ops.cast(x, "int32") * 0.5, "has floats, but must be int32"),
        (lambda x: ops.cast(x, "flaot32"), "did you mean 'float32'"),
        (lambda x: ops.pack(x), "must be a list"),
        (lambda x: x + Graph().input("x", [3]), "another graph"),
        (lambda x: while_loop(lambda x: x, lambda x: [ops.sum(x, 0)], [x]), "its body gives"),
        (lambda x: x if x else -x, "building.cond"),
    ],
)
def test_mistakes_are_named_at_once_and_leave_nothing(build, message):
    with Graph() as graph:
        x = graph.input("x", [2, 3])
        with pytest.raises(tflower.Error, match=message):
            build(x)
        assert graph.model({"y": -x}).run({"x": np.ones((2, 3))})["y"].sum() == -6


def test_ops_need_a_graph():
    with pytest.raises(tflower.Error, match="with Graph"):
        ops.fill([2], 1.0)


@pytest.fixture
def custom(tmp_path):
    (tmp_path / "ops.pbtxt").write_text(CUSTOM_OPS)
    for folder, name, body in [
        (
            "base",
            "ScaleRows",
            'description: <<END\nIn "rows".\nEND\nattr { name: "mode" rename_to: "how" }',
        ),
        ("own", "ScaleRows", 'description_suffix: "Mine." arg_order: ["factors", "from"]'),
        ("own", "Hidden", "visibility: SKIP"),
        ("bad", "ScaleRows", 'arg_order: ["factors"]'),
    ]:
        (tmp_path / folder).mkdir(exist_ok=True)
        text = f'op {{ graph_op_name: "{name}"\n{body}\n}}'
        (tmp_path / folder / f"api_def_{name}.pbtxt").write_text(text, newline="\r\n")
    return ["generate-ops", "--op-list", "ops.pbtxt", "-o", "mine.py"]


def test_custom_ops_and_their_text_stays_text(cli, custom, tmp_path):
    assert cli(*custom, "--api-def", "base", "--api-def", "own").status == 0
    mine = imported(tmp_path / "mine.py")
    parameters = inspect.signature(mine.scale_rows).parameters
    assert list(parameters) == ["factors", "from_", "count", "how", "name_", "name", "device"]
    assert parameters["how"].default == '"); raise SystemExit #'
    assert parameters["name_"].default == (0.1, np.inf)
    documentation = 'Scales """; raise SystemExit # rows \\\n\nIn "rows".\nMine.'
    assert inspect.getdoc(mine.scale_rows).strip() == documentation
    assert not hasattr(mine, "hidden")
    with Graph() as graph:
        scaled, parts = mine.scale_rows([2.0, 3.0], graph.input("x", [2], "float64"), 3)
    assert (scaled.dtype, [part.dtype for part in parts]) == ("float64", ["int32"] * 3)
    converted = tflower.convert(graph.model({"y": scaled}), "graphdef")
    assert converted.report["ops"]["ScaleRows"] == 1


def test_bad_choices(cli, custom, tmp_path):
    assert "not an order of" in cli(*custom, "--api-def", "bad").stderr
    assert "there is no op 'Scale'" in cli(*custom, "--op", "Scale").stderr
    assert "takes a function" in cli("generate-ops", "--op", "While", "-o", "mine.py").stderr
    assert not (tmp_path / "mine.py").exists()


def test_categories(cli, tmp_path):
    cli("generate-ops", "--category", "math=Neg,MatMul", "--category", "fft=IFFT?D", "-o", "out")
    found = {
        file.name: [name for name, _ in inspect.getmembers(imported(file), inspect.isfunction)]
        for file in (tmp_path / "out").glob("*.py")
    }
    assert found == {
        "math_ops.py": ["mat_mul", "neg"],
        "fft_ops.py": ["ifft2d", "ifft3d", "ifftnd"],
    }
