"""Calibrating, verifying, comparing and running on images and tables."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tflower
from tests.support.graphs import GraphBuilder, chain

EXAMPLES = Path(__file__).parents[2] / "examples"
DIGITS, IMAGES = EXAMPLES / "digits", EXAMPLES / "digit_images"
ARRAYS = np.load(EXAMPLES / "digits_inputs.npz")["image"]
ON_IMAGES = {"quantize": "int8", "calibration": IMAGES, "max_samples": 8}
CONVOLUTION = {"strides": {"list": {"i": [1, 1, 1, 1]}}, "padding": {"s": b"VALID"}}


def network(path, steps=(), trained_on=None, form="fused"):
    """Arithmetic on the image, a convolution, a batch norm with statistics of `trained_on`."""
    graph, weights = GraphBuilder(), np.float32([0.5, -1, 2, 1])
    x = graph.input("x", [None, 20, 20, 1])
    for number, (op, operand) in enumerate(steps):
        x = graph.node(f"step{number}", op, x, graph.const(f"operand{number}", operand))
    x = graph.node("conv", "Conv2D", x, graph.const("w", weights[None, None, None]), **CONVOLUTION)
    if trained_on is not None:
        mean = graph.const("mean", weights * trained_on.mean())
        variance = graph.const("variance", weights**2 * trained_on.var())
        scale, offset = graph.const("scale", [1, 2, 1, 2]), graph.const("offset", [0, 1, 0, 1])
        if form == "fused":
            stored = (scale, offset, mean, variance)
            x = graph.node("norm", "FusedBatchNorm", x, *stored, is_training={"b": False})
        else:
            k = graph.node("k", "Mul", graph.node("root", "Rsqrt", variance), scale)
            x = graph.node("centred", "Sub", x, mean) if form == "centred" else x
            if form == "expanded":
                offset = graph.node("shift", "Sub", offset, graph.node("mk", "Mul", mean, k))
            x = graph.node("norm", "AddV2", graph.node("xk", "Mul", x, k), offset)
    graph.node("y", "Relu6", x)
    return graph.save(path / "m.pb")


def scaling_of(result):
    [read] = result.report["samples"]
    return (*read["mean"], *read["std"], read["scaling"])


def warnings_of(result):
    return [x.message for x in result.diagnostics if x.code == "unexpected-range"]


def test_images_calibrate_as_their_arrays_do():
    paths = sorted(IMAGES.glob("*/*.png"))
    arrays = [ARRAYS[[int(path.stem)]] for path in paths]
    expected, *results = (
        tflower.convert(DIGITS, quantize="int8", calibration=x) for x in (arrays, IMAGES, paths)
    )
    for result in results:
        assert bytes(result) == bytes(expected)
        assert scaling_of(result) == (0, 1, "assumed") and not warnings_of(result)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("RealDiv", 127.5), ("Sub", 1)], (0, 1)),
        ([("Sub", 116)], (0, 1)),
        ([("Mul", 2), ("Sub", 1)], (0, 255)),
        ([("Sub", 0.45), ("RealDiv", 0.225)], (0, 255)),
        ([("AddV2", 1), ("Mul", 0.5)], (127.5, 127.5)),
    ],
)
def test_the_first_ops_decide_the_scaling(tmp_path, steps, expected):
    assert scaling_of(tflower.convert(network(tmp_path, steps), **ON_IMAGES))[:2] == expected


@pytest.mark.parametrize("form", ["fused", "expanded", "centred"])
@pytest.mark.parametrize(("mean", "std"), [(0, 1), (0, 255), (127.5, 127.5)])
def test_the_first_batch_norm_decides_the_scaling(tmp_path, form, mean, std):
    model = network(tmp_path, trained_on=(ARRAYS - mean) / std, form=form)
    assert scaling_of(tflower.convert(model, **ON_IMAGES)) == (mean, std, "assumed")


def test_without_evidence_only_verification_guesses(tmp_path):
    model = network(tmp_path)
    with pytest.raises(tflower.Error, match="does not show how the pixels of 'x' are scaled"):
        tflower.convert(model, **ON_IMAGES)
    result = tflower.convert(model, "graphdef", verify_inputs=IMAGES, max_samples=3)
    assert scaling_of(result) == (0, 255, "assumed")
    assert result.report["verification"]["calls"] == 3
    result = tflower.convert(model, **ON_IMAGES, input_std=255)
    assert scaling_of(result) == (0, 255, "stated") and not warnings_of(result)


@pytest.mark.parametrize(
    ("model", "std", "cause"),
    [
        ({"steps": [("RealDiv", 255)]}, 255, "(x - 0) / 255"),
        ({"steps": [("Mul", 2), ("Sub", 1)]}, 1, "(x - 0.5) / 0.5"),
        ({"trained_on": ARRAYS / 255}, 1, "first batch norm"),
        ({"trained_on": ARRAYS}, 255, "first batch norm"),
        ({}, 1, "ReLU6 clips"),
    ],
)
def test_an_unexpected_range_is_pointed_out(tmp_path, model, std, cause):
    path, loose = network(tmp_path, **model), {"quantize": "int8", "max_error": 100}
    for given in ({"calibration": IMAGES, "input_std": std}, {"calibration": [ARRAYS / std]}):
        [message] = warnings_of(tflower.convert(path, **loose, **given))
        assert cause in message


def test_a_quantized_input_takes_the_pixels_as_its_stored_values(cli, tmp_path):
    ends = {"input_type": "int8", "output": tmp_path / "q.tflite"}
    tflower.convert(DIGITS, quantize="int8", calibration=IMAGES, **ends)
    ran = cli("run", "q.tflite", "--feed", IMAGES / "3", "--json").json
    assert [call["digit"]["first"] for call in ran["outputs"]] == [["3"], ["3"]]
    assert cli("convert", "q.tflite", "-o", "r.tflite", "--verify-inputs", IMAGES).status == 0
    for models in (("q.tflite", DIGITS), (DIGITS, "q.tflite")):
        compared = cli("compare", *models, "--feed", IMAGES / "3", "--json").json
        assert (compared["status"], compared["samples"][0]["samples"]) == ("matches", 2)


def test_the_command_says_what_it_did(cli, tmp_path):
    Image.new("RGB", (64, 48), "white").save(tmp_path / "photo.jpg")
    (tmp_path / "labels.txt").write_text("white")
    flags = ["--resize", "crop", "--input-mean", 55, "--input-std", 2]
    outcome = cli("convert", DIGITS, "-o", "m.pb", "--verify-inputs", ".", *flags)
    assert (
        "verification read 1 image from ., as grey, resized and cropped to 20x20, with values from"
        " 100 to 100, by --input-mean 55 --input-std 2; skipped 'labels.txt'"
    ) in " ".join(outcome.stderr.split())


def test_a_table_feeds_every_command(cli, tmp_path):
    model = chain(tmp_path / "m.pb", "Neg", shape=(None, 2))
    (tmp_path / "t.csv").write_text("a,b,price\n1,2,9\n3,4,9\n")
    flags = ["--ignore-column", "price", "--json"]
    ran = cli("run", model, "--feed", "t.csv", *flags).json
    assert ran["feeds"] == ["t.csv, line 2", "t.csv, line 3"]
    assert ran["outputs"][1]["neg"]["first"] == ["-3.0", "-4.0"]
    quantizing = ["--quantize", "int8", "--calibration", "t.csv"]
    [read] = cli("convert", model, "-o", "m.tflite", *quantizing, *flags).json["samples"]
    assert (read["range"], read["ignored_columns"]) == ([1, 4], ["price"])
    assert cli("inspect", model, "--html", "m.html", *quantizing, *flags).status == 0
    assert cli("run", model, "--feed", "t.csv", "--save", "out.npz", *flags).status == 2
    assert not (tmp_path / "out.npz").exists()


def test_a_setting_with_no_effect_is_refused(cli, tmp_path):
    outcome = cli("convert", chain(tmp_path / "g.pb", "Neg"), "-o", "m.tflite", "--resize", "pad")
    assert outcome.status == 2 and "--resize applies to images" in outcome.stderr
    assert not (tmp_path / "m.tflite").exists()


def test_a_folder_of_other_files_is_described(tmp_path):
    (tmp_path / "photo.heic").touch()
    for given in ({"verify_inputs": tmp_path}, {"quantize": "int8", "calibration": tmp_path}):
        with pytest.raises(tflower.Error, match=r"holds no .* only 'photo\.heic'"):
            tflower.convert(DIGITS, **given)
