"""Variables that are written, lookup tables, assets and init ops, over successive calls."""

import re

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
import tflower.backends.tflite.pipeline
from tests.support.graphs import recorded
from tests.support.running import assert_matches
from tflower.backends.tflite import state

STATEFUL = ["shared_state", "stateful_lstm", "reference_variables"]
VOCABULARIES = ["tf1_vocabulary", "tf2_vocabulary"]


def recorded_calls(path):
    """Each is a signature, its feed and TensorFlow's results."""
    calls = {}
    with np.load(f"{path}.npz") as arrays:
        for key in arrays:
            number, signature, side, name = key.split("/")
            call = calls.setdefault(int(number), (signature, {}, {}))
            call[1 if side == "in" else 2][name] = arrays[key]
    return [calls[number] for number in sorted(calls)]


def replay(interpreter, calls):
    for signature, feed, expected in calls:
        assert_matches(interpreter.get_signature_runner(signature)(**feed), expected)


@pytest.mark.parametrize("name", [*STATEFUL, *VOCABULARIES, "mutable_table"])
def test_the_interpreter_follows_tensorflow(models, name):
    model = tflower.load(models / name)
    for signature, feed, expected in recorded_calls(models / name):
        assert_matches(model.run(feed, signature=signature), expected)


@pytest.mark.parametrize("name", STATEFUL)
def test_litert_follows_tensorflow_and_starts_over_after_reset(models, name):
    converted = tflower.convert(models / name)
    assert converted.report["verification"]["status"] == "verified"
    interpreter = Interpreter(model_content=bytes(converted))
    replay(interpreter, recorded_calls(models / name))
    interpreter.get_signature_runner("reset")()
    replay(interpreter, recorded_calls(models / name))


def test_state_that_reaches_no_output_is_dropped(models):
    """Of five variables, one is read only to update itself."""
    interpreter = Interpreter(
        model_content=bytes(tflower.convert(models / "shared_state", verify=False))
    )
    reset = interpreter.get_signature_runner("reset")._subgraph_index
    handles = [
        tensor
        for tensor in interpreter.get_tensor_details(reset)
        if tensor["name"] and tensor["dtype"] is np.object_
    ]
    assert len(handles) == 4


def test_verification_notices_state_that_does_not_move_on(models, monkeypatch):
    def forgetful(module):
        state.lower_state(module)
        serve = next(op for op in module.body if op.attrs.get("sym_name") == "serving_default")
        [op for op in serve.walk() if op.name == "tf.AssignVariableOp"][-1].erase()

    passes = tflower.backends.tflite.pipeline.PASSES
    monkeypatch.setattr(
        tflower.backends.tflite.pipeline,
        "PASSES",
        [forgetful if p is state.lower_state else p for p in passes],
    )
    with pytest.raises(tflower.VerificationError):
        tflower.convert(models / "stateful_lstm")


@pytest.mark.parametrize("name", VOCABULARIES)
def test_a_vocabulary_becomes_a_builtin_table(models, name):
    converted = tflower.convert(models / name)
    assert "HASHTABLE_FIND" in converted.report["ops"]
    assert list(converted.report["signatures"]) == ["serving_default"]
    replay(Interpreter(model_content=bytes(converted)), recorded_calls(models / name))


def test_a_restored_table_converts_unless_it_is_changed(models):
    path = models / "mutable_table"
    converted = tflower.convert(tflower.load(path, signatures=["serving_default"]))
    replay(Interpreter(model_content=bytes(converted)), recorded_calls(path)[:1])
    with pytest.raises(tflower.Error, match="LookupTableInsertV2"):
        tflower.convert(path)


@pytest.mark.parametrize("name", VOCABULARIES)
def test_an_asset_must_be_in_the_models_folder(copy_of, name, tmp_path):
    file = copy_of(name) / "assets/words.txt"
    outside = file.rename(tmp_path / "outside.txt")
    with pytest.raises(tflower.Error, match=r"words\.txt is missing"):
        tflower.convert(tmp_path / name)
    file.symlink_to(outside)
    with pytest.raises(tflower.Error, match="outside the model's folder"):
        tflower.convert(tmp_path / name)


@pytest.mark.parametrize("name", ["silent_signature", "silent_signature_functions"])
@pytest.mark.parametrize("targets", ["", "tflite", "saved-model", "mlir", "tflite saved-model"])
def test_a_signature_with_no_outputs_still_writes(models, tmp_path, name, targets):
    path = models / name
    for to in targets.split():
        report = tflower.convert(path, to, output=(path := tmp_path / f"m.{to}")).report
        assert report["verification"]["status"] == "verified"
    model, recording = tflower.load(path), models / "silent_signature"
    model.run(recorded(recording, "put")[0], signature="put")
    feeds, expected = recorded(recording)
    assert_matches(model.run(feeds), expected)


def test_a_signature_with_no_outputs_is_not_converted_alone(models):
    with pytest.raises(tflower.Error, match="nothing that is chosen has an output"):
        tflower.convert(tflower.load(models / "silent_signature", signatures=["put"]))


def test_a_file_with_a_reset_becomes_a_saved_model(models, tmp_path):
    tflower.convert(models / "stateful_lstm", output=tmp_path / "m.tflite", verify=False)
    converted = tflower.convert(tmp_path / "m.tflite", "saved-model")
    assert converted.report["verification"]["status"] == "verified"
    assert list(converted.report["signatures"]["reset"]["outputs"]) == ["done"]


def test_a_table_that_is_filled_from_itself(models, tmp_path):
    data = bytes(tflower.convert(models / "tf1_vocabulary", verify=False))
    text = tflower.translate("tflite-flatbuffer-to-mlir", data)
    table = "tensor<1x!tf_type.resource>"
    text = re.sub(
        rf'(hashtable_import"\((%\w+), )%\w+(.*: \({table}, )tensor<[^,]*', rf"\1\2\3{table}", text
    )
    (tmp_path / "m.tflite").write_bytes(tflower.translate("mlir-to-tflite-flatbuffer", text))
    with pytest.raises(tflower.Error, match="cannot hold a handle"):
        tflower.convert(tmp_path / "m.tflite", "saved-model")
