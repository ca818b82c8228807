"""Transformers: outliers, tables, blockwise scales, `--max-size` and the figures for a task."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.quantized_graphs import (
    File,
    decibels,
    feeds,
    fidelity,
    model,
    normal,
    quantize,
    results,
)
from tflower.ir import types
from tflower.quantize import bases, quantizer, reporting
from tflower.quantize.tasks import TaskDistance
from tflower.runtimes.litert import engine

WORDS, TOKENS, WIDTH, HEADS = 200, 16, 64, 2
LOUD = np.where(np.arange(WIDTH) % 29 == 3, 40, 1).astype(np.float32)
TABLE = normal(WORDS, WIDTH, seed=7)


def layer_norm(tf, x, seed):
    """As Keras writes it. A few of its channels are loud, and far from zero."""
    mean = tf.Mean(x, [-1], keep_dims=True)
    variance = tf.Mean(tf.SquaredDifference(x, mean), [-1], keep_dims=True)
    factor = tf.Mul(tf.Rsqrt(tf.AddV2(variance, np.float32(1e-5))), LOUD)
    bias = (2 + normal(WIDTH, seed=seed)) * LOUD
    return tf.AddV2(tf.Mul(x, factor), tf.Sub(bias, tf.Mul(mean, factor)))


def rms_norm(tf, x, seed):
    variance = tf.Mean(tf.Square(x), [-1], keep_dims=True)
    return tf.Mul(tf.Mul(x, tf.Rsqrt(tf.AddV2(variance, np.float32(1e-5)))), LOUD)


def dense(tf, x, outputs, seed, quiet=1):
    weights = normal(outputs, inputs := x.shape[-1], seed=seed) / quiet / inputs**0.5
    return tf.named(f"dense{seed}").BatchMatMulV2(x, weights.T.astype(np.float32))


def attention(tf, x, is_fused):
    if is_fused:
        parts = tf.call("Split", np.int32(2), dense(tf, x, 3 * WIDTH, 1, LOUD * 2), num_split=3)
    else:
        parts = [dense(tf, x, WIDTH, seed, LOUD * 2) for seed in (1, 2, 3)]
    shape, swap = [-1, TOKENS, HEADS, WIDTH // HEADS], [0, 2, 1, 3]
    q, k, v = (tf.Transpose(tf.Reshape(part, shape), swap) for part in parts)
    mixed = tf.BatchMatMulV2(tf.Softmax(tf.Mul(tf.BatchMatMulV2(q, k, adj_y=True), 0.5)), v)
    return dense(tf, tf.Reshape(tf.Transpose(mixed, swap), [-1, TOKENS, WIDTH]), WIDTH, 4)


def gpt(tf, ids):
    x = tf.named("embed").GatherV2(TABLE / LOUD, ids, 0)
    x = tf.AddV2(x, attention(tf, layer_norm(tf, x, 1), is_fused=True))
    x = tf.AddV2(x, dense(tf, tf.Tanh(dense(tf, layer_norm(tf, x, 2), 128, 5, LOUD * 2)), WIDTH, 6))
    return {"y": tf.named("head").BatchMatMulV2(layer_norm(tf, x, 3), TABLE / LOUD, adj_y=True)}


def t5(tf, ids):
    x = tf.named("embed").GatherV2(TABLE / LOUD, ids, 0)
    x = tf.AddV2(x, attention(tf, rms_norm(tf, x, 1), is_fused=False))
    y = rms_norm(tf, x, 2)
    gated = tf.Mul(tf.Tanh(dense(tf, y, 128, 5, LOUD)), dense(tf, y, 128, 8, LOUD))
    x = tf.AddV2(x, dense(tf, gated, WIDTH, 6))
    return {
        "y": tf.named("head").BatchMatMulV2(rms_norm(tf, x, 3), (TABLE / LOUD)[None], adj_y=True)
    }


def bert(tf, ids):
    x = layer_norm(tf, tf.named("embed").GatherV2(TABLE, ids, 0), 1)
    x = layer_norm(tf, tf.AddV2(x, tf.Mul(attention(tf, x, is_fused=False), LOUD)), 2)
    y = dense(tf, tf.Relu(dense(tf, x, 128, 5, LOUD * 2)), WIDTH, 6)
    return {"y": dense(tf, layer_norm(tf, tf.AddV2(x, tf.Mul(y, LOUD)), 3), 16, 9, LOUD)}


@pytest.fixture(scope="module")
def nets(tmp_path_factory):
    return {
        net.__name__: model(tmp_path_factory.mktemp("net"), (None, TOKENS), types.i32, main=net)
        for net in (gpt, t5, bert)
    }


def texts(seed=0, count=8):
    ids = np.random.RandomState(seed).randint(WORDS, size=(count, 4, TOKENS), dtype=np.int32)
    return [{"x": batch} for batch in ids]


def held_out(source, converted, delegate=True):
    return fidelity(source, converted, texts(1, 4), delegate=delegate)["y"]


def tables_in(converted):
    """The buffers that the lookups and the last layer read."""
    file = File(converted)
    readers = [*file.ops("EMBEDDING_LOOKUP"), list(file.ops("FULLY_CONNECTED"))[-1]]
    return [inputs[1].buffer for _, _, inputs, _ in readers]


@pytest.mark.parametrize("name", ["gpt", "t5", "bert"])
@pytest.mark.parametrize("choice", ["fullest", "ready"])
@pytest.mark.parametrize("mode", ["dynamic", "int8"])
def test_changes_of_basis_keep_the_float_results(nets, monkeypatch, name, choice, mode):
    def forced(seen, weights, reading, offer):
        scale, shift = np.exp(normal(len(seen.low))), normal(len(seen.low), seed=1)
        basis = choice == "ready" and offer.ready
        return (basis or bases.Basis(scale, shift))._replace(rotates=offer.may_rotate)

    def in_float(self, changes={}):  # noqa: B006
        return build(self, dict.fromkeys(self.module.walk(), quantizer.FLOAT))

    def levelled(seen, reading, inputs, may_shift):
        return bases.Basis(*forced(seen, (), reading, bases.Offer(0, False, None))[: 1 + may_shift])

    build = quantizer.Quantizer.build
    monkeypatch.setattr(bases, "best_basis", forced)
    monkeypatch.setattr(bases, "level_basis", levelled)
    monkeypatch.setattr(quantizer.Quantizer, "build", in_float)
    converted = quantize(nets[name], mode, calibration=texts(count=1))
    assert held_out(nets[name], converted) > 80
    # Attention's values take their rotation in their weights, and the others get an op.
    layers = File(converted).ops("FULLY_CONNECTED")
    added = sum(list(inputs[1].shape) == [32, 32] for _, _, inputs, _ in layers)
    assert added == {"gpt": 5, "t5": 5, "bert": 4}[name] * (mode == "dynamic")


@pytest.mark.parametrize("name", ["gpt", "bert"])
@pytest.mark.parametrize(("mode", "bits"), [("dynamic", 8), ("dynamic", 4), ("int8", 8)])
def test_smoothing_pays_on_other_text(nets, monkeypatch, name, mode, bits):
    settings = {"weight_bits": bits, "calibration": texts(), "max_error": 100}
    converted = quantize(nets[name], mode, verify=True, **settings)
    monkeypatch.setattr(quantizer, "smooth_inputs", lambda *arguments: None)
    plain = held_out(nets[name], quantize(nets[name], mode, **settings))
    assert min(held_out(nets[name], converted, each) for each in (True, False)) > plain + 3


@pytest.mark.parametrize(
    ("mode", "bits"), [("dynamic", 8), ("dynamic", 4), ("int8", 8), ("int8", 4)]
)
def test_tied_table_is_stored_once(nets, mode, bits):
    converted = quantize(nets["t5"], mode, weight_bits=bits, calibration=texts(), max_error=100)
    lookup, head = tables_in(converted)
    has_blocks = (mode, bits) == ("dynamic", 4)
    assert lookup == head and File(converted).version("EMBEDDING_LOOKUP") == 4 + has_blocks
    assert File(converted).types("EMBEDDING_LOOKUP") == [f"INT32 INT{bits}"]


def test_a_gain_is_not_folded_into_a_tied_table(nets):
    converted = tflower.convert(nets["t5"], verify=False)
    file = File(converted)
    head = list(file.ops("FULLY_CONNECTED"))[-1][2][1]
    np.testing.assert_array_equal(file.values(head, np.float32), TABLE / LOUD)
    assert bytes(converted).count((TABLE / LOUD).tobytes()) == 1


def test_int8_is_one_piece_for_xnnpack(tmp_path):
    source = model(tmp_path, (4, TOKENS), types.i32, main=gpt)
    converted = quantize(source, calibration=texts())
    assert [each[:9] for each in File(converted).types("FULLY_CONNECTED")] == ["INT8 INT8"] * 5
    assert File(converted).types("SOFTMAX") == ["FLOAT32"]
    assert [note.code for note in converted.diagnostics] == ["stays-float"]
    (litert := Interpreter(model_content=bytes(converted))).allocate_tensors()
    assert [op["op_name"] for op in litert._get_ops_details()].count("DELEGATE") == 1
    whole = quantize(source, calibration=texts(), all_ops=True, max_error=100)
    assert File(whole).types("SOFTMAX") == ["INT8"]


def test_older_runtime_gets_neither_lookups_nor_blocks(nets):
    converted = quantize(nets["bert"], "dynamic", weight_bits=4, oldest_runtime="2.17")
    file = File(converted)
    assert file.types("GATHER") == ["INT8 INT32"]
    assert all(len(x[1].quantization.scale) > 1 for _, _, x, _ in file.ops("FULLY_CONNECTED"))


@pytest.mark.parametrize("profile", ["micro", "gpu", "integer-only"])
def test_profile_gets_a_table_with_one_scale(tmp_path, profile):
    source = model(tmp_path, (4,), types.i32, main=lambda tf, x: {"y": tf.GatherV2(TABLE, x, 0)})
    data = [{"x": np.int32([0, 1, 2, 3])}]
    file = File(quantize(source, calibration=data, weight_bits=4, profile=profile))
    [(_, _, (table, _), _)] = file.ops("GATHER", "EMBEDDING_LOOKUP")
    assert file.types("GATHER") == ["INT8 INT32"] and len(table.quantization.scale) == 1


@pytest.mark.parametrize(
    ("shape", "given"), [((), ()), ((None,), (0,)), ((None, None), (2, 3)), ((None, None), (2, 0))]
)
@pytest.mark.parametrize(("bits", "least"), [(8, 38), (4, 19)])
def test_quiet_rows_have_scales_of_their_own(tmp_path, shape, given, bits, least):
    table = TABLE * np.geomspace(1e-2, 1, WORDS, dtype=np.float32)[:, None]
    source = model(tmp_path, shape, types.i64, main=lambda tf, x: {"y": tf.GatherV2(table, x, 0)})
    converted, ids = quantize(source, "dynamic", weight_bits=bits), np.ones(given, np.int64)
    rows = engine.call(Interpreter(model_content=bytes(converted)), "main", {"x": ids})["y"]
    assert rows.shape == table[ids].shape and (not ids.size or decibels(rows, table[ids]) > least)


def converted_file(folder, converted):
    (path := folder / "quantized.tflite").write_bytes(bytes(converted))
    return path


def test_blockwise_file_is_read_and_rewritten(tmp_path):
    weights = normal(64, 48) * np.repeat(np.float32([1, 0.01]), 32)[:, None]

    def build(tf, x):
        return {"other": tf.Tanh(x), "y": tf.dense("d", x, weights)}

    source = model(tmp_path, (1, 64), main=build)
    path = converted_file(tmp_path, quantize(source, "dynamic", weight_bits=4))
    quiet = [{"x": feed["x"] * np.repeat(np.float32([0, 100]), 32)} for feed in feeds((1, 64))]
    assert all(fidelity(source, path.read_bytes(), quiet, delegate=d)["y"] > 19 for d in (0, 1))
    expected = results(path.read_bytes(), quiet)["y"]
    assert decibels(tflower.load(path).run(quiet[0])["y"], expected[0]) > 35
    (text := tmp_path / "read.mlir").write_text(
        tflower.translate("tflite-flatbuffer-to-mlir", path)
    )
    for rewritten in (
        tflower.convert(path),
        tflower.convert(tflower.load(path, outputs=["y"])),
        tflower.translate("mlir-to-tflite-flatbuffer", text),
    ):
        np.testing.assert_array_equal(results(rewritten, quiet)["y"], expected)


@pytest.mark.parametrize(
    ("shape", "dtype", "build", "stated"),
    [
        (
            (1, 64),
            types.f32,
            lambda tf, x: tf.dense("d", x, normal(64, 48)),
            "CONNECTED version 14",
        ),
        ((4,), types.i32, lambda tf, x: tf.GatherV2(TABLE, x, 0), "LOOKUP version 5"),
    ],
    ids=["dense", "table"],
)
def test_blocks_are_kept_from_runtimes_that_misread_them(tmp_path, shape, dtype, build, stated):
    source = model(tmp_path, shape, dtype, main=lambda tf, x: {"y": build(tf, x)})
    path = converted_file(tmp_path, quantize(source, "dynamic", weight_bits=4))
    with pytest.raises(tflower.Error, match=f"{stated}, with blockwise scales, needs runtime 2.22"):
        tflower.convert(path, oldest_runtime="2.20")


def frail_and_robust(tf, x):
    frail, robust = (
        tf.dense(name, x, normal(64, 256, seed=len(name))) for name in ("frail", "robust")
    )
    return {"y": tf.AddV2(tf.Relu(frail), tf.Mul(tf.Tanh(tf.Relu(robust)), 0.01))}


@pytest.mark.parametrize("mode", ["dynamic", "int8"])
def test_max_size_narrows_what_matters_least(tmp_path, mode):
    source, data = model(tmp_path, (1, 64), main=frail_and_robust), feeds((1, 64))
    whole = quantize(source, mode, calibration=data, max_size="1M")
    assert whole.report["quantization"]["narrowed"] == []
    most = whole.report["size"] - 1000
    converted = quantize(source, mode, calibration=data, max_size=most)
    assert converted.report["size"] <= most
    assert [row["node"] for row in converted.report["quantization"]["narrowed"]] == ["robust"]
    with pytest.raises(tflower.VerificationError, match="within --max-size"):
        quantize(source, mode, calibration=data, max_size=most, max_error=1e-4)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--max-size", "2K"], 3, "max-size-missed"),
        (["--max-size", "large"], 2, "--max-size cannot be 'large'"),
        (["--max-size", "1M", "--weight-bits", "4"], 2, "chooses the weights' bits"),
        (["--max-size", "1M", "--no-verify"], 2, "has no inputs to measure on"),
        (["--all-ops"], 2, "--all-ops needs"),
    ],
)
def test_refusals(cli, tmp_path, flags, status, message):
    source, file = model(tmp_path, (1, 64), main=frail_and_robust), tmp_path / "m.tflite"
    done = cli("convert", source, "-o", file, "--quantize", "dynamic", *flags)
    assert done.status == status and message in done.stderr and not file.exists()


def test_outputs_are_reported_in_their_own_terms(cli, tmp_path):
    def build(tf, x):
        y = tf.dense("head", x, normal(64, 32) / 8)
        return {"logits": y, "classes": tf.Softmax(y), "embedding": tf.Tanh(y)}

    source = model(tmp_path, (4, 64), main=build)
    figures = quantize(source, calibration=feeds((4, 64))).report["quantization"]["outputs"]["main"]
    assert {name: set(found) - {"error", "snr_db"} for name, found in figures.items()} == {
        "logits": {"top_agreement", "kl_divergence", "cosine"},
        "classes": {"top_agreement", "kl_divergence"},
        "embedding": {"cosine"},
    }
    done = cli("convert", source, "-o", tmp_path / "m.tflite", "--quantize", "dynamic")
    assert "'logits': the same top choice in" in done.stdout


def test_figures_for_logits_ignore_their_mean():
    expected = np.log(np.float32([[0.5, 0.25, 0.25], [0.75, 0.125, 0.125]]))
    (distance := TaskDistance("logits")).add(expected[:, ::-1] * [[1], [0]] - 100, expected)
    divergence = (0.25 * np.log(2) + 0.75 * np.log(2.25) + 0.25 * np.log(0.375)) / 2
    assert distance.to_json() == pytest.approx({"top_agreement": 0.5, "kl_divergence": divergence})


@pytest.mark.parametrize(("seconds", "count"), [((0.375, 0.018), 1), ((0.002, 0.001), 0)])
def test_slower_file_is_reported(tmp_path, monkeypatch, seconds, count):
    def timed(measurement, settings):
        assert len(measurement.seconds["main"]) == 2
        return slowness(measurement._replace(seconds={"main": seconds}), settings)

    slowness = reporting.slowness
    monkeypatch.setattr(reporting, "slowness", timed)
    source = model(tmp_path, (1, 64), main=frail_and_robust)
    notes = quantize(source, "int16", calibration=feeds((1, 64), 4)).diagnostics
    assert [note.code for note in notes].count("slower-than-float") == count
