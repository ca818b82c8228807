"""The Python API, and the interpreter behind `Model.run`."""

import gc
import json
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import pytest

import tflower
from tests.support.graphs import GraphBuilder, chain, recorded
from tests.support.running import assert_matches, run_litert


def test_the_public_names():
    names = {"Conversion", "Diagnostic", "Error", "Model", "VerificationError", "convert", "load"}
    assert names <= set(dir(tflower))
    assert all(getattr(tflower, name).__doc__ for name in dir(tflower))
    assert not hasattr(tflower, "Session")


def test_neither_tensorflow_nor_jax_is_even_looked_for(models):
    script = """if True:
        import sys

        class Guard:
            def find_spec(name, path, target=None):
                if name.partition(".")[0] in ("tensorflow", "jax", "keras"):
                    sys.exit(f"imported {name}")

        sys.meta_path.insert(0, Guard)
        import tflower
        print(tflower.convert(tflower.load(sys.argv[1])).report["verification"]["status"])
    """
    output = subprocess.check_output([sys.executable, "-c", script, models / "keras3"], text=True)
    assert output == "verified\n"


def test_a_conversion_is_saved_and_its_scratch_file_removed(models, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    conversion = tflower.convert(str(models / "keras2"), verify=False)
    conversion.save(str(tmp_path / "m.tflite"))
    data = (tmp_path / "m.tflite").read_bytes()
    assert data == bytes(conversion) and len(data) == conversion.report["size"]
    assert json.loads(json.dumps(conversion.report)) == conversion.report
    del conversion
    assert not list(scratch.iterdir())


def test_a_model_can_be_used_again(models):
    feeds, expected = recorded(models / "keras3")
    model = tflower.load(models / "keras3")
    assert model.inspect()["tflite"]["converts"]
    for _ in range(2):
        assert_matches(run_litert(tflower.convert(model, verify=False), feeds), expected)
        assert_matches(model.run(feeds), expected)


def test_results_are_the_callers_to_change(models):
    feeds, expected = recorded(models / "typed_variables")
    model = tflower.load(models / "typed_variables")
    model.run(feeds)["counts"][:] = 0
    assert_matches(model.run(feeds), expected)


def test_feeds_may_be_lists_or_wider_types(tmp_path):
    model = tflower.load(chain(tmp_path / "g.pb", "Neg", shape=[2]))
    for given in (
        [1, 2],
        np.float64([1, 2]),
        np.array([1, 2], ">f4"),
        np.array([1, 2], [("quint8", "u1")]),
    ):
        assert_matches(model.run({"x": given}), {"neg": np.float32([-1, -2])})


def test_a_failure_leaves_the_collector_on(models):
    with pytest.raises(tflower.Error):
        tflower.convert(models / "traced")
    assert gc.isenabled()


def test_the_interpreter_frees_each_value_after_its_last_use(tmp_path):
    graph = GraphBuilder()
    last = graph.input("x", [None])
    for step in range(40):
        last = graph.node(f"neg{step}", "Neg", last)
    model, x = tflower.load(graph.save(tmp_path / "g.pb")), np.ones(1 << 18, np.float32)
    model.run({"x": x[:1]})
    tracemalloc.start()
    model.run({"x": x})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert x.nbytes < peak < 4 * x.nbytes
