"""The arena of LiteRT for Microcontrollers: its size, its plan, and that no result changes.

`python -m tests.devices.test_memory FIRST LAST` tries more random networks.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import tflower
from tests.support.small_networks import convolution, tangle, wide_network
from tests.support.tflite_files import from_text, op_codes, random_feed, run, through_text, unpack
from tflower.building import Graph, ops, while_loop
from tflower.devices.memory import plan, rows
from tflower.runtimes.micro.runtime import Micro

runtime = pytest.importorskip("tflite_micro").runtime

PASSES = ("cut-overhead", "order-for-memory", "tile-layers", "plan-memory")
PLAIN = dict.fromkeys(PASSES, "disabled")


@pytest.fixture
def not_installed(monkeypatch):
    monkeypatch.setattr(Micro, "obstacle", lambda self: "it is not installed")


def convert(model, verify=False, **settings):
    return tflower.convert(model, profile="micro", verify=verify, **settings)


def arena_of(result):
    return result.report["profile"]["arena"]


def int8(model):
    data = bytes(tflower.convert(model, verify=False))
    return {"quantize": "int8", "calibration": [random_feed(data, seed) for seed in range(2)]}


def offsets_in(data):
    model = unpack(data)
    entries = [x for x in model.metadata or () if x.name == b"OfflineMemoryAllocation"]
    return [model.buffers[entry.buffer].data.view("<i4")[3:].tolist() for entry in entries]


def on_micro(result, arena=1 << 24):
    """Twice, so that what the first call leaves behind would show."""
    interpreter, found = runtime.Interpreter.from_bytes(bytes(result), arena_size=arena), []
    signature = next(iter(result.report["signatures"].values()))
    for seed in range(2):
        feed = random_feed(bytes(result), seed)
        for index, name in enumerate(signature["inputs"]):
            interpreter.set_input(feed[name], index)
        interpreter.invoke()
        found += [interpreter.get_output(i).tolist() for i in range(len(signature["outputs"]))]
    return found


def assert_layers_are_apart(data):
    """The reference kernels would forgive some overlaps that a vendor's would not."""
    graph = unpack(data).subgraphs[0]
    for offsets in offsets_in(data):
        assert all(offset % 16 == 0 for offset in offsets if offset >= 0)
        ends = [
            offset + np.prod(x.shape) * (1 if x.type == 9 else 4)
            for offset, x in zip(offsets, graph.tensors, strict=False)
        ]
        for code, op in zip(op_codes(data), graph.operators, strict=False):
            if any(word in code for word in ("CONV", "POOL", "FULLY", "PAD", "MEAN", "RESIZE")):
                [y] = op.outputs
                for x in (x for x in op.inputs if x >= 0 and offsets[x] >= 0):
                    assert ends[x] <= offsets[y] or ends[y] <= offsets[x]


def compared(model, folder, **settings):
    """The file without the passes, and that file with them."""
    plain = convert(model, pass_states=PLAIN, **settings)
    plain.save(folder / "plain.tflite")
    lean = convert(folder / "plain.tflite", pass_states=dict.fromkeys(PASSES, "enabled"))
    assert on_micro(lean) == on_micro(plain)
    assert arena_of(lean)["size"] <= arena_of(plain)["size"]
    assert_layers_are_apart(bytes(lean))
    return plain, lean


def stem():
    random = np.random.default_rng(0)
    with Graph() as graph:
        x = convolution(random, graph.input("image", [1, 32, 32, 2]), 24, name="wide")
        x = convolution(random, x, 24, name="wider")
        y = convolution(random, x, 4, stride=2, name="narrow")
    return graph.model({"y": y})


@pytest.mark.parametrize("seed", range(10))
def test_random_networks_keep_their_results(not_installed, tmp_path, seed):
    model = wide_network(seed)
    compared(model, tmp_path, **(int8(model) if seed % 2 else {}))


@pytest.mark.parametrize("seed", range(20))
def test_shared_bytes_keep_results(not_installed, tmp_path, seed):
    compared(tangle(seed), tmp_path)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_tiles_cut_the_arena_for_little_work(tmp_path, is_quantized):
    plain, lean = compared(stem(), tmp_path, **(int8(stem()) if is_quantized else {}))
    arena = arena_of(lean)
    assert arena["is_measured"] and arena["size"] < 0.7 * arena_of(plain)["size"]
    assert arena["tiled_ops"] >= 3 and 0 < arena["added_work"] <= 0.1


def test_element_wise_ops_run_in_place(tmp_path):
    with Graph() as graph:
        y = ops.reshape(ops.tanh(ops.sigmoid(graph.input("x", [1, 1000]))), [10, 100])
    plain, lean = compared(graph.model({"y": y}), tmp_path)
    assert (arena_of(plain)["tensors"], arena_of(lean)["tensors"]) == (8000, 4000)


def test_the_last_op_leaves_an_earlier_output_alone(not_installed, tmp_path):
    with Graph() as graph:
        y = ops.sigmoid(graph.input("x", [1, 1000]))
        z = ops.tanh(y)
    compared(graph.model({"y": y, "z": z}), tmp_path)


def test_each_branch_is_finished_before_the_next(tmp_path):
    random = np.random.default_rng(0)
    with Graph() as graph:
        x = graph.input("x", [1, 8])
        wide = [ops.tanh(x @ random.normal(size=(8, 1000)).astype("f")) for _ in range(3)]
        a, b, c = (y @ random.normal(size=(1000, 4)).astype("f") for y in wide)
        y = a * b * c
    plain, lean = compared(graph.model({"y": y}), tmp_path)
    assert arena_of(plain)["tensors"] > 12000 and arena_of(lean)["tensors"] < 4200


def test_a_loop_is_planned_too(tmp_path):
    with Graph() as graph:
        x = graph.input("x", [1, 500])
        start = [ops.cast(ops.max(x, [0, 1]), "int32"), x, ops.tanh(x)]
        _, a, b = while_loop(
            lambda i, a, b: ops.less(i, 3), lambda i, a, b: [i + 1, b, ops.tanh(a * b) + x], start
        )
    plain, lean = compared(graph.model({"a": a, "b": b}), tmp_path)
    assert "WHILE" in op_codes(bytes(lean)) and arena_of(lean)["size"] < arena_of(plain)["size"]


def _padded_between(x, random):
    x = ops.reshape(convolution(random, ops.reshape(x, [1, 1, 16, 4]), 4), [1, 16, 4])
    x = ops.reshape(ops.pad(x, [[0, 0], [2, 0], [0, 0]]), [1, 1, 18, 4])
    return convolution(random, x, 4, padding="VALID")


COSTLY_FORMS = {
    "pointwise": lambda x, random: convolution(random, x, 64, 1),
    "flatten": lambda x, random: ops.reshape(x, [1, 64]) @ random.normal(size=(64, 3)).astype("f"),
    "product": lambda x, random: ops.batch_mat_mul_v2(ops.tanh(x), ops.transpose(x, [0, 2, 1, 3])),
    "pad": _padded_between,
}


@pytest.mark.parametrize("form", COSTLY_FORMS)
def test_the_runtime_keeps_less(tmp_path, form):
    with Graph() as graph:
        y = COSTLY_FORMS[form](graph.input("x", [1, 4, 4, 4]), np.random.default_rng(0))
    plain, lean = compared(graph.model({"y": y}), tmp_path)
    assert arena_of(lean)["runtime"] < arena_of(plain)["runtime"]


@pytest.mark.parametrize("is_read_by_layer", [True, False])
def test_softplus_is_short_only_before_a_layer(not_installed, is_read_by_layer):
    x = np.linspace(-80, 120, 400, dtype="f")[None]
    with Graph() as graph:
        y = ops.softplus(graph.input("x", x.shape))
        y = y @ np.eye(400, dtype="f")[::-1] if is_read_by_layer else y
    data = bytes(convert(graph.model({"y": y}), pass_states=PLAIN))
    assert (len(op_codes(data)) == 7) == is_read_by_layer
    expected = np.logaddexp(0, x[:, ::-1] if is_read_by_layer else x)
    np.testing.assert_allclose(run(data, {"x": x})[0]["y"], expected, 4e-4)
    np.testing.assert_allclose(run(data, {"x": x})[0]["y"], expected, 2e-6, 3e-7)


@pytest.mark.parametrize(("mean", "count"), [(3, 1), (1000, 3)])
def test_standardizing_joins_a_dense_layer_unless_digits_would_cancel(not_installed, mean, count):
    random = np.random.default_rng(0)
    with Graph() as graph:
        x = (graph.input("x", [2, 3]) - np.float32([0, -1, mean])) / np.float32([3, 0.7, 1.5])
        y = ops.relu(x @ random.normal(size=(3, 8)).astype("f") + np.ones(8, "f"))
    result = convert(graph.model({"y": y}), verify=True)
    assert len(op_codes(bytes(result))) == count
    assert result.report["verification"]["status"] == "verified"


def test_a_strided_pointwise_convolution_stays_one(not_installed):
    with Graph() as graph:
        y = convolution(np.random.default_rng(0), graph.input("x", [1, 4, 4, 4]), 8, 1, stride=2)
    assert op_codes(bytes(convert(graph.model({"y": y})))) == ["CONV_2D"]


def test_an_old_runtime_gets_no_op_that_it_lacks(not_installed):
    with Graph() as graph:
        y = convolution(np.random.default_rng(0), graph.input("x", [1, 4, 4, 4]), 8, 1)
    assert op_codes(bytes(convert(graph.model({"y": y}), oldest_runtime="1.14"))) == ["CONV_2D"]


def test_the_size_is_the_least_in_which_the_model_loads():
    with Graph() as graph:
        y = ops.tanh(ops.sigmoid(graph.input("x", [1, 4])))
    result = convert(graph.model({"y": y}))
    arena = arena_of(result)
    assert arena["size"] > arena["tensors"] + arena["runtime"]
    assert on_micro(result, arena["size"])
    with pytest.raises(RuntimeError):
        on_micro(result, arena["size"] - 16)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_an_estimate_is_called_one_and_is_a_little_high(cli, monkeypatch, tmp_path, is_quantized):
    measured = convert(stem(), **(int8(stem()) if is_quantized else {}))
    measured.save(tmp_path / "m.tflite")
    monkeypatch.setattr(Micro, "obstacle", lambda self: "it is not installed")
    arena = arena_of(convert(stem(), **(int8(stem()) if is_quantized else {})))
    assert not arena["is_measured"] and 1 <= arena["size"] / arena_of(measured)["size"] < 1.05
    done = cli("convert", "m.tflite", "-o", "out.h", "--no-verify")
    assert "arena: an estimate of" in done.stdout and "not installed" in done.stdout
    assert "An estimate" in (tmp_path / "out.h").read_text()


def test_the_peak_has_the_users_names(not_installed):
    arena = arena_of(convert(stem(), pass_states={"tile-layers": "disabled"}))
    assert arena["peak_node"] == "wider"
    assert arena["peak_tensors"] == dict.fromkeys(["wide", "wider"], 32 * 32 * 24 * 4)


def test_max_arena(cli, tmp_path):
    tflower.convert(stem(), verify=False).save(tmp_path / "m.tflite")
    command = "convert", "m.tflite", "-o", "out.tflite", "--no-verify", "--max-arena"
    done = cli(*command, "16 KiB", "--profile", "micro")
    assert done.status == 1 and "arena-too-large" in done.stderr and "'wide" in done.stderr
    assert "16384" in done.stderr and not list(tmp_path.glob("out.*"))
    assert cli(*command, "0.1M", "--profile", "micro").status == 0
    assert cli(*command, "96K").status == 2
    for size in ("0", "-5", "big", "1e99", ""):
        assert cli(*command, size, "--profile", "micro").status == 2


def test_max_arena_buys_memory_with_more_work(not_installed):
    with Graph() as graph:
        x = graph.input("x", [1, 64, 64, 1]) * np.linspace(1, 2, 16, dtype="f")
        y = ops.max_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME")
    usual = arena_of(convert(model := graph.model({"y": y})))
    urged = arena_of(convert(model, max_arena=usual["size"] - 4096))
    assert usual["added_work"] <= 0.1 < urged["added_work"]


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_wrong_tile_is_caught_after_quantizing(monkeypatch, request, is_installed):
    if not is_installed:
        request.getfixturevalue("not_installed")
    settings, padded = int8(stem()), rows._padded
    assert convert(stem(), True, **settings).report["verification"]["status"] == "verified"
    monkeypatch.setattr(rows, "_padded", lambda tf, x, p: padded(tf, x, [a[::-1] for a in p]))
    with pytest.raises(tflower.VerificationError, match="arena smaller changed the output 'y'"):
        convert(stem(), True, **settings)


def test_a_wrong_plan_is_caught_after_quantizing(monkeypatch):
    monkeypatch.setattr(plan.placing, "place", lambda shapes, *_: [0] * len(shapes))
    with pytest.raises(tflower.VerificationError, match="arena smaller changed"):
        convert(stem(), True, **int8(stem()))


def test_a_plan_lasts_only_while_it_holds(not_installed, tmp_path):
    with Graph() as graph:
        x = graph.input("x", [4, 64])
        y = ops.tanh(ops.slice(x, [0, 0], [2, 64])) * ops.sigmoid(ops.slice(x, [2, 0], [2, 64]))
    (result := convert(graph.model({"y": y}))).save(file := tmp_path / "planned.tflite")
    [offsets] = offsets_in(bytes(result))
    assert offsets_in(through_text(bytes(result))) == [offsets]
    assert offsets_in(bytes(tflower.convert(file, verify=False))) == [offsets]
    assert len(offsets_in(bytes(convert(file)))) == 1
    for changed in (
        tflower.convert(
            file, verify=False, quantize="int8", calibration=[random_feed(bytes(result))]
        ),
        tflower.partition(file, ["GPU", "CPU"], verify=False),
    ):
        assert not offsets_in(bytes(changed))
    text = tflower.translate("tflite-flatbuffer-to-mlir", file)
    for old, new in (("[2, 0]", "[1, 0]"), ("4x64x", "8x64x"), ("tfl.tanh", "tfl.softmax")):
        assert old in text and not offsets_in(from_text(text.replace(old, new)))


if __name__ == "__main__":
    Micro.obstacle = lambda self: "skipped"
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(*map(int, sys.argv[1:])):
            print(seed, end=" ", flush=True)
            for model in (wide_network(seed), *(tangle(5 * seed + i) for i in range(5))):
                compared(model, Path(scratch), **(int8(model) if seed % 2 else {}))
