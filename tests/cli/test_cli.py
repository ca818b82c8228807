"""What the commands print, and their exit statuses."""

import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.graphs import BFLOAT16, GraphBuilder, recorded
from tests.support.running import assert_matches, run_litert
from tflower.cli.main import main


@pytest.fixture
def unconvertible(tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [3, 3])
    text = graph.node("text", "AsString", graph.node("before", "Neg", x))
    graph.node("second", "Frobnicate", graph.node("first", "Frobnicate", text))
    graph.node("y", "Neg", "second")
    return graph.save(tmp_path / "g.pb")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tflower", "convert", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout and "click" in done.stderr
    assert "numpy" not in done.stderr and "protobuf" not in done.stderr


def test_a_terminated_command_leaves_nothing_behind(models, tmp_path):
    script = """if True:
        import signal
        from tflower.cli.main import main
        from tflower.backends.tflite import writer

        writer.write = lambda *arguments: signal.raise_signal(signal.SIGTERM)
        main()
    """
    command = [sys.executable, "-c", script, "convert", models / "tf2", "-o", tmp_path / "m.tflite"]
    assert subprocess.run(command).returncode == 143
    assert not list(tmp_path.iterdir())


def test_the_quick_exit_keeps_the_output_the_status_and_the_handlers():
    script = """if True:
        import atexit, sys
        from tflower.cli import main

        def command():
            atexit.register(print, "tidied")
            print("unflushed", end=" ")
            sys.exit(3)

        main.main = command
        main.run()
    """
    buffered = {k: x for k, x in os.environ.items() if k != "PYTHONUNBUFFERED"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=buffered)
    assert (done.returncode, done.stdout.strip()) == (3, b"unflushed tidied")


def test_names_that_the_terminal_cannot_encode(tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Neg", graph.input("模型", [1]))
    command = [sys.executable, "-m", "tflower", "inspect", graph.save(tmp_path / "g.pb")]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u6a21\u578b" in output


def test_convert(cli, models, tmp_path):
    outcome = cli("convert", models / "keras2", "-o", "m.tflite")
    assert (outcome.status, outcome.stderr) == (0, "")
    assert [line.split()[0] for line in outcome.stdout.splitlines()][:3] == [
        "wrote",
        "verified",
        "covered:",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["m.tflite"]
    feeds, expected = recorded(models / "keras2")
    assert_matches(run_litert((tmp_path / "m.tflite").read_bytes(), feeds), expected)


def test_json_is_all_that_standard_output_holds(cli, models):
    outcome = cli("convert", models / "frozen.pb", "-o", "m.tflite", "--json", "--timing")
    report = outcome.json
    assert report["ok"] and report["ops"] == {"FULLY_CONNECTED": 2, "SOFTMAX": 1}
    assert report["verification"]["status"] == "verified"
    assert 0 <= report["verification"]["error"] < 1e-5
    assert "lower-to-tfl" in outcome.stderr


def test_all_unsupported_ops_are_reported_at_once_and_grouped(cli, unconvertible):
    outcome = cli("convert", unconvertible, "-o", "m.tflite")
    errors = [line for line in outcome.stderr.splitlines() if line.startswith("error")]
    assert (outcome.status, outcome.stdout, len(errors)) == (1, "", 2)
    assert "node 'text'" in errors[0] and "nodes 'first', 'second'" in errors[1]
    assert "--output before" in outcome.stderr
    assert (
        cli("convert", unconvertible, "-o", "m.tflite", "--no-verify", "--output", "before").status
        == 0
    )


def test_failures_as_records(cli, unconvertible):
    report = cli("convert", unconvertible, "-o", "m.tflite", "--json").json
    assert report["ok"] is False
    assert [(d["node"], d["operator"]["name"], d["error_code"]) for d in report["diagnostics"]] == [
        ("text", "tf.AsString", "ERROR_NEEDS_FLEX_OPS"),
        ("first", "tf.Frobnicate", "ERROR_NEEDS_CUSTOM_OPS"),
        ("second", "tf.Frobnicate", "ERROR_NEEDS_CUSTOM_OPS"),
    ]
    first = report["diagnostics"][0]
    assert (first["component"], first["subcomponent"]) == ("tflower", "lower-to-tfl")
    assert first["error_message"] == first["message"]
    assert first["location"] == {"type": "NAMELOC", "call": [{"name": "text"}]}


def test_a_record_lists_calls_callee_first(cli, models):
    [record] = cli("convert", models / "traced", "-o", "m.tflite", "--json").json["diagnostics"]
    assert record["location"]["type"] == "CALLSITELOC"
    innermost = record["location"]["call"][0]
    assert innermost["name"].startswith("digest@")
    assert innermost["source"]["filename"] == "record_fixtures.py"


def test_inspect(cli, models):
    text, report = (
        cli("inspect", models / "tf2").stdout,
        cli("inspect", models / "tf2", "--json").json,
    )
    assert "signature embed:" in text and "converts to TFLite: yes" in text
    assert report["signatures"]["embed"]["inputs"] == {"ids": {"dtype": "int32", "shape": [None]}}
    assert report["weights"]["elements"] >= 40 * 32


def test_inspect_says_why_a_model_will_not_convert(cli, unconvertible):
    outcome = cli("inspect", unconvertible)
    assert outcome.status == 0
    assert "converts to TFLite: no" in outcome.stdout and "node 'text'" in outcome.stdout


def test_run_saves_each_call(cli, models):
    feeds, expected = recorded(models / "typed_variables")
    np.savez("in.npz", **feeds)
    calls = ["--feed", "in.npz", "--save", "a.npz", "--feed", "in.npz", "--save", "b.npz"]
    assert len(cli("run", models / "typed_variables", *calls, "--json").json["outputs"]) == 2
    for name in ("a.npz", "b.npz"):
        with np.load(name) as saved:
            assert_matches(dict(saved), expected)


def test_bfloat16_is_saved_in_a_type_that_numpy_reads(cli, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Identity", graph.input("x", [1], BFLOAT16), T=BFLOAT16)
    np.savez("in.npz", x=[1.5])
    cli("run", graph.save(tmp_path / "g.pb"), "--feed", "in.npz", "--save", "out.npz")
    with np.load("out.npz") as saved:
        assert_matches(dict(saved), {"y": np.float32([1.5])})


def test_run_without_save_shows_the_values(cli, models):
    np.savez("in.npz", x=np.float32(2))
    outcome = cli("run", models / "typed_variables", "--feed", "in.npz", "--output", "y")
    assert outcome.stdout.split() == ["y", "float32", "scalar", "-2.0"]


@pytest.mark.parametrize(
    "arguments",
    [
        "convert",
        "convert -o m.onnx",
        "convert -o m.tflite --bogus",
        "convert -o m.tflite --constant keep",
        "convert -o m.tflite --constant keep=",
        "convert -o m.tflite --constant keep=maybe",
        "convert -o m.tflite --input x --input x",
        "convert -o m.tflite --input x=1.5x4",
        "convert -o m.tflite --input x=",
        "convert -o m.tflite --input x=1x",
        "convert -o m.tflite --tolerance -1",
        "convert -o m.tflite --tolerance nan",
        "convert -o m.tflite --no-verify --verify-inputs a.npz",
        "run",
        "run --feed a.npz --feed b.npz --save c.npz",
        "run --feed a.npz --save a.npz",
    ],
)
@pytest.mark.parametrize("as_json", [False, True])
def test_wrong_usage(cli, models, tmp_path, arguments, as_json):
    command, *options = arguments.split()
    outcome = cli(command, models / "frozen.pb", *options, *["--json"] * as_json)
    assert outcome.status == 2 and outcome.stderr
    assert not list(tmp_path.iterdir())
    if as_json:
        assert [record["code"] for record in outcome.json["diagnostics"]] == ["bad-usage"]


def test_a_refusal_for_want_of_sizes_says_to_pin_them(cli, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Softmax", graph.node("flat", "Squeeze", graph.input("x", (None, 1, 3))))
    convert = ["convert", graph.save(tmp_path / "squeeze.pb"), "-o", "m.tflite"]
    assert "--input x=SHAPE" in cli(*convert).stderr
    assert cli(*convert, "--input", "x=2x1x3").status == 0


def test_a_refusal_in_a_signature_names_what_would_avoid_it(cli, tmp_path):
    (tmp_path / "two.mlir").write_text("""
        func.func @both(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
          %0 = "tf.Mystery"(%x) : (tensor<2xf32>) -> tensor<2xf32>
          %1 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
          return %0, %1 : tensor<2xf32>, tensor<2xf32>
        }
        func.func @plain(%x: tensor<2xf32>) -> tensor<2xf32> {
          %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
          return %0 : tensor<2xf32>
        }
    """)
    convert = ["convert", "two.mlir", "-o", "m.tflite"]
    assert "--output output_1" in cli(*convert).stderr
    assert "--signature plain" in cli(*convert, "--output", "output_0").stderr
    assert cli(*convert, "--output", "output_1").status == 0


def test_an_unknown_rank_is_reported_without_the_ops_that_it_blinds(cli, tmp_path):
    graph = GraphBuilder()
    graph.node("y", "Softmax", graph.node("flat", "Squeeze", graph.input("x", None)))
    outcome = cli("convert", graph.save(tmp_path / "rank.pb"), "-o", "m.tflite", "--json")
    assert [record["code"] for record in outcome.json["diagnostics"]] == ["unknown-shape"]


def test_quiet_prints_only_problems(cli, models):
    for words in (["-q", "convert"], ["convert", "--quiet"]):
        outcome = cli(*words, models / "tf1_vocabulary", "-o", "m.pb")
        assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "", "")
    assert "error[cannot-read]" in cli("convert", "-q", "missing.pb", "-o", "m.pb").stderr


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="it needs a terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_steps_and_colour(tmp_path, no_color):
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "tflower", "inspect", tmp_path / "missing.pb"]
    subprocess.run(command, stderr=terminal, env=os.environ | {"NO_COLOR": no_color})
    shown = os.read(screen, 4096)
    for descriptor in (screen, terminal):
        os.close(descriptor)
    assert b"\rread..." in shown and (b"\x1b[31m" in shown) != bool(no_color)


def test_completion():
    words = {"_TFLOWER_COMPLETE": "bash_complete", "COMP_WORDS": "tflower conv", "COMP_CWORD": "1"}
    assert CliRunner().invoke(main, env=words, prog_name="tflower").stdout == "plain,convert\n"
