"""`run --backend xla`, and `Model.to_jax`."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tflower
from tests.api.test_state import STATEFUL, VOCABULARIES, recorded_calls
from tests.support.case import floats
from tests.support.graphs import INT32, INT64, GraphBuilder, chain, recorded
from tests.support.running import assert_matches


def run_both(model, feeds):
    expected = model.run(feeds)
    assert_matches(model.run(feeds, backend="xla"), expected)
    return model.last_run


def dense(path):
    graph = GraphBuilder()
    y = graph.node(
        "dense", "MatMul", graph.input("x", (None, 70)), graph.const("w", floats(70, 70))
    )
    axis = graph.const("axis", 1, np.int32)
    graph.node("best", "ArgMax", graph.node("y", "Tanh", y), axis)
    return graph.save(path / "dense.pb")


def test_a_numeric_model_is_one_cluster_compiled_once_for_each_shape(tmp_path):
    model = tflower.load(dense(tmp_path), outputs=["y"])
    reports = [run_both(model, {"x": floats(batch, 70) / 9}) for batch in (2, 2, 3, 2)]
    assert [report["compilations"] for report in reports] == [1, 1, 2, 2]
    assert {(r["clusters"], r["xla_ops"], r["host_ops"]) for r in reports} == {(1, 2, 0)}
    # One copy of the weights serves both shapes.
    assert len(model._xla_session(["x"])._accelerator.weights) == 1


def test_an_op_whose_size_is_data_parts_two_clusters(tmp_path):
    graph = GraphBuilder()
    rounded = graph.node("rounded", "Floor", graph.input("x", [9]))
    graph.node("y", "Exp", graph.node("distinct", "Unique", rounded))
    model = tflower.load(graph.save(tmp_path / "g.pb"), outputs=["y"])
    for x in (floats(9), np.zeros(9, np.float32)):
        report = run_both(model, {"x": x})
    assert (report["clusters"], report["host_ops"], report["compilations"]) == (2, 1, 3)


def test_an_input_that_decides_a_shape_is_compiled_in(tmp_path):
    graph = GraphBuilder()
    graph.node(
        "y", "Reshape", graph.node("e", "Exp", graph.input("x", [6])), graph.input("to", [2], INT32)
    )
    model = tflower.load(graph.save(tmp_path / "g.pb"), outputs=["y"])
    reports = [run_both(model, {"x": floats(6), "to": to}) for to in ([2, 3], [3, 2], [2, 3])]
    assert [(r["compilations"], r["host_ops"]) for r in reports] == [(1, 0), (2, 0), (2, 0)]
    with pytest.raises(tflower.Error, match="node 'y'"):
        model.run({"x": floats(6), "to": [4, 4]}, backend="xla")


def test_a_size_computed_from_a_large_tensor_is_not_compiled_in(tmp_path):
    graph = GraphBuilder()
    x, zero = graph.input("x", [99], INT64), graph.const("zero", 0, np.int32)
    graph.node(
        "y",
        "Fill",
        graph.node("n", "Max", x, zero, T=INT64, keep_dims={"b": True}),
        graph.const("v", 1),
        index_type=INT64,
    )
    model = tflower.load(graph.save(tmp_path / "g.pb"), outputs=["y"])
    reports = [run_both(model, {"x": np.arange(99) % count}) for count in (3, 5)]
    assert [(r["compilations"], r["xla_ops"], r["host_ops"]) for r in reports] == [(1, 1, 1)] * 2


@pytest.mark.parametrize("name", [*STATEFUL, *VOCABULARIES, "mutable_table"])
def test_state_is_shared_by_signatures_and_back_ends(models, name):
    model = tflower.load(models / name)
    for number, (signature, feed, expected) in enumerate(recorded_calls(models / name)):
        backend = "numpy" if number % 3 == 2 else "xla"
        assert_matches(model.run(feed, signature=signature, backend=backend), expected)
        assert not model.last_run.get("interpreted_clusters")


def test_the_command_reports_where_ops_ran(cli, tmp_path):
    np.savez("in.npz", x=floats(2, 3))
    command = "run", chain(tmp_path / "g.pb", "Exp", "Tanh"), "--backend", "xla", "--feed", "in.npz"
    report = cli(*command, "--save", "out.npz", "--json").json
    assert (report["backend"], report["xla_ops"], report["host_ops"]) == ("xla", 2, 0)
    assert_matches(dict(np.load("out.npz")), {"tanh": np.tanh(np.exp(floats(2, 3)))})
    assert "2 ops in 1 cluster on XLA" in cli(*command).stdout


def test_to_jax_works_alone_and_inside_jit(models):
    import jax

    function, (feeds, expected) = (
        tflower.load(models / "keras3").to_jax(),
        recorded(models / "keras3"),
    )
    assert_matches(function(feeds), expected)
    doubled = jax.jit(lambda x: {name: y + function(x)[name] for name, y in function(x).items()})
    assert_matches(doubled(feeds), {name: 2 * y for name, y in expected.items()})
    with pytest.raises(tflower.Error, match="no input 'other'"):
        function({"other": floats(1)})


def test_to_jax_threads_state(models):
    function = tflower.load(models / "stateful_lstm").to_jax()
    state = function.initial_state
    for _, feed, expected in recorded_calls(models / "stateful_lstm"):
        outputs, state = function(feed, state)
        assert_matches(outputs, expected)
    with pytest.raises(tflower.Error, match="initial_state"):
        function(feed)


SHARDED = """
import sys, jax, numpy as np, tflower
from jax.sharding import AxisType, NamedSharding, PartitionSpec

model = tflower.load(sys.argv[1], outputs=["y", "best"])
function, x = model.to_jax(), np.random.default_rng(0).normal(0, 0.05, (6, 70)).astype("f")
expected = model.run({"x": x})
for axis_type in (AxisType.Auto, AxisType.Explicit):
    mesh = jax.make_mesh((2,), ("batch",), (axis_type,))
    by_batch = NamedSharding(mesh, PartitionSpec("batch"))
    step = jax.jit(lambda x: function({"x": x}), out_shardings=by_batch)
    found = step(sharded := jax.device_put(x, by_batch))
    assert [shard.data.shape for shard in found["y"].addressable_shards] == [(3, 70)] * 2
    assert "all-gather" not in step.lower(sharded).compile().as_text()
    np.testing.assert_allclose(found["y"], expected["y"], atol=1e-5)
    np.testing.assert_array_equal(found["best"], expected["best"])
"""


def test_to_jax_runs_a_batch_sharded_over_two_devices(tmp_path):
    """In a process of its own, since the number of devices is fixed when JAX starts."""
    two_devices = {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", SHARDED, dense(tmp_path)]
    done = subprocess.run(command, env=os.environ | two_devices, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
