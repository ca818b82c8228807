"""`tflower.lite`, tflite_convert's flags, and metadata for apps."""

import enum
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tflower
from tests import ROOT
from tests.support.graphs import chain
from tflower import lite

DIGITS = ROOT / "examples/digits"
INT16 = lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
TensorFlowOptimize = enum.Enum("Optimize", {"DEFAULT": "DEFAULT"})


def dataset():
    images = np.load(DIGITS.with_name("digits_inputs.npz"))["image"]
    yield from ([image[None]] for image in images[:4])


def converter(ops=None, types=(), **settings):
    made = lite.TFLiteConverter.from_saved_model(str(DIGITS))
    made.target_spec.supported_ops, made.target_spec.supported_types = ops, types
    vars(made).update(settings)
    return made


@pytest.mark.parametrize(
    ("settings", "mode"),
    [
        ({}, None),
        ({"optimizations": [TensorFlowOptimize.DEFAULT]}, "dynamic"),
        ({"optimizations": [lite.Optimize.DEFAULT], "types": [np.float16]}, "float16"),
        ({"optimizations": {lite.Optimize.DEFAULT}, "representative_dataset": dataset}, "int8"),
        ({"ops": [INT16], "representative_dataset": lite.RepresentativeDataset(dataset)}, "int16"),
    ],
)
def test_settings_choose_the_mode_as_tensorflow_does(settings, mode):
    made = converter(**settings)
    assert made.convert()[4:8] == b"TFL3"
    assert made.report.get("quantization", {}).get("mode") == mode
    assert made.report["verification"]["status"] == "verified"


def test_a_script_for_integers_only():
    made = converter([lite.OpsSet.TFLITE_BUILTINS_INT8], representative_dataset=dataset)
    made.optimizations = [lite.Optimize.DEFAULT]
    made.inference_input_type = SimpleNamespace(name="uint8")
    interpreter = lite.Interpreter(model_content=made.convert())
    assert interpreter.get_input_details()[0]["dtype"] is np.uint8


def test_integers_only_refuses_a_float_op(tmp_path):
    path = chain(tmp_path / "in.pb", "Relu", "Sin", "Tanh")
    made = lite.TFLiteConverter.from_frozen_graph(path, ["x"], ["tanh"], {"x": [1, 3]})
    made.target_spec = lite.TargetSpec([lite.OpsSet.TFLITE_BUILTINS_INT8])
    made.representative_dataset = lambda: [[np.float32([[1, 2, -1]])]]
    with pytest.raises(tflower.Error, match=r"'tfl\.sin' stayed in float"):
        made.convert()


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"experimental_new_quantizer": True}, "experimental_new_quantizer"),
        ({"representative_dataset": dataset}, "representative_dataset without"),
        ({"types": ["float16"]}, "supported_types without"),
    ],
)
def test_a_setting_with_no_effect_says_so(settings, name):
    with pytest.warns(UserWarning, match=name):
        converter(verify=False, **settings).convert()


@pytest.mark.parametrize(
    "settings",
    [
        {"quantized_input_stats": {"image": (0, 1)}},
        {"inference_input_type": np.int8},
        {"ops": ["EXPERIMENTAL_STABLEHLO_OPS"]},
        {"ops": [lite.OpsSet.TFLITE_BUILTINS_INT8]},
    ],
)
def test_a_setting_that_would_change_the_model_is_refused(settings):
    with pytest.raises(tflower.Error, match="bad-usage"):
        converter(**settings).convert()


@pytest.mark.parametrize("command", [["tflite-convert"], ["convert"], []])
def test_the_flags_of_tflite_convert(cli, tmp_path, command):
    chain(tmp_path / "in.pb", "Relu", "Tanh", shape=(None, 3))
    flags = ["--graph_def_file=in.pb", "--input_arrays", "x", "--input_shapes=5,3"]
    outcome = cli(*command, *flags, "--output_arrays=relu", "--custom_opdefs=x", "--output_file=o")
    assert "verified" in outcome.stdout and "--custom_opdefs" in outcome.stderr
    [output] = lite.Interpreter(str(tmp_path / "o")).get_output_details()
    assert (output["name"], list(output["shape"])) == ("relu", [5, 3])


def test_stated_ranges_are_refused(cli):
    outcome = cli(f"--saved_model_dir={DIGITS}", "--mean_values=128", "--output_file=o")
    assert outcome.status == 2 and "--calibration" in outcome.stderr


def test_labels_and_normalization(cli, tmp_path):
    names = [f"dígito {number}" for number in range(10)]
    (tmp_path / "labels.txt").write_bytes(("\ufeff" + "\r\n".join(names) + "\r\n\r\n").encode())
    flags = ["--labels", "labels.txt", "--input-mean", "127.5", "--input-std", "64"]
    assert "verified" in cli("convert", DIGITS, "-o", "digits.tflite", *flags).stdout
    with zipfile.ZipFile(tmp_path / "digits.tflite") as archive:
        assert archive.read("labels.txt").decode().splitlines() == names
    model = schema.ModelT.InitFromPackedBuf((tmp_path / "digits.tflite").read_bytes())
    [entry] = model.metadata
    stored = bytes(model.buffers[entry.buffer].data)
    assert entry.name == b"TFLITE_METADATA" and stored[4:8] == b"M001"
    assert np.float32(127.5).tobytes() in stored and b"labels.txt" in stored


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": np.array(["a", "b"])}, "2 labels"),
        ({"labels": ["a", "b"]}, "2 labels.*\n.*'probabilities' has 10"),
        ({"input_mean": [1, 2, 3]}, "has 3 numbers"),
        ({"input_std": 0}, "not zero"),
        ({"input_std": "1;2"}, "not a number"),
    ],
)
def test_metadata_must_fit_the_model(settings, message):
    with pytest.raises(tflower.Error, match=message):
        tflower.convert(DIGITS, verify=False, **settings)
