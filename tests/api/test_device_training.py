"""Models with the train, infer, save and restore signatures of TensorFlow's guide."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.case import floats
from tflower.backends.tflite import flex
from tflower.frontends.selection import Selection
from tflower.runtimes.litert.runtime import LiteRT
from tflower.runtimes.runtime import Failure

each_model = pytest.mark.parametrize("name", ["serving_trainable", "serving_trainable_bundle"])


def test_the_refusal_offers_both_ways(models, cli):
    outcome = cli("convert", models / "serving_trainable", "-o", "model.tflite")
    assert outcome.status == 1
    assert "--weight-signatures" in outcome.stderr and "--allow-flex" in outcome.stderr


@each_model
def test_with_flex_all_but_the_files_is_checked(models, cli, name):
    report = cli("convert", models / name, "-o", "model.tflite", "--allow-flex", "--json").json
    signatures, verification = report["signatures"], report["verification"]
    assert set(signatures) == {"train", "infer", "save", "restore", "reset"}
    assert signatures["restore"]["outputs"]["kernel:0"]["shape"] == [4, 3]
    assert sum(report["flex_ops"].values()) == 3
    assert verification["status"] == "skipped" and "all else matches" in verification["reason"]
    assert [path.name for path in Path().iterdir()] == ["model.tflite"]


def test_saving_the_wrong_tensor_is_found(models, monkeypatch):
    def delegate(op):
        if op.name == "tf.Save":
            op.set_operands([*op.operands[:2], *reversed(op.operands[2:])])
        original(op)

    original = flex.delegate
    monkeypatch.setattr(flex, "delegate", delegate)
    with pytest.raises(tflower.VerificationError, match="save/operand_2"):
        tflower.convert(models / "serving_trainable", allow_flex=True)


def test_weights_go_from_one_interpreter_to_another(models):
    result = tflower.convert(models / "serving_trainable", weight_signatures=True)
    assert result.report["verification"]["status"] == "verified" and not result.report["flex_ops"]
    assert set(result.report["signatures"]) == {
        "train",
        "infer",
        "get_weights",
        "set_weights",
        "reset",
    }
    first, second = (Interpreter(model_content=bytes(result)).get_signature_runner for _ in "ab")
    source, feed = (
        tflower.load(models / "serving_trainable"),
        {"x": floats(5, 4), "y": floats(5, 3)},
    )
    before = second("infer")(x=feed["x"])["output"]
    for _ in range(3):
        first("train")(**feed)
        source.run(feed, signature="train")
    weights = first("get_weights")()
    second("set_weights")(**weights)
    expected = source.run({"x": feed["x"]}, signature="infer")["output"]
    assert set(weights) == {"kernel", "bias"} and not np.allclose(before, expected, atol=1e-3)
    np.testing.assert_allclose(second("infer")(x=feed["x"])["output"], expected, atol=1e-5)


def test_a_model_that_writes_no_variable_offers_them_all(models):
    model = tflower.load(models / "serving_trainable", signatures=["infer"])
    report = tflower.convert(model, weight_signatures=True, verify=False).report
    assert set(report["signatures"]["set_weights"]["inputs"]) == {"kernel", "bias"}


def test_a_model_without_variables_is_refused(models):
    with pytest.raises(tflower.Error, match="has no variables"):
        tflower.convert(models / "serving_v1.pb", weight_signatures=True)


@each_model
@pytest.mark.parametrize("key", ["save", "restore"])
def test_nothing_runs_an_op_that_uses_a_path(models, tmp_path, name, key):
    feed = {"checkpoint_path": np.array(bytes(tmp_path / "chosen"), object)}
    with pytest.raises(tflower.Error, match="uses a file, so tflower never runs it"):
        tflower.load(models / name).run(feed, signature=key)
    file = tmp_path / "model.tflite"
    tflower.convert(models / name, output=file, allow_flex=True, verify=False)
    with pytest.raises(Failure, match="paths of its own choice"):
        LiteRT(Selection.open(file).import_tfl(), file).run([(key, feed)])
    assert list(tmp_path.iterdir()) == [file]
