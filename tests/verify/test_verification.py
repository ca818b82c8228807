"""Verification must catch planted faults, blame the right node, and never claim too much."""

import threading

import numpy as np
import pytest

import tflower
from tests.support.graphs import FLOAT, INT32, GraphBuilder, chain
from tflower.backends.stablehlo import xla
from tflower.backends.tflite import pipeline as _rules  # noqa: F401  They must exist before one is replaced.
from tflower.backends.tflite.builder import FUSIONS, LOWERINGS
from tflower.ops.core.registry import EVALUATIONS
from tflower.runtimes.litert import process as runtime
from tflower.verify import engine as verify
from tflower.verify.distance import relative_error


@pytest.fixture
def plant(monkeypatch):
    """Makes a rule the only one for an op."""
    return lambda rules, op_name, rule: monkeypatch.setitem(rules._by_root, op_name, [rule])


@pytest.fixture
def litert_feeds(monkeypatch):
    """The feeds that LiteRT is given."""
    feeds, call = [], runtime.Process.call

    def spy(process, file, signature, feed, *rest):
        feeds.extend([feed] if signature and "plain" not in process._child.args else [])
        return call(process, file, signature, feed, *rest)

    monkeypatch.setattr(runtime.Process, "call", spy)
    return feeds


def sine_for_cosine(tf, op):
    return tf.tfl("sin", *op.operands, like=op.result)


def test_a_wrong_lowering_is_blamed_and_nothing_is_written(cli, plant, tmp_path):
    plant(LOWERINGS, "tf.Cos", sine_for_cosine)
    model = chain(tmp_path / "g.pb", "Exp", "Cos", "Tanh")
    outcome = cli("convert", model, "-o", "m.tflite")
    assert outcome.status == 3 and "node 'cos'" in outcome.stderr
    assert "verified" not in outcome.stdout + outcome.stderr
    assert list(tmp_path.iterdir()) == [model]


def test_a_wrong_fusion_is_blamed_and_the_old_file_stays(cli, plant, tmp_path):
    def forget_activation(tf, op):
        return tf.revised(op.operands[0].op, {}, op.result)

    plant(FUSIONS, "tfl.relu", forget_activation)
    graph = GraphBuilder()
    shifted = graph.node("shift", "AddV2", graph.input("x", [16]), graph.const("c", 0.1))
    graph.node("y", "Tanh", graph.node("clamp", "Relu", shifted))
    (out := tmp_path / "m.tflite").write_text("old")
    outcome = cli("convert", graph.save(tmp_path / "g.pb"), "-o", out, "--json")
    assert outcome.status == 3 and out.read_text() == "old"
    assert outcome.json["verification"]["status"] == "differs"
    [record] = outcome.json["diagnostics"]
    assert record["node"] == "clamp" and "'shift'" in record["message"]


def test_the_tolerance_decides(plant, tmp_path):
    plant(
        LOWERINGS,
        "tf.Cos",
        lambda tf, op: tf.Mul(tf.tfl("cos", *op.operands, like=op.result), 1.01),
    )
    model = chain(tmp_path / "g.pb", "Cos")
    with pytest.raises(tflower.VerificationError) as failure:
        tflower.convert(model)
    assert failure.value.report["verification"]["error"] == pytest.approx(0.01, rel=1e-3)
    assert tflower.convert(model, tolerance=0.02).report["verification"]["status"] == "verified"


@pytest.fixture
def classifier(tmp_path):
    graph = GraphBuilder()
    scores = graph.node("scores", "Cos", graph.input("x", [3]))
    graph.node("best", "ArgMax", scores, graph.const("axis", 0, np.int32))
    return graph.save(tmp_path / "g.pb")


def test_a_near_tie_is_excused(classifier, plant):
    def rounds_otherwise(tf, op):
        return tf.AddV2(tf.tfl("cos", *op.operands, like=op.result), [0, 1e-5, 0])

    plant(LOWERINGS, "tf.Cos", rounds_otherwise)
    report = tflower.convert(classifier, verify_inputs={"x": [0.5, 0.500001, 2]}).report
    assert report["verification"]["status"] == "verified"
    assert "near-tie at 'best'" in report["verification"]["reason"]


def test_a_wrong_argmax_is_not_excused(classifier, plant):
    plant(LOWERINGS, "tf.ArgMax", lambda tf, op: tf.tfl("arg_min", *op.operands, like=op.result))
    with pytest.raises(tflower.VerificationError, match="node 'best'"):
        tflower.convert(classifier, verify_inputs={"x": [0.5, 0.500001, 2]})


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("import os, signal; os.kill(os.getpid(), signal.SIGTERM)", "LiteRT crashed"),
        ("raise SystemExit('Node number 2 (COS) failed to prepare.')", "node 'cos'"),
    ],
)
def test_a_failure_of_litert_is_a_diagnostic(cli, tmp_path, monkeypatch, script, message):
    (tmp_path / "child.py").write_text(script)
    monkeypatch.setattr(runtime, "CHILD", tmp_path / "child.py")
    outcome = cli("convert", chain(tmp_path / "g.pb", "Exp", "Cos"), "-o", "m.tflite")
    assert outcome.status == 3 and message in outcome.stderr
    assert not (tmp_path / "m.tflite").exists()


def test_generated_indices_span_their_table(tmp_path, litert_feeds):
    graph = GraphBuilder()
    ids, axis = graph.input("ids", [200], INT32), graph.const("axis", 0, np.int32)
    types = {"T": None, "Tparams": FLOAT, "Tindices": INT32, "Taxis": INT32}
    graph.node("y", "GatherV2", graph.const("table", [4, 5, 6]), ids, axis, **types)
    report = tflower.convert(graph.save(tmp_path / "g.pb")).report
    assert report["verification"]["status"] == "verified"
    assert set(litert_feeds[0]["ids"].tolist()) == {0, 1, 2}


def test_a_fault_that_a_batch_of_one_hides_is_found(plant, tmp_path):
    def mixes_rows(tf, op):
        return tf.Cumsum(tf.tfl("cos", *op.operands, like=op.result), 0)

    plant(LOWERINGS, "tf.Cos", mixes_rows)
    with pytest.raises(tflower.VerificationError, match="node 'cos'"):
        tflower.convert(chain(tmp_path / "g.pb", "Cos", shape=[None, 3]))


def test_a_folder_of_given_inputs(tmp_path, litert_feeds):
    for number in (1, 2):
        np.savez(tmp_path / f"{number}.npz", x=[number])
    tflower.convert(chain(tmp_path / "g.pb", "Cos", shape=[1]), verify_inputs=tmp_path)
    assert [feed["x"].item() for feed in litert_feeds] == [1, 2]


def assert_skipped(cli, model, reason, *options):
    text = cli("convert", model, "-o", "m.tflite", *options)
    assert text.status == 0 and reason in text.stdout
    assert "verified" not in text.stdout + text.stderr
    verdict = cli("convert", model, "-o", "m.tflite", "--json", *options).json["verification"]
    assert (verdict["status"], verdict["error"]) == ("skipped", None)
    assert reason in verdict["reason"]


def test_skipped_when_turned_off(cli, tmp_path):
    assert_skipped(cli, chain(tmp_path / "g.pb", "Cos"), "turned off", "--no-verify")


def test_skipped_without_litert(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "is_installed", lambda: False)
    assert_skipped(cli, chain(tmp_path / "g.pb", "Cos"), "not installed")


def test_skipped_when_the_interpreter_lacks_an_op(cli, tmp_path, monkeypatch):
    monkeypatch.delitem(EVALUATIONS, "tf.Cos")
    assert_skipped(cli, chain(tmp_path / "g.pb", "Cos"), "tf.Cos")


def test_skipped_when_every_result_is_nan(cli, tmp_path):
    assert_skipped(cli, chain(tmp_path / "g.pb", "Exp", "Neg", "Log"), "NaN")


@pytest.mark.parametrize(
    ("found", "expected", "error"),
    [
        ([10, 1.5], [10, 1.0], 0.05),
        ([np.nan, np.inf], [np.nan, np.inf], 0),
        ([np.nan, 1], [1, 1.0], np.inf),
        ([1, 1.0], [np.nan, 1], np.inf),
        ([-np.inf], [np.inf], np.inf),
        ([[1.0]], [1.0], np.inf),
        ([10**9 + 1], [10**9], np.inf),
        ([1], [1.0], np.inf),
    ],
)
def test_the_measure_of_error(found, expected, error):
    assert relative_error(np.array(found), np.array(expected)) == pytest.approx(error)


def test_a_generated_input_cannot_ask_for_a_huge_tensor(tmp_path):
    graph = GraphBuilder()
    scaled = graph.node(
        "scaled", "Mul", graph.node("size", "Exp", graph.input("x", [2])), graph.const("by", 1e6)
    )
    sizes = graph.node("sizes", "Cast", scaled, T=None, SrcT=FLOAT, DstT=INT32)
    graph.node("y", "Exp", graph.node("huge", "Fill", sizes, graph.const("one", 1)))
    verification = tflower.convert(graph.save(tmp_path / "huge.pb")).report["verification"]
    assert verification["status"] == "skipped"
    assert "'huge'" in verification["reason"] and "would have" in verification["reason"]


def test_a_generated_input_cannot_loop_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr("tflower.verify.inputs.budget._STEPS", 100)
    (tmp_path / "loop.mlir").write_text("""
        func.func @main(%x: tensor<f32>) -> tensor<f32> {
          %0 = "tf.WhileRegion"(%x) ({
          ^bb0(%a: tensor<f32>):
            %same = "tf.Equal"(%a, %a) : (tensor<f32>, tensor<f32>) -> tensor<i1>
            "tf.Yield"(%same) : (tensor<i1>) -> ()
          }, {
          ^bb0(%a: tensor<f32>):
            %next = "tf.Sin"(%a) : (tensor<f32>) -> tensor<f32>
            "tf.Yield"(%next) : (tensor<f32>) -> ()
          }) {is_stateless = true} : (tensor<f32>) -> tensor<f32>
          return %0 : tensor<f32>
        }
    """)
    verification = tflower.convert(tmp_path / "loop.mlir").report["verification"]
    assert verification["status"] == "skipped"
    assert "runs for too long" in verification["reason"]


@pytest.mark.parametrize("to", ["graphdef", "stablehlo"])
def test_a_runtime_that_is_out_of_time_is_a_failure(monkeypatch, tmp_path, to):
    released = threading.Event()
    monkeypatch.setattr(verify, "_RUNTIME_SECONDS", -1e9)
    monkeypatch.setattr(xla.Device, "run", lambda *arguments: released.wait())
    try:
        with pytest.raises(tflower.VerificationError, match="no result"):
            tflower.convert(chain(tmp_path / "g.pb", "Cos"), to)
    finally:
        released.set()


def test_an_unused_input_of_unknown_rank_is_not_made_up(tmp_path):
    (path := tmp_path / "m.mlir").write_text("""
    func.func @main(%x: tensor<2xf32>, %unused: tensor<*xf32>) -> tensor<2xf32> {
      return %x : tensor<2xf32>
    }""")
    verification = tflower.convert(path, "saved-model").report["verification"]
    assert verification["status"] == "skipped" and "rank of an input" in verification["reason"]
