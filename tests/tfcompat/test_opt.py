"""`tflower opt`, pass states, and passes of the user's own."""

import runpy

import pytest

import tflower
from tests import ROOT
from tests.support.graphs import chain
from tests.support.passes import assert_in_order
from tflower import rewriting
from tflower.backends.tflite import pipeline
from tflower.ir.named_passes import NAMED_PASSES
from tflower.tfcompat.opt.catalogue import all_passes, find_pass, parse_pipeline, summary

TWICE = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %a = "tf.Tanh"(%x) : (tensor<f32>) -> tensor<f32>
  %b = "tf.Tanh"(%x) : (tensor<f32>) -> tensor<f32>
  %c = "tf.Mul"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %c : tensor<f32>
}
"""
BROKEN = """func.func @main() {
  %a = "tf.Tanh"(%y) : (tensor<f32>) -> tensor<f32>
  return
}
"""


@pytest.fixture
def opt(cli, tmp_path):
    def run(text, *flags):
        (tmp_path / "in.mlir").write_text(text, encoding="utf-8", newline="")
        return cli("opt", "in.mlir", *flags)

    return run


@pytest.mark.parametrize(
    "flags",
    [
        ["-cse"],
        ["--cse", "-o", "-"],
        ["-pass-pipeline=builtin.module( symbol-dce, func.func(cse) )"],
        ["--pass-pipeline", "cse", "-mlir-print-op-generic=false"],
    ],
)
def test_ways_to_name_a_pass(opt, flags):
    assert opt(TWICE, *flags).stdout.count("tf.Tanh") == 1


def test_text_as_windows_saves_it(opt):
    assert opt("\ufeff" + TWICE.replace("\n", "\r\n")).stdout == opt(TWICE).stdout


def test_options_are_typed_by_their_defaults(monkeypatch):
    def probe(module, *, on=False, count=0, names=(), text=""): ...

    monkeypatch.setitem(NAMED_PASSES, "probe", probe)
    wanted = {"on": True, "count": 3, "names": ("a", "b"), "text": "x y"}
    assert find_pass("probe", 'on count=3 names=a,b text="x y"').keywords == wanted
    [run] = parse_pipeline("any(probe{on=true count=3 names={a,b} text='x y'})")
    assert run.keywords == wanted
    for wrong in ("count=many", "on=maybe", "colour=red", "=3"):
        with pytest.raises(tflower.Error, match="bad-usage"):
            find_pass("probe", wrong)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-csee", "did you mean 'cse'"),
        ("-pass-pipeline=func.func(cse", "a ')' is missing"),
        ("-pass-pipeline=cse)", "unexpected ')'"),
        ("-pass-pipeline=cse(inline)", "cannot be nested"),
        ("cse", "starts with a dash"),
    ],
)
def test_wrong_usage(opt, flag, message):
    outcome = opt(TWICE, flag)
    assert outcome.status == 2 and message in outcome.stderr


def test_a_parse_error_has_a_caret_and_spares_the_old_output(opt, tmp_path):
    (tmp_path / "out.mlir").write_text("old")
    outcome = opt(BROKEN, "-o", "out.mlir")
    assert outcome.status == 1 and (tmp_path / "out.mlir").read_text() == "old"
    assert outcome.stderr.splitlines() == [
        "in.mlir:2:18: error: use of undeclared SSA value name",
        '    %a = "tf.Tanh"(%y) : (tensor<f32>) -> tensor<f32>',
        "                   ^",
    ]


def test_chunks_go_on_after_a_failure_and_keep_their_lines(opt):
    outcome = opt("// -----\n".join([TWICE, BROKEN, TWICE]), "-split-input-file", "-cse")
    assert outcome.status == 1 and outcome.stdout.count("tf.Tanh") == 2
    assert outcome.stderr.startswith("in.mlir:9:18: error")


@pytest.mark.parametrize(
    ("comment", "complaints"),
    [
        ("expected-error@+1 {{undeclared SSA}}", []),
        ("expected-error @below {{undeclared}}", []),
        ("expected-error-re@+1 {{use of {{[a-z]+}} SSA}}", []),
        ("expected-error@+2 {{undeclared}}", ["unexpected error", "was not produced"]),
        ("expected-warning@+1 {{undeclared}}", ["unexpected error", "was not produced"]),
        ("expected-error@+1 {{redeclared}}", ["unexpected error", "was not produced"]),
        ("nothing", ["unexpected error"]),
    ],
)
def test_verify_diagnostics(opt, comment, complaints):
    outcome = opt(BROKEN.replace("{\n", f"{{\n// {comment}\n"), "-verify-diagnostics")
    assert outcome.status == bool(complaints)
    assert outcome.stderr.count(": error: ") == len(complaints)
    assert_in_order(outcome.stderr, *complaints)


def test_dumps_and_timing(opt):
    errors = opt(TWICE, "-cse", "-symbol-dce", "-mlir-print-ir-after-change", "-mlir-timing").stderr
    assert_in_order(errors, "IR Dump After cse", "tf.Mul", " s  parse", " s  cse", " s  total")
    assert "After symbol-dce" not in errors
    assert opt(TWICE, "-cse", "-mlir-print-ir-before=cse").stderr.count("tf.Tanh") == 2


def test_help_lists_every_pass(cli):
    text = cli("opt", "--help").stdout
    assert all(f"--{name}" in text and summary(run) for name, run in all_passes().items())


def half_done(module):
    """Changes the graph, and then fails."""
    next(op for op in module.walk() if op.name == "tf.Tanh").name = "tf.Sigmoid"
    raise RuntimeError("out of ideas")


def test_a_pass_that_may_fail_leaves_the_graph_as_it_was():
    result = tflower.opt(TWICE, "cse", half_done, pass_states={"half-done": "fallback"})
    assert result.text == tflower.opt(TWICE, "cse").text
    [warning] = result.diagnostics
    assert warning.severity == "warning" and "out of ideas" in warning.message
    assert not tflower.opt(TWICE, half_done, pass_states={"half-done": "disabled"}).diagnostics
    with pytest.raises(tflower.Error, match="out of ideas"):
        tflower.opt(TWICE, half_done)


def test_convert_goes_on_without_a_failed_optimization(tmp_path, monkeypatch):
    def fuse(module):
        next(op for op in module.walk() if op.name == "tfl.tanh").name = "tfl.logistic"
        raise RuntimeError("out of ideas")

    passes = [fuse if run is pipeline.fuse else run for run in pipeline.PASSES]
    monkeypatch.setattr(pipeline, "PASSES", passes)
    model = chain(tmp_path / "in.pb", "Tanh")
    converted = tflower.convert(model, output=tmp_path / "out.tflite")
    assert converted.report["ops"] == {"TANH": 1}
    assert [item.code for item in converted.diagnostics] == ["pass-skipped"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.pb", "out.tflite"]
    with pytest.raises(tflower.Error, match="out of ideas"):
        tflower.convert(model, pass_states={"fuse": "enabled"})


@pytest.mark.parametrize("state", ["inline-calls=disabled", "fuse=sometimes"])
def test_only_optional_passes_have_states(cli, tmp_path, state):
    model = chain(tmp_path / "in.pb", "Tanh")
    assert cli("convert", model, "-o", "out.tflite", "--pass-state", state).status == 2


def test_a_wrong_rule_of_the_users_is_caught(tmp_path):
    @rewriting.rule("tf.Tanh")
    def hard_tanh(tf, op):
        return tf.Minimum(tf.Maximum(op.operands[0], -1), 1)

    with pytest.raises(tflower.VerificationError, match="node 'tanh'"):
        tflower.convert(chain(tmp_path / "in.pb", "Tanh"), passes=[hard_tanh])


def test_the_example_of_a_rule(capsys):
    runpy.run_path(str(ROOT / "examples/rewrite_rule.py"))
    assert capsys.readouterr().out == "SOFTMAX: 0, EXP: 1, verified\n"
