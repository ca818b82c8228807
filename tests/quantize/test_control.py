"""`--quantize`: calibration data, choosing layers, and what is reported."""

import subprocess
import sys

import click
import numpy as np
import pytest

import tflower
from tests.support.quantized_graphs import File, convnet, feeds, model, normal, quantize, results
from tflower.cli import quantization

IMAGE, ROW = (1, 8, 8, 4), (1, 64)
GOOD = normal(*IMAGE)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return model(tmp_path_factory.mktemp("net"), IMAGE, main=convnet)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "feeds").mkdir()
    for index, feed in enumerate(feeds(IMAGE, 4)):
        np.savez(folder / f"{index}.npz", **feed)
    return folder


def test_command_verifies_the_float_model_and_reports_the_error(cli, net, folder):
    arguments = ["convert", net, "-o", "m.tflite", "--quantize", "int8", "--calibration", folder]
    done = cli(*arguments, "--layer-errors", "--json")
    assert done.status == 0 and done.json["verification"]["status"] == "verified"
    report = done.json["quantization"]
    assert 0 < report["error"] < 0.05 and report["measured_on"] == "calibration feeds"
    nodes = ["stem/conv", "block/depthwise", "block/conv", "head"]
    assert [row["node"] for row in report["layers"]] == nodes
    assert all(25 < row["snr_db"] < row["rounding_snr_db"] for row in report["layers"])
    text = list(quantization.summary(report))
    assert "4 in int8" in text[0] and "4 runs" in text[1] and text[-1].endswith("head")


def test_error_is_measured_on_the_verification_inputs(net):
    given = feeds(IMAGE, 2, seed=7)
    converted = quantize(net, "dynamic", verify=True, verify_inputs=given)
    expected = results(tflower.convert(net, verify=False), given)["y"]
    differences = np.abs(results(converted, given)["y"] - expected)
    worst = np.max(differences.max((1, 2)) / np.abs(expected).max((1, 2)))
    assert converted.report["quantization"]["error"] == pytest.approx(worst, rel=1e-3)
    assert quantize(net, "dynamic").report["quantization"]["error"] is None


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"y": GOOD}, "there is no input 'y'"),
        ({}, "no value is given for the input 'x'"),
        ({"x": GOOD[0]}, "input 'x' has shape 8x8x4, but must have 1x8x8x4"),
        ({"x": normal(3, 8, 8, 5)}, "input 'x' has shape 3x8x8x5, but must have 1x8x8x4"),
        ({"x": GOOD.astype(np.uint8)}, "input 'x' takes float32, not uint8"),
        ({"x": GOOD.astype("S")}, "input 'x' takes float32"),
        ({"x": GOOD * np.nan}, "input 'x' holds NaN"),
        ({"x": GOOD.astype(float) * 1e300}, "input 'x' holds infinity"),
    ],
)
def test_bad_feed_is_named(cli, net, folder, feed, message):
    np.savez(folder / "2.npz", **feed)
    done = cli("convert", net, "-o", "m.tflite", "--quantize", "int8", "--calibration", folder)
    assert done.status == 1 and f"2.npz: {message}" in done.stderr
    assert not (folder.parent / "m.tflite").exists()


def failing_feeds():
    yield {"x": GOOD}
    raise KeyError("oops")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no calibration data"),
        ("missing", "cannot read missing"),
        (3, "a folder or an iterable"),
        ([{"x": GOOD}, [GOOD, GOOD]], "item 1: it has 2 arrays"),
        ([("other", {"x": GOOD})], "no signature 'other'"),
        (failing_feeds, "the calibration data raised KeyError"),
    ],
)
def test_bad_data(net, data, message):
    with pytest.raises(tflower.Error, match=message):
        quantize(net, calibration=data)


def test_npy_files_calibrate_as_npz_files_do(net, folder, tmp_path):
    (arrays := tmp_path / "arrays").mkdir()
    for file in folder.iterdir():
        with np.load(file) as feed:
            np.save(arrays / f"{file.stem}.npy", feed["x"])
    assert bytes(quantize(net, calibration=arrays)) == bytes(quantize(net, calibration=folder))


def test_batch_is_split_for_a_model_that_takes_one_example(net, folder, tmp_path):
    batch = np.concatenate([feed["x"] for feed in feeds(IMAGE, 4)])
    np.savez(tmp_path / "batch.npz", x=batch)
    np.save(tmp_path / "batch.npy", batch)
    expected = bytes(quantize(net, calibration=folder))
    for data in (tmp_path / "batch.npz", tmp_path / "batch.npy"):
        assert bytes(quantize(net, calibration=data)) == expected
        report = quantize(net, calibration=folder, verify=True, verify_inputs=data).report
        assert report["verification"]["status"] == "verified"
        assert report["quantization"]["measured_on"] == "the given inputs"
        assert report["quantization"]["calls"] == len(batch)


def test_empty_folder(net, tmp_path):
    with pytest.raises(tflower.Error, match=r"holds no \.npz or \.npy files"):
        quantize(net, calibration=tmp_path)


@pytest.mark.parametrize(
    "flags",
    [
        "--quantize int8",
        "--calibration feeds",
        "--max-error 0.1",
        "--quantize dynamic --input-type int8",
        "--quantize float16 --weight-bits 4",
        "--quantize dynamic --weight-bits 3",
        "--quantize dynamic --max-error nan",
        "--quantize dynamic --max-error 0.1 --no-verify",
    ],
)
def test_wrong_usage(cli, net, flags):
    assert cli("convert", net, "-o", "m.tflite", *flags.split()).status == 2


def test_generator_is_read_once_and_may_reuse_its_buffer(net, folder):
    def stream():
        buffer = np.empty(IMAGE, np.float32)
        for feed in feeds(IMAGE, 4):
            buffer[:] = feed["x"]
            yield [buffer]

    heard = []
    converted = quantize(net, calibration=stream(), progress=lambda *step: heard.append(step))
    assert bytes(converted) == bytes(quantize(net, calibration=folder))
    assert ("measuring ranges", 4, 4) in heard


def test_progress_bar_needs_a_terminal(monkeypatch):
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=is_terminal: answer)
        with (
            click.Context(click.Command("convert")),
            quantization.with_progress_bar({"calibration": "feeds"}) as settings,
        ):
            assert ("progress" in settings) == is_terminal


@pytest.mark.parametrize(
    ("choice", "convolutions", "dense"),
    [
        ({"exclude": ["block"]}, ["INT8", "FLOAT32"], "INT8"),
        ({"include": ["*/conv"], "exclude": ["stem/*"]}, ["FLOAT32", "INT8"], "FLOAT32"),
        ({"exclude": ["CONV_2D"]}, ["FLOAT32", "FLOAT32"], "INT8"),
    ],
)
def test_patterns(net, choice, convolutions, dense):
    file = File(quantize(net, calibration=feeds(IMAGE, 2), **choice))
    found = file.types("CONV_2D") + file.types("FULLY_CONNECTED")
    assert [types.split()[1] for types in found] == [*convolutions, dense]


def test_pattern_that_matches_nothing(net):
    with pytest.raises(tflower.Error, match="'haed' matches no node"):
        quantize(net, "dynamic", exclude=["haed"])


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    """One tensor has a large offset, which the next layer takes away."""

    def build(tf, x):
        y = tf.Tanh(tf.dense("first", x, normal(64, 16) / 8))
        y = tf.Relu(tf.dense("lift", y, normal(16, 16) / 4, np.full(16, 300, np.float32)))
        y = tf.dense("drop", y, np.eye(16, dtype=np.float32), np.full(16, -300, np.float32))
        return {"y": tf.dense("last", tf.Tanh(y), normal(16, 16) / 4)}

    return model(tmp_path_factory.mktemp("fragile"), ROW, main=build)


def test_noise_that_max_error_allows_is_warned_of_with_its_source(fragile):
    [warning] = quantize(fragile, calibration=feeds(ROW), max_error=100).diagnostics
    assert warning.code == "quantization-noise" and "'lift'" in warning.message


def test_only_the_layers_that_make_noise_keep_their_precision(fragile):
    converted = quantize(fragile, calibration=feeds(ROW))
    assert {row["node"] for row in converted.report["quantization"]["kept"]} == {"lift", "drop"}
    [warning] = converted.diagnostics
    assert warning.code == "kept-precise" and "'drop'" in warning.message


def test_max_error_keeps_only_the_layers_at_fault(fragile):
    converted = quantize(fragile, calibration=feeds(ROW), max_error=0.1)
    report = converted.report["quantization"]
    kept = {(row["op"], row["node"], row["precision"]) for row in report["kept"]}
    assert kept == {("FULLY_CONNECTED", node, "int16") for node in ("lift", "drop")}
    assert report["error"] <= 0.1 and not converted.diagnostics


def test_max_error_that_cannot_be_met(cli, net, folder):
    flags = "--quantize int8 --output-type int8 --max-error 1e-6 --no-verify".split()
    done = cli("convert", net, "-o", "m.tflite", "--calibration", folder, *flags)
    assert done.status == 3 and "max-error-missed" in done.stderr
    assert not (folder.parent / "m.tflite").exists()


def test_tflite_file_with_float16_weights_is_quantized_again(net, tmp_path):
    quantize(net, "float16").save(path := tmp_path / "half.tflite")
    converted = quantize(path, calibration=feeds(IMAGE))
    assert File(converted).types("CONV_2D") == ["INT8 INT8 INT32"] * 2
    assert converted.report["quantization"]["snr_db"] > 30


def test_float_conversion_imports_none_of_this(net):
    script = (
        "import sys, tflower; tflower.convert(sys.argv[1], verify=False);"
        "print([m for m in sys.modules if 'post_training' in m or 'api.quantization' in m])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, net], text=True) == "[]\n"
