"""Models that start from bytes or text, as scripts/record_serving.py exported them."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tests.support.sampling import sample
from tflower.building import Graph, ops
from tflower.conversion import halves
from tflower.formats.files import read_arrays

STACKED = "map/TensorArrayV2Stack/TensorListStack"
PHOTO = Path(__file__).parents[2] / "examples/photo.jpg"
CUTS = {
    "photo": ["resize/ResizeBilinear=1x16x16x3"],
    "photos": [f"{STACKED}=?x16x16x3"],
    "photo_records": [f"{STACKED}=?x16x16x3"],
    "labelled": [f"{STACKED}=?x?x?x3"],
    "v1": ["map/TensorArrayStack/TensorArrayGatherV3=?x16x16x3"],
    "v1.pb": ["map/TensorArrayStack/TensorArrayGatherV3=?x16x16x3"],
    "sound": ["DecodeWav=?x1"],
    "records": [f"ParseExample/ParseExampleV2{end}" for end in ("=?x1", ":1=?", ":2=?x2")],
    "sparse_records": None,
    "buckets": ["None_Lookup/SelectV2=?x?"],
    "sentences": ["model/tokens/RaggedToTensor/RaggedTensorToTensor=?x6"],
}


def recorded(models, name):
    stem = f"serving_{name.removesuffix('.pb')}"
    return (read_arrays(models / f"{stem}.{side}.npz") for side in ("in", "out"))


def assert_matches(found, expected):
    assert found
    for name, array in found.items():
        if array.dtype.hasobject:
            assert array.tolist() == expected[name].tolist()
        else:
            np.testing.assert_allclose(array, expected[name], rtol=1e-4, atol=1e-5)


def offered(outcome):
    """The flags that cut the model, and those that write both halves."""
    assert outcome.status == 1
    return [shlex.split(line) for line in re.findall(r"pass: (.*)", outcome.stderr)[:2]]


def verified(outcome):
    assert outcome.status == 0, outcome.stderr
    assert outcome.json["verification"]["status"] == "verified"
    return outcome.json


@pytest.mark.parametrize("name", [*CUTS, "one_loop"])
def test_runs_as_in_tensorflow(models, name):
    feed, expected = recorded(models, name)
    assert_matches(tflower.load(models / f"serving_{name}").run(feed), expected)


@pytest.mark.parametrize("name", CUTS)
def test_the_printed_flags_work_and_the_halves_give_tensorflows_results(models, cli, name):
    command = ["convert", models / f"serving_{name}", "-o", "model.tflite"]
    cutting, parting = offered(cli(*command))
    inputs = [word for flag, word in zip(cutting[::2], cutting[1::2], strict=True) if "in" in flag]
    assert inputs == (CUTS[name] or inputs)
    assert cli(*command, *parting, "--no-verify").status == 0
    feed, expected = recorded(models, name)
    middle = tflower.load("DIR").run(feed)
    assert_matches(tflower.load("model.tflite").run(middle), expected)
    assert cli(*command, *cutting, "--no-verify").status == 0
    assert_matches(tflower.load("model.tflite").run(middle), expected)


@pytest.mark.parametrize("name", sample(list(CUTS), lambda name: {name[0] in "plv"}))
def test_both_ways_are_verified_on_generated_inputs(models, cli, name):
    command = ["convert", models / f"serving_{name}", "-o", "model.tflite"]
    alone, together = (verified(cli(*command, *x, "--json")) for x in offered(cli(*command)))
    assert alone["verification"]["runtime"] == "LiteRT"
    assert together["verification"]["runtime"] == "LiteRT after the preprocessing"


@pytest.mark.parametrize("name", sample(list(CUTS), lambda name: {name.endswith("records")}))
def test_generated_strings_are_ones_that_the_model_decodes(models, name):
    report = tflower.convert(models / f"serving_{name}", "saved-model").report["verification"]
    assert report["status"] == "verified"
    unchanging = report["coverage"]["signatures"]["serving_default"]["unchanging_outputs"]
    assert set(unchanging) <= {"best"}


def test_a_loop_that_holds_the_whole_model_is_cut_for_a_batch_of_one(models, cli):
    command = ["convert", models / "serving_one_loop", "-o", "model.tflite"]
    assert "fix the batch at one with --input x=1," in cli(*command).stderr
    command += ["--input", "x=1"]
    cutting, parting = offered(cli(*command))
    assert cutting == ["--input", "map/while/resize/ResizeBilinear=1x16x16x3"]
    assert "WHILE" not in verified(cli(*command, *parting, "--json"))["ops"]
    assert cli(*command, *cutting, "--no-verify").status == 0
    feed, expected = recorded(models, "one_loop")
    found = tflower.load("model.tflite").run(tflower.load("DIR").run({"x": feed["x"][:1]}))
    assert_matches(found, {"scores": expected["scores"][:1]})


def test_inspect_offers_the_cut_too(models, cli):
    assert "--input resize/ResizeBilinear=" in cli("inspect", models / "serving_photo").stdout


def test_stablehlo_is_also_rid_of_the_outputs_that_are_strings(models, cli):
    command = ["convert", models / "serving_labelled", "-o", "model.stablehlo.mlir"]
    cutting, parting = offered(cli(*command))
    assert cutting[2:] == parting[2:] == ["--output", "scores"]
    assert cli(*command, *cutting, "--no-verify", "--json").json["arguments"] == [STACKED]


def test_a_parsed_tensor_is_told_by_its_feature(models, cli):
    outcome = cli("convert", models / "serving_records", "-o", "model.tflite")
    assert "'ParseExample/ParseExampleV2:2' (float32 ?x2, the feature 'size')" in outcome.stderr


def test_a_fault_in_the_preprocessing_is_found_and_nothing_is_written(models, cli, monkeypatch):
    def save(module, *others):
        [resize] = (op for op in module.walk() if op.name == "tf.ResizeBilinear")
        resize.attrs["half_pixel_centers"] = False
        return original(module, *others)

    original = halves.save
    monkeypatch.setattr(halves, "save", save)
    outcome = cli("convert", models / "serving_photo", "-o", "m.tflite", "--preprocessing", "first")
    assert outcome.status == 3 and not list(Path().iterdir())


def test_a_fault_after_the_preprocessing_is_traced_to_its_node(models, tmp_path):
    def spoil(module):
        [conv] = (op for op in module.walk() if op.name == "tf.Conv2D")
        conv.attrs["dilations"] = (1, 2, 2, 1)

    with pytest.raises(tflower.VerificationError) as caught:
        tflower.convert(models / "serving_photo", preprocessing=tmp_path / "x", passes=[spoil])
    assert "first diverges here" in str(caught.value)


def test_samples_are_those_of_the_whole_model(models, cli):
    flags = ["--quantize", "int8", "--calibration", PHOTO, "--verify-inputs", PHOTO, "--json"]
    model = models / "serving_photos"
    report = verified(cli("convert", model, "-o", "m.tflite", "--preprocessing", "first", *flags))
    assert "QUANTIZE" in report["ops"] and list(report["preprocessing"]["tensors"]) == [STACKED]


@pytest.mark.parametrize(
    ("name", "flags", "status", "words"),
    [
        ("one_loop", [], 1, "both reads the strings and runs the model's layers"),
        ("one_loop", ["--preprocessing", "first"], 1, "a map_fn of its own"),
        ("one_loop", ["--input", "x=2", "--preprocessing", "first"], 1, "a map_fn of its own"),
        ("trainable", ["--preprocessing", "first"], 1, "does no work on bytes or text"),
        ("photos", ["--preprocessing", "."], 2, "cannot be in"),
        ("photos", ["--input", "map/TensorListStack"], 1, f"did you mean '{STACKED}'"),
        ("photos", ["--input", "jpg"], 1, "the inputs are: 'jpeg'"),
        ("photos", ["--input", f"{STACKED}=1x9x9x3"], 1, "has shape ?x16x16x3"),
        ("photos", ["--input", STACKED, "--input", f"{STACKED}:0"], 1, "the same tensor"),
    ],
)
def test_refusals(models, cli, name, flags, status, words):
    outcome = cli("convert", models / f"serving_{name}", "-o", "model.tflite", *flags)
    assert outcome.status == status and words in outcome.stderr
    assert not list(Path().iterdir())


def test_any_tensor_in_a_function_can_be_an_input_an_output_or_a_constant(models):
    path, (feed, expected) = models / "serving_photos", recorded(models, "photos")
    [hidden] = tflower.load(path, outputs=["Relu"]).run(feed).values()
    rest = tflower.load(path, inputs={"Relu": "2x16x16x4"})
    assert_matches(rest.run({"Relu": hidden}), expected)
    assert_matches(tflower.load(path, constants={"Relu": hidden}).run({}), expected)


def test_a_shape_that_folds_does_not_keep_the_strings_as_an_input(tmp_path):
    with Graph() as graph:
        image = ops.decode_jpeg(graph.input("x", [], "string"), channels=3)
        image = ops.expand_dims(ops.cast(image, "float32"), 0)
        small = ops.resize_bilinear(image, [4, 4], name="small")
        channels = ops.slice(ops.shape(image), [3], [1])
        rows = ops.reshape(small, ops.concat_v2([[-1], channels], 0))
        y = ops.mat_mul(rows, floats(3, 2))
    result = tflower.convert(graph.model({"y": y}), preprocessing=tmp_path / "first")
    assert list(result.report["signatures"]["serving_default"]["inputs"]) == ["small"]
    assert result.report["verification"]["status"] == "verified"
