"""`--quantize` writes no file whose output is noise."""

import math

import numpy as np
import pytest

import tflower
from tests.support.quantized_graphs import (
    File,
    convnet,
    decibels,
    feeds,
    fidelity,
    model,
    normal,
    quantize,
    results,
)
from tflower import lite
from tflower.ir import types
from tflower.ir.locations import node_location
from tflower.quantize.distance import OutputDistance
from tflower.quantize.quantizer import Quantizer

TOKENS, WIDTH = 16, 32
TEXT, ROW = (1, TOKENS, WIDTH), (1, 64)


def layer_norm(tf, name, x):
    centred = tf.Sub(x, tf.named(name).Mean(x, [-1], keep_dims=True))
    variance = tf.Mean(tf.Square(centred), [-1], keep_dims=True)
    return tf.Mul(centred, tf.Rsqrt(tf.AddV2(variance, np.float32(1e-6))))


def encoded(tf, x, blocks):
    """Two channels of the residual stream are huge. A token whose first one is low is masked."""
    x = tf.Reshape(x, [TOKENS, WIDTH])
    padding = tf.Less(tf.Transpose(tf.Slice(x, [0, 0], [TOKENS, 1]), [1, 0]), np.float32(-0.7))
    mask = tf.Mul(tf.Cast(padding, DstT=types.f32), np.float32(-1e4))
    outliers = np.float32([400, -400, *[0] * (WIDTH - 2)])
    gains = np.where(outliers, 0, 100).astype(np.float32)

    def dense(name, x, seed):
        return tf.dense(name, x, normal(WIDTH, WIDTH, seed=seed) / 8 * (outliers == 0))

    x = tf.named("embed").AddV2(x, outliers)
    for block in range(blocks):
        name, seed = f"block{block}", 10 * block
        y = tf.Mul(layer_norm(tf, f"{name}/norm", x), gains / math.sqrt(blocks))
        q, k, v = (dense(f"{name}/{part}", tf.Tanh(y), seed + i) for i, part in enumerate("qkv"))
        scores = tf.named(f"{name}/attention").MatMul(q, k, transpose_b=True)
        mixed = tf.MatMul(tf.Softmax(tf.AddV2(scores, mask)), v)
        update = dense(f"{name}/out", tf.Relu(mixed), seed + 3)
        x = tf.named(f"{name}/residual").AddV2(x, update)
    return dense("head", tf.Tanh(tf.Mul(layer_norm(tf, "norm", x), gains / 2)), 7)


def transformer_in(folder, blocks=2):
    return model(folder, TEXT, main=lambda tf, x: {"y": encoded(tf, x, blocks)})


@pytest.fixture(scope="module")
def transformer(tmp_path_factory):
    return transformer_in(tmp_path_factory.mktemp("transformer"))


@pytest.fixture
def convert(cli, transformer, tmp_path):
    """Runs the command, and gives its outcome and the file's bytes, if there is a file."""
    (folder := tmp_path / "feeds").mkdir()
    for index, feed in enumerate(feeds(TEXT)):
        np.savez(folder / f"{index}.npz", **feed)

    def run(*flags):
        arguments = ["--quantize", "int8", "--all-ops", "--calibration", folder, *flags]
        done = cli("convert", transformer, "-o", file := tmp_path / "m.tflite", *arguments)
        return done, file.read_bytes() if file.exists() else None

    return run


def held_out(source, converted, shape, signature=None, delegate=True):
    return fidelity(source, converted, feeds(shape, 32, seed=900), signature, delegate)["y"]


def codes(converted):
    return [item.code for item in converted.diagnostics if item.severity == "warning"]


@pytest.mark.parametrize("flags", [[], ["--no-verify"], ["--weight-bits", "4"]])
def test_transformer_is_saved_and_its_dense_layers_stay_integers(convert, transformer, flags):
    done, file = convert("--json", *flags)
    assert done.status == 0
    assert all(held_out(transformer, file, TEXT, delegate=d) > 12 for d in (True, False))
    assert {types.split()[0] for types in File(file).types("FULLY_CONNECTED")} == {"INT8"}
    kept = done.json["quantization"]["kept"]
    assert {"node": "block0/residual", "op": "ADD", "precision": "float32"} in kept


def test_message_names_what_is_kept(convert):
    done, _ = convert()
    assert "kept-precise" in done.stderr and "float32 for '" in done.stderr
    assert "kept in float32: " in done.stdout


def test_max_error_decides(convert, transformer):
    done, file = convert("--max-error", "100", "--json")
    assert done.status == 0 and not done.json["quantization"]["kept"]
    assert held_out(transformer, file, TEXT) < 5
    done, file = convert("--max-error", "0.02", "--json")
    assert done.status == 0 and held_out(transformer, file, TEXT) > 30


def test_one_feed_that_suits_does_not_excuse_the_others(tmp_path):
    """The given input is so loud that the offset costs it little."""
    source = model(tmp_path, ROW, main=lambda tf, x: {"y": offset_and_back(tf, x)})
    loud = {"x": normal(*ROW) * 100}
    converted = quantize(source, calibration=[loud, *feeds(ROW)], verify=True, verify_inputs=loud)
    assert held_out(source, converted, ROW) > 12


def test_trials_hardly_grow_with_the_layers(tmp_path, monkeypatch):
    builds, build = [], Quantizer.build
    monkeypatch.setattr(Quantizer, "build", lambda *args: builds.append(1) or build(*args))
    source = transformer_in(tmp_path, blocks=12)
    converted = quantize(source, calibration=feeds(TEXT, 8), all_ops=True)
    report = converted.report["quantization"]
    assert sum(report["precisions"].values()) + len(report["kept"]) > 200 and len(builds) < 40
    assert held_out(source, converted, TEXT) > 12


def offset_and_back(tf, x):
    y = tf.Relu(tf.dense("lift", x, normal(64, 32) / 8, np.full(32, 1000, np.float32)))
    return tf.dense("drop", y, np.eye(32, dtype=np.float32), np.full(32, -1000, np.float32))


@pytest.fixture(scope="module")
def offset(tmp_path_factory):
    return model(
        tmp_path_factory.mktemp("offset"), ROW, main=lambda tf, x: {"y": offset_and_back(tf, x)}
    )


def test_integer_only_profile_refuses(cli, offset, tmp_path):
    np.savez(tmp_path / "feed.npz", x=normal(*ROW))
    (file := tmp_path / "m.tflite").write_bytes(b"old")
    flags = ["-o", file, "--profile", "integer-only", "--calibration", "feed.npz"]
    done = cli("convert", offset, *flags)
    assert done.status == 3 and file.read_bytes() == b"old"
    assert "quantization-noise" in done.stderr and "lost at FULLY_CONNECTED '" in done.stderr
    assert cli("convert", offset, *flags, "--max-error", "100").status == 0


def test_profile_limits_the_precisions(offset):
    converted = quantize(offset, calibration=feeds(ROW), profile="micro")
    assert File(converted).types("FULLY_CONNECTED") == ["FLOAT32 FLOAT32 FLOAT32"] * 2


def test_probabilities_too_small_for_8_bits(tmp_path):
    def uniform(tf, x):
        return {"y": tf.Softmax(tf.dense("head", x, normal(64, 2000) / 80))}

    source = model(tmp_path, ROW, main=uniform)
    with pytest.raises(tflower.VerificationError, match="noise"):
        quantize(source, calibration=feeds(ROW), profile="integer-only")
    assert held_out(source, quantize(source, calibration=feeds(ROW)), ROW) > 12


def test_lite_keeps_layers_only_if_it_may(offset):
    converter = lite.TFLiteConverter(lambda folder: tflower.load(offset))
    converter.optimizations = {lite.Optimize.DEFAULT}
    converter.representative_dataset = lambda: feeds(ROW)
    with pytest.warns(UserWarning, match="keep more precision"):
        assert held_out(offset, converter.convert(), ROW) > 12
    converter.target_spec.supported_ops = {lite.OpsSet.TFLITE_BUILTINS_INT8}
    with pytest.raises(tflower.VerificationError, match="'drop'"):
        converter.convert()
    converter.max_error = 100
    with pytest.warns(UserWarning, match="noise"):
        assert held_out(offset, converter.convert(), ROW) < 10


def cancelling(tf, x, size):
    """The result is the small difference of two layers' large ones."""
    shared, own = normal(64, 32, seed=1) * size, normal(64, 32, seed=2) / 8
    x = tf.Tanh(tf.dense("first", x, normal(64, 64) / 8))
    return tf.Sub(tf.Relu(tf.dense("plus", x, shared + own)), tf.Relu(tf.dense("minus", x, shared)))


@pytest.mark.parametrize(
    ("mode", "bits", "size", "kept"),
    [
        ("dynamic", 4, 1, "8-bit weights"),
        ("dynamic", 8, 20, "float16"),
        ("int16", 8, 300, "float32"),
        ("float16", 8, 300, "float32"),
    ],
)
def test_every_mode(tmp_path, mode, bits, size, kept):
    source = model(tmp_path, ROW, main=lambda tf, x: {"y": cancelling(tf, x, size)})
    data = {"calibration": feeds(ROW)} if mode == "int16" else {}
    converted = quantize(source, mode, weight_bits=bits, verify=True, tolerance=0.01, **data)
    report = converted.report["quantization"]
    assert {("plus", kept), ("minus", kept)} <= {
        (row["node"], row["precision"]) for row in report["kept"]
    }
    assert report["calls"] >= 8 and held_out(source, converted, ROW) > 12


def test_given_inputs_are_measured_on_without_verifying(tmp_path):
    source = model(tmp_path, ROW, main=lambda tf, x: {"y": cancelling(tf, x, 20)})
    converted = quantize(source, "dynamic", verify=False, verify_inputs=feeds(ROW))
    assert converted.report["quantization"]["measured_on"] == "the given inputs"
    assert held_out(source, converted, ROW) > 12


def test_model_that_cannot_be_run(tmp_path):
    def build(tf, x):
        y = tf.Reshape(tf.dense("head", x, normal(64, 64)), [8, 8])
        tf.location = node_location("AsString", "text", "")
        return {"y": tf.StringToNumber(tf.AsString(y))}

    source = model(tmp_path, ROW, main=build)
    assert "not-measured" in codes(quantize(source, "dynamic", verify=True, allow_flex=True))
    with pytest.raises(tflower.VerificationError, match="nothing shows"):
        quantize(source, "dynamic", weight_bits=4, verify=True, allow_flex=True)


def test_signature_without_calibration_feeds_is_measured(tmp_path):
    source = model(
        tmp_path,
        ROW,
        fine=lambda tf, x: {"y": tf.dense("fine", x, normal(64, 32))},
        frail=lambda tf, x: {"y": cancelling(tf, x, 20)},
    )
    data = [("fine", feed) for feed in feeds(ROW)]
    converted = quantize(source, calibration=data, verify=True)
    assert codes(converted) == ["kept-precise", "not-calibrated"]
    assert held_out(source, converted, ROW, "frail") > 12
    assert "not-measured" in codes(quantize(source, calibration=data))


def test_argmax_beside_a_good_output(tmp_path):
    def build(tf, x):
        best = tf.ArgMax(offset_and_back(tf, x), np.int32(1), output_type=types.i64)
        return {"fine": tf.dense("fine", x, normal(64, 32)), "y": best}

    source, calls = model(tmp_path, ROW, main=build), feeds(ROW, 64, seed=900)
    converted = quantize(source, calibration=feeds(ROW, 32))
    found, expected = (results(x, calls)["y"] for x in (converted, tflower.convert(source)))
    assert np.mean(found == expected) > 0.8


def test_logits_are_judged_without_their_offset(tmp_path):
    def build(tf, x):
        y = tf.dense("head", x, normal(64, 64) / 16)
        y = tf.named("offset").AddV2(
            tf.named("back").Sub(tf.Relu(tf.AddV2(y, 400.0)), 400.0), -10.0
        )
        return {"y": y}

    source, calls = model(tmp_path, ROW, main=build), feeds(ROW, seed=900)
    converted = quantize(source, calibration=feeds(ROW))
    found, expected = (results(x, calls)["y"] + 10 for x in (converted, tflower.convert(source)))
    assert decibels(found, expected) > 12


def test_model_that_quantizes_well_is_built_once(tmp_path, monkeypatch):
    builds, build = [], Quantizer.build
    monkeypatch.setattr(Quantizer, "build", lambda *args: builds.append(1) or build(*args))
    source = model(tmp_path, (1, 8, 8, 4), main=convnet)
    assert not quantize(source, calibration=feeds((1, 8, 8, 4))).diagnostics and len(builds) == 1


def test_random_output_is_not_taken_for_noise(tmp_path):
    def build(tf, x):
        y = tf.dense("head", x, normal(64, 32))
        return {"y": y, "z": tf.Mul(y, tf.RandomUniform(np.int32([1, 32]), dtype=types.f32))}

    converted = quantize(model(tmp_path, ROW, main=build), calibration=feeds(ROW))
    assert codes(converted) == ["not-measured"] and not converted.report["quantization"]["kept"]


@pytest.mark.parametrize("is_frail", [False, True])
def test_detector_is_judged_by_what_it_picks_from(tmp_path, is_frail):
    def build(tf, x):
        corners = np.abs(normal(32, 2)) * 100
        scores = offset_and_back(tf, x) if is_frail else tf.dense("head", x, normal(64, 32) / 8)
        scores = tf.Reshape(tf.Sigmoid(tf.Mul(scores, 8.0)), [32])
        boxes, limits = np.hstack([corners, corners + 1]), map(np.float32, (0.5, -1))
        chosen = tf.named("nms").NonMaxSuppressionV3(boxes, scores, np.int32(32), *limits)
        return {"y": chosen}

    converted = quantize(model(tmp_path, ROW, main=build), calibration=feeds(ROW))
    assert bool(converted.report["quantization"]["kept"]) == is_frail
    assert converted.report["quantization"]["judged_before_suppression"] == ["y"]


SIGNAL, MASK = normal(4, 32), np.arange(32) < 8


def masked(values, by):
    return np.where(MASK, np.float32(by), values)


@pytest.mark.parametrize(
    ("pairs", "is_noise"),
    [
        ([(SIGNAL * 1.01, SIGNAL)], False),
        ([(masked(SIGNAL, np.nan), SIGNAL)], True),
        ([(SIGNAL, masked(SIGNAL, np.nan))], True),
        ([(SIGNAL, masked(SIGNAL, -np.inf))], True),
        ([(masked(SIGNAL, -np.inf), masked(SIGNAL, -np.inf))], False),
        ([(masked(SIGNAL * 0, -1e9), masked(SIGNAL, -1e9))], True),
        ([(masked(SIGNAL, -1e4), masked(SIGNAL, -1e9))], False),
        ([(SIGNAL * 0 - 20, SIGNAL - 20)], True),
        ([(SIGNAL * 0 + 0.996, SIGNAL * 1e-4 + 1)], False),
        ([(SIGNAL * 30, SIGNAL * 30), *[(SIGNAL * 0, SIGNAL)] * 3], True),
        ([(SIGNAL[:1], SIGNAL)], True),
        ([(np.zeros((4, 32), bool), SIGNAL > 0.5)], True),
        ([(SIGNAL > 0.55, SIGNAL > 0.5)], False),
        ([(SIGNAL[:0], SIGNAL[:0])], False),
    ],
)
def test_what_counts_as_noise(pairs, is_noise):
    distance = OutputDistance()
    for found, expected in pairs:
        distance.add(found, expected)
    assert (distance.ruin > 1) == is_noise
