"""`--quantize`: each mode's file, its numbers, and the graphs that need care."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests import ROOT
from tests.api.test_state import recorded_calls
from tests.backends.tflite.test_fused_lstm import FUSED, first_row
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
    type_of,
)
from tests.support.running import assert_matches
from tflower.ir.types import i32
from tflower.quantize import calibration, equalize, ranges

IMAGE, ROW = (1, 8, 8, 4), (1, 64)
EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return model(tmp_path_factory.mktemp("net"), IMAGE, main=convnet)


# The versions are those of TensorFlow's converter, which writes no blockwise scales.
@pytest.mark.parametrize(
    ("mode", "bits", "types", "versions", "least_decibels"),
    [
        ("float16", 8, "FLOAT32 FLOAT32 FLOAT32", {"DEQUANTIZE": 3}, 60),
        ("dynamic", 8, "FLOAT32 INT8 FLOAT32", {"CONV_2D": 5, "FULLY_CONNECTED": 12}, 33),
        ("dynamic", 4, "FLOAT32 INT4 FLOAT32", {"CONV_2D": 7, "FULLY_CONNECTED": 14}, 13),
        ("int8", 8, "INT8 INT8 INT32", {"CONV_2D": 3, "FULLY_CONNECTED": 4, "DEQUANTIZE": 2}, 30),
        ("int8", 4, "INT8 INT4 INT32", {"CONV_2D": 7, "FULLY_CONNECTED": 10}, 14),
        ("int16", 8, "INT16 INT8 INT64", {"CONV_2D": 4, "QUANTIZE": 2, "DEQUANTIZE": 3}, 38),
        ("int16", 4, "INT16 INT4 INT64", {"FULLY_CONNECTED": 13}, 14),
    ],
)
def test_mode(net, mode, bits, types, versions, least_decibels):
    data = {"calibration": feeds(IMAGE, 64)} if mode.startswith("int") else {}
    converted = quantize(net, mode, weight_bits=bits, **data)
    file, held_out = File(converted), feeds(IMAGE, seed=500)
    assert file.types("CONV_2D") + file.types("FULLY_CONNECTED") == [types] * 3
    assert {name: file.version(name) for name in versions} == versions
    assert converted.report["size"] < 0.6 * tflower.convert(net, verify=False).report["size"]
    for delegate in (True, False):
        assert fidelity(net, converted, held_out, delegate=delegate)["y"] > least_decibels


def test_int8_follows_the_spec_and_is_repeatable(net):
    converted = quantize(net, calibration=feeds(IMAGE))
    file = File(converted)
    assert (file.counts()["QUANTIZE"], file.counts()["DEQUANTIZE"]) == (1, 1)
    for name, _, (x, weights, bias), _ in file.ops("CONV_2D", "DEPTHWISE_CONV_2D"):
        scheme = weights.quantization
        assert scheme.quantizedDimension == (0 if name == "CONV_2D" else 3)
        assert len(scheme.scale) == 32 and not scheme.zeroPoint.any()
        assert file.values(weights, np.int8).min() >= -127
        np.testing.assert_array_equal(bias.quantization.scale, x.quantization.scale * scheme.scale)
    assert bytes(quantize(net, calibration=feeds(IMAGE))) == bytes(converted)


@pytest.mark.parametrize(
    ("mode", "first", "last"), [("int8", "uint8", "int8"), ("int16", "int16", "uint8")]
)
def test_integer_inputs_and_outputs(net, mode, first, last):
    converted = quantize(net, mode, calibration=feeds(IMAGE), input_type=first, output_type=last)
    run = Interpreter(model_content=bytes(converted)).get_signature_runner()
    (scale, zero), [feed] = run.get_input_details()["x"]["quantization"], feeds(IMAGE, 1)
    stored = run(x=np.rint(feed["x"] / scale + zero).astype(first))["y"]
    stated = converted.report["quantization"]["scales"]["main"]["outputs"]["y"]
    found = (stored.astype(float) - stated["zero_point"]) * stated["scale"]
    assert stored.dtype == last
    assert decibels(found, tflower.load(net).run(feed)["y"]) > 28
    assert "FLOAT32" not in {type_of(y) for *_, outputs in File(converted).ops() for y in outputs}


def test_bias_beside_tiny_weights_does_not_overflow(tmp_path):
    weights = normal(64, 3) * np.float32([1, 1e-9, 0])
    path = model(
        tmp_path, ROW, main=lambda tf, x: {"y": tf.dense("d", x, weights, np.float32([1, 9, -7]))}
    )
    converted = quantize(path, calibration=feeds(ROW))
    assert File(converted).types("FULLY_CONNECTED") == ["INT8 INT8 INT32"]
    np.testing.assert_allclose(results(converted, feeds(ROW, 1))["y"][0, 0, 1:], [9, -7], atol=0.2)


def test_float16_leaves_weights_that_it_cannot_hold(tmp_path):
    path = model(tmp_path, ROW, main=lambda tf, x: {"y": tf.dense("d", x, normal(64, 3) * 1e5)})
    [note] = quantize(path, "float16").diagnostics
    assert note.node == "d" and "float16 cannot hold" in note.message


def test_signatures_share_their_weights(tmp_path):
    weights = normal(64, 64)
    path = model(
        tmp_path,
        ROW,
        first=lambda tf, x: {"y": tf.dense("a", x, weights)},
        second=lambda tf, x: {"y": tf.dense("b", tf.Tanh(x), weights)},
    )
    converted = quantize(path, calibration=feeds(ROW))
    assert len({inputs[1].buffer for *_, inputs, _ in File(converted).ops("FULLY_CONNECTED")}) == 1
    assert all(fidelity(path, converted, feeds(ROW), key)["y"] > 33 for key in ("first", "second"))
    partly = quantize(path, calibration=[("first", feed) for feed in feeds(ROW)])
    assert File(partly).types("FULLY_CONNECTED") == ["INT8 INT8 INT32", "FLOAT32 INT8 FLOAT32"]
    assert "'second'" in partly.diagnostics[0].message


def test_masked_attention(tmp_path):
    mask = np.triu(np.full((8, 8), -1e9, np.float32), 1)
    path = model(tmp_path, (8, 8), main=lambda tf, x: {"y": tf.Softmax(tf.AddV2(x, mask))})
    converted = quantize(path, calibration=feeds((8, 8)))
    assert File(converted).types("ADD") == ["INT8 INT8"]
    assert fidelity(path, converted, feeds((8, 8)))["y"] > 28


def test_sensitive_arithmetic_stays_in_float(tmp_path):
    def build(tf, x):
        power = tf.named("power").AddV2(tf.Square(x), 1e-6)
        place = tf.named("place").Mul(tf.Sigmoid(x), 999)
        index = tf.Cast(tf.Floor(place), DstT=i32)
        return {"log": tf.Log(power), "row": tf.GatherV2(np.arange(1000.0, dtype="f"), index, 0)}

    path = model(tmp_path, ROW, main=build)
    converted = quantize(path, calibration=feeds(ROW))
    reasons = {note.node: note.message for note in converted.diagnostics if note.op == "tfl.mul"}
    assert "logarithm" in reasons["power"] and "whole numbers" in reasons["place"]
    assert min(fidelity(path, converted, feeds(ROW)).values()) > 20


LOOP = """
func.func @main(%x: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %w = "tf.Const"() {value = dense<WEIGHTS> : tensor<4x4xf32>} : () -> tensor<4x4xf32>
  %step = "tf.Const"() {value = dense<1.0e-3> : tensor<f32>} : () -> tensor<f32>
  %axes = "tf.Const"() {value = dense<[0, 1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %span = "tf.Const"() {value = dense<4.5e-3> : tensor<f32>} : () -> tensor<f32>
  %start = "tf.Max"(%x, %axes) : (tensor<1x4xf32>, tensor<2xi32>) -> tensor<f32>
  %end = "tf.AddV2"(%start, %span) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %r:2 = "tf.WhileRegion"(%start, %x) ({
  ^bb0(%t: tensor<f32>, %h: tensor<1x4xf32>):
    %more = "tf.Less"(%t, %end) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%t: tensor<f32>, %h: tensor<1x4xf32>):
    %later = "tf.AddV2"(%t, %step) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %m = "tf.MatMul"(%h, %w) : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<1x4xf32>
    %s = "tf.AddV2"(%m, %x) : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<1x4xf32>
    "tf.Yield"(%later, %s) : (tensor<f32>, tensor<1x4xf32>) -> ()
  }) {is_stateless = true} : (tensor<f32>, tensor<1x4xf32>) -> (tensor<f32>, tensor<1x4xf32>)
  return %r#1 : tensor<1x4xf32>
}
"""


def test_loop_carries_integers_but_not_what_ends_it(tmp_path):
    weights = np.round(normal(4, 4).astype(float) / 8, 3).tolist()
    (path := tmp_path / "loop.mlir").write_text(LOOP.replace("WEIGHTS", str(weights)))
    calls = [{"input_0": feed["x"]} for feed in feeds((1, 4))]
    converted = quantize(path, calibration=calls, layer_errors=True)
    file = File(converted)
    assert file.types("WHILE")[0].split()[:2] == ["FLOAT32", "INT8"]
    assert {"FLOAT32 FLOAT32", "INT8 INT8"} <= set(file.types("ADD"))
    assert min(fidelity(path, converted, calls).values()) > 30
    assert "FULLY_CONNECTED" in [row["op"] for row in converted.report["quantization"]["layers"]]


@pytest.mark.parametrize("name", ["stateful_lstm", "shared_state"])
def test_state_is_carried_and_can_be_reset(models, name):
    calls = recorded_calls(models / name)
    converted = quantize(models / name, calibration=[call[:2] for call in calls])
    assert name != "stateful_lstm" or "RESOURCE INT8" in File(converted).types("ASSIGN_VARIABLE")
    litert = Interpreter(model_content=bytes(converted))
    for _ in range(2):
        for signature, feed, expected in calls:
            assert_matches(litert.get_signature_runner(signature)(**feed), expected, 0.08)
        litert.get_signature_runner("reset")()


def test_lstm_is_fused_only_where_it_computes_in_float(tmp_path):
    source, feed = first_row(tmp_path, "LSTM-last-v2", None)
    assert FUSED in quantize(source, "float16").report["ops"]
    converted = quantize(source, calibration=[feed])
    assert {types.split()[0] for types in File(converted).types("FULLY_CONNECTED")} == {"INT8"}
    assert min(fidelity(source, converted, [feed]).values()) > 25


def test_unfused_ops_give_the_same_results(net):
    optional = ["fuse", "skip-unread-work", "choose-faster-forms"]
    unfused = tflower.convert(net, pass_states=dict.fromkeys(optional, "disabled"))
    assert unfused.report["verification"]["status"] == "verified"
    assert "RELU" in unfused.report["ops"]


def smooth_feeds(seed):
    """Neighbouring inputs are alike, and far from zero, as pixels are."""
    return [
        {"x": (1 + feed["x"].cumsum(1) / 8).astype(np.float32)} for feed in feeds((32, 64), 8, seed)
    ]


def uneven_net(tf, x):
    loudness = np.geomspace(1, 1 / 16, 32, dtype=np.float32)
    y = tf.Relu(tf.dense("a", x, normal(64, 32) * loudness, np.zeros(32, np.float32)))
    return {"y": tf.dense("b", y, normal(32, 16, seed=1) / loudness[:, None])}


@pytest.mark.parametrize(
    ("module", "name", "without"),
    [(equalize, "_LARGEST_FACTOR", 1), (calibration, "MEASURED_LAYERS", ())],
    ids=["equalization", "rounding"],
)
def test_technique_pays_on_other_feeds(tmp_path, monkeypatch, module, name, without):
    path = model(tmp_path, (32, 64), main=uneven_net)

    def ratio():
        converted = quantize(path, "int16" if module is calibration else "int8", calibration=seen)
        return fidelity(path, converted, smooth_feeds(500))["y"]

    seen = smooth_feeds(100)
    better = ratio()
    monkeypatch.setattr(module, name, without)
    assert better > ratio() + 2


def test_a_range_leaves_out_a_rare_extreme_only_if_that_pays():
    def chosen_end(count):
        histogram = ranges.Histogram(0, 100)
        histogram.add([np.append(np.linspace(0, 1, count), 100)])
        multiples = np.geomspace(0.25, 1, 16)
        return ranges._least_error([histogram], np.array([0, 100.0]), multiples)[1]

    assert chosen_end(100) == 100 and chosen_end(1_000_000) < 60


def test_digits_are_read_as_well_as_in_float():
    images = np.load(EXAMPLES / "digits_inputs.npz")["image"]
    drawn, half = np.load(EXAMPLES / "digits_labels.npz")["digit"], len(images) // 2
    source = tflower.load(EXAMPLES / "digits")
    correct = [
        np.sum(results(converted, [{"image": images[half:]}])["digit"] == drawn[half:])
        for converted in (
            tflower.convert(source, verify=False),
            quantize(source, calibration=[{"image": images[:half]}]),
        )
    ]
    assert correct[1] >= correct[0] > 0.8 * half


def test_embedding_keeps_the_rows_that_calibration_did_not_read(tmp_path):
    table = normal(64, 32) * np.linspace(0.25, 1, 64, dtype=np.float32)[:, None]

    def build(tf, x):
        rows = tf.named("embed").GatherV2(table, tf.Cast(x, DstT=i32), 0)
        return {"y": tf.Mul(tf.Tanh(tf.Mul(rows, 0.125)), 2), "rows": rows}

    path = model(tmp_path, (4,), main=build)
    seen, unseen = ([{"x": np.float32([0, 1, 2, 3]) + start}] for start in (0, 60))
    for mode in ("dynamic", "int8"):
        converted = quantize(path, mode, calibration=seen)
        assert File(converted).types("GATHER") == ["INT8 INT32"]
        assert fidelity(path, converted, unseen)["rows"] > 35
    exact = quantize(path, calibration=seen, max_error=1e-6)
    assert File(exact).types("GATHER") == ["FLOAT32 INT32"]


@pytest.mark.parametrize("level", [0.3, 1.1, 7.7])
def test_a_layer_whose_inputs_hardly_vary_is_quantized(level, tmp_path):
    def build(tf, x):
        return {"y": tf.dense("head", x, normal(512, 8) / 20)}

    path = model(tmp_path, [40, 512], serving_default=build)
    calls = [{"x": level + feed["x"] * np.float32(1e-7)} for feed in feeds([40, 512], 200)]
    assert quantize(path, calibration=calls).report["quantization"]["snr_db"] > 30
