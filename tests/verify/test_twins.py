"""Signatures that are one graph share their runs, and nothing else does."""

import pytest

import tflower
from tflower.conversion.targets import tflite
from tflower.dialects.tf_saved_model import signature_key
from tflower.ir.symbols import entry_functions
from tflower.runtimes.litert.process import Process
from tflower.runtimes.numpy.session import Session

X, HANDLE = "tensor<?x8xf32>", "tensor<!tf_type.resource<tensor<f32>>>"
SIGNATURE = f"""
  func.func @KEY(%x: {X} {{tf_saved_model.index_path = ["x"]}},
                 %v: {HANDLE} {{tf_saved_model.bound_input = @v}})
      -> ({X} {{tf_saved_model.index_path = ["y"]}})
      attributes {{tf_saved_model.exported_names = ["KEY"]}} {{
    %y = "tf.StatefulPartitionedCall"(%x, %v) {{f = @inner_KEY}} : ({X}, {HANDLE}) -> {X}
    return %y : {X}
  }}
  func.func private @inner_KEY(%x: {X}, %v: {HANDLE}) -> {X} {{
    %top = "tf.Const"() {{value = dense<100.0> : tensor<f32>}} : () -> tensor<f32>
    %w = "tf.ReadVariableOp"(%v) : ({HANDLE}) -> tensor<f32>
    // WRITE
    %a = "tf.Sub"(%x, %w) : ({X}, tensor<f32>) -> {X}
    %b = "tf.LeakyRelu"(%a) {{alpha = 0.25 : f32}} : ({X}) -> {X}
    %y = "tf.Minimum"(%b, %top) : ({X}, tensor<f32>) -> {X}
    return %y : {X}
  }}"""
VARIABLE = """
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "%s", type = tensor<f32>,
      value = dense<%s> : tensor<f32>} : () -> ()"""


def model(folder, second=SIGNATURE, first=SIGNATURE):
    text = VARIABLE % ("v", 0.5) + VARIABLE % ("u", 0.75)
    text += first.replace("KEY", "a") + second.replace("KEY", "b")
    (path := folder / "m.mlir").write_text(
        f"module attributes {{tf_saved_model.semantics}} {{{text}\n}}"
    )
    return path


@pytest.fixture
def ran(monkeypatch):
    """The signatures of the calls that each side made."""
    keys, run, call = {"source": [], "file": []}, Session.run, Process.call

    def on_source(session, key, *rest, **options):
        keys["source"].append(key)
        return run(session, key, *rest, **options)

    def on_file(process, file, key, *rest):
        keys["file"].append(key)
        return call(process, file, key, *rest)

    monkeypatch.setattr(Session, "run", on_source)
    monkeypatch.setattr(Process, "call", on_file)
    return keys


def before_writing(monkeypatch, change):
    """`change` takes the functions of 'a' and 'b', as tfl ops."""
    write = tflite.writer.write

    def changed(module, stream):
        found = {signature_key(function): function for function in entry_functions(module)}
        if found.keys() == {"a", "b"}:
            change(found["a"], found["b"])
        write(module, stream)

    monkeypatch.setattr(tflite.writer, "write", changed)


def test_a_twin_is_run_once(tmp_path, ran):
    report = tflower.convert(model(tmp_path)).report["verification"]
    signatures = report["coverage"]["signatures"]
    assert report["status"] == "verified"
    assert (signatures["a"]["same_as"], signatures["b"]["same_as"]) == (None, "a")
    assert "b" not in ran["source"] and ran["file"].count("b") == 1
    assert ran["file"].count("a") == 2 * signatures["a"]["calls"] > 20
    assert report["calls"] == signatures["a"]["calls"] + 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("100.0", "101.0"),
        ("0.25", "0.5"),
        ("tf.Minimum", "tf.Maximum"),
        ("= @v", "= @u"),
        ("(%b, %top)", "(%a, %top)"),
        ("return %y : tensor<?x8xf32>\n  }\n  func", "return %x : tensor<?x8xf32>\n  }\n  func"),
    ],
)
def test_a_signature_that_differs_in_the_source_gets_its_own_runs(tmp_path, ran, old, new):
    conversion = tflower.convert(model(tmp_path, SIGNATURE.replace(old, new)))
    assert conversion.report["verification"]["status"] == "verified"
    assert ran["source"].count("b") > 10


def test_signatures_that_write_are_no_twins_even_if_the_file_forgets_to(tmp_path, ran):
    def forget_writes(module):
        for op in module.walk():
            if op.name == "tf.AssignAddVariableOp":
                op.erase()

    write = f'"tf.AssignAddVariableOp"(%v, %top) : ({HANDLE}, tensor<f32>) -> ()'
    text = SIGNATURE.replace("// WRITE", write)
    with pytest.raises(tflower.VerificationError):
        tflower.convert(model(tmp_path, text, text), passes=[forget_writes])
    assert "b" in ran["source"]


def test_a_twin_that_was_converted_otherwise_gets_every_input(tmp_path, monkeypatch, ran):
    def forget_the_limit(a, b):
        """Usual inputs do not reach it."""
        for op in b.walk():
            if op.name == "tfl.minimum":
                op.replace_with(op.operands[:1])

    before_writing(monkeypatch, forget_the_limit)
    with pytest.raises(tflower.VerificationError, match="unusual inputs") as refusal:
        tflower.convert(model(tmp_path))
    assert refusal.value.diagnostics[0].signature == "b"
