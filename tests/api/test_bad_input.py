"""Files and names as users really give them. A refusal is short, and names its cause."""

import gzip
import io
import shutil
import sys

import numpy as np
import pytest

import tflower
from tests.support.graphs import FLOAT, INT32, GraphBuilder, chain, recorded
from tests.support.running import assert_matches, run_litert

INDEX, SHARD = "variables/variables.index", "variables/variables.data-00000-of-00001"

FLOAT_ZERO = {"tensor": {"dtype": FLOAT}}


@pytest.fixture
def refused(cli, tmp_path):
    """Runs a command that must fail for `cause`, and leave no file behind."""

    def run(cause, *arguments):
        before = set(tmp_path.rglob("*"))
        outcome = cli(*arguments)
        assert (outcome.status, outcome.stdout) == (1, ""), outcome
        assert cause in outcome.stderr and "internal-error" not in outcome.stderr
        assert len(outcome.stderr.splitlines()) <= 4 and len(outcome.stderr) < 700
        assert set(tmp_path.rglob("*")) == before

    return run


@pytest.fixture
def not_converted(refused):
    return lambda cause, *arguments: refused(cause, "convert", *arguments, "-o", "m.tflite")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.pb", b"", "empty"),
        ("m.pbtxt", b"", "empty"),
        ("m.mlir", b"", "no public function"),
        ("saved_model.pb", b"", "holds no graph"),
        ("m.pb", b"<!DOCTYPE html><html>Not found</html>", "not a GraphDef"),
        ("m.pb", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.pb", gzip.compress(b"", mtime=0), ".gz"),
        ("m.pb", b'node { name: "x" op: "Placeholder" }', ".pbtxt"),
        ("m.pb.gz", b"plain", "gzip"),
        ("m.pbtxt", b"node { nmae: 'x' }", "nmae"),
        ("m.pbtxt", "node {}".encode("utf-16"), "UTF-8"),
        ("m.mlir", b"\xff\xfe", "UTF-8"),
        ("m.mlir", b"func.func @f(%a: i1 {tf_saved_model.bound_input = @v}) {return}", "'v'"),
        ("m.keras", b"PK\x03\x04", "not a whole Keras model"),
        ("m.onnx", b"\x08\x07", "ONNX"),
        ("m.zip", b"PK\x03\x04", "not a whole archive"),
        ("m.tar.gz", gzip.compress(bytes(512), mtime=0), "holds no model"),
        ("m.ckpt.index", b"", "checkpoint"),
        ("m.ckpt.data-00000-of-00001", b"", "checkpoint"),
    ],
)
def test_a_file_that_is_no_model(not_converted, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    not_converted(cause, name)


def test_a_path_that_is_no_model(not_converted, copy_of, tmp_path):
    not_converted("No such file", "missing.pb")
    (tmp_path / "served").mkdir()
    not_converted("no saved_model.pb", "served")
    copy_of("tf2", "served/model")
    not_converted("served/model", "served")


def test_one_format_under_the_name_of_another(not_converted, models):
    not_converted("SavedModel", shutil.copy(models / "tf2/saved_model.pb", "renamed.pb"))
    not_converted("frozen graph", shutil.copy(models / "frozen.pb", "saved_model.pb"))


@pytest.mark.parametrize("part", ["saved_model.pb", INDEX, SHARD])
@pytest.mark.parametrize("name", ["tf2", "tf1_partitioned_reference"])
def test_a_truncated_saved_model(not_converted, copy_of, name, part):
    folder = copy_of(name)
    data = (folder / part).read_bytes()
    for end in np.linspace(0, len(data) - 1, 12, dtype=int):
        (folder / part).write_bytes(data[:end])
        not_converted(part, folder)


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt", "frozen.pb.gz", "library.pb"])
def test_a_truncated_graph(cli, copy_of, name):
    """A cut between two nodes leaves a sound file, but one that lacks the output."""
    path = copy_of(name)
    data, [output] = (
        path.read_bytes(),
        tflower.load(path).inspect()["signatures"]["serving_default"]["outputs"],
    )
    for end in np.linspace(0, len(data) * 0.9, 40, dtype=int):
        path.write_bytes(data[:end])
        report = cli("convert", path, "--output", output, "-o", "m.tflite", "--json").json
        assert report["diagnostics"][0]["code"] in ("bad-file", "unknown-name"), end


@pytest.mark.parametrize(("part", "offset"), [(INDEX, 20), (SHARD, 20), (SHARD, -20)])
def test_a_flipped_bit_fails_a_checksum(not_converted, copy_of, part, offset):
    folder = copy_of("tf2")
    data = bytearray((folder / part).read_bytes())
    data[offset] ^= 1
    (folder / part).write_bytes(data)
    not_converted("checksum", folder)


@pytest.mark.parametrize("part", [INDEX, "variables/variables.data-00001-of-00002"])
def test_a_missing_part_of_a_checkpoint(not_converted, copy_of, part):
    folder = copy_of("tf1_sharded")
    (folder / part).unlink()
    not_converted(f"{part} is missing", folder)


def test_another_models_checkpoint(not_converted, models, copy_of):
    folder = copy_of("tf2")
    shutil.copytree(models / "keras3/variables", folder / "variables", dirs_exist_ok=True)
    not_converted("another model", folder)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"\x0a\x1fsave/RestoreV2/shape_and_slices", b"\x0a\x1fsave/RestoreV2/shape_and_slicez"),
        (b"7 3 0,3", b"7 3 0;3"),
    ],
)
def test_a_damaged_restore_op(not_converted, copy_of, old, new):
    file = copy_of("tf1_partitioned_reference") / "saved_model.pb"
    file.write_bytes(file.read_bytes().replace(old, new))
    not_converted("bad-graph", file)


def test_damaged_debug_info_does_not_stop_a_model(cli, copy_of):
    folder = copy_of("traced")
    (folder / "debug/saved_model_debug_info.pb").write_bytes(b"\xff")
    assert cli("inspect", folder).status == 0


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("tf2", "--signature serve", "'embed', 'serving_default'"),
        ("tf2", "--output logit", "'logits'"),
        ("tf2", "--input id", "'ids'"),
        ("tf2", "--constant id=1", "'ids'"),
        ("tf2", "--input context=2x31", "?x32"),
        ("tf2", "--constant ids=[1.5]", "int32"),
        ("tf2", "--constant ids=[[1],2]", "rectangular"),
        ("tf2", "--constant ids=[4294967296]", "int32"),
        ("tf1_resource", "--tags train", "--tags"),
        ("frozen.pb", "--tags serve", "only a SavedModel has tags"),
        ("frozen.pb", "--output score", "did you mean 'scores'"),
        ("frozen.pb", "--output scores:1", "does not exist"),
        ("frozen.pb", "--input x:2", "does not exist"),
        ("frozen.pb", "--input x --input x:0", "the same tensor"),
        ("frozen.pb", "--input x=2x5", "node 'matmul'"),
        ("frozen.pb", "--input x=4", "node 'matmul'"),
        ("frozen.pb", "--constant keep=[1,2]", "scalar"),
        ("frozen.pb", "--verify-inputs nowhere.npz", "nowhere.npz"),
        ("frozen.pb", "--verify-inputs .", "no inputs"),
        ("training.pb", "--output y", "freeze the graph"),
    ],
)
def test_a_wrong_selection(not_converted, models, name, options, cause):
    not_converted(cause, models / name, *options.split())


@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda g: g.node("y", "Neg", "nowhere"), "'nowhere' does not exist"),
        (lambda g: g.node("y", "Neg", g.node("z", "Neg", "y")), "its own result"),
        (lambda g: g.node("y", "Neg", g.node("y", "Neg", "x")), "two nodes"),
        (lambda g: g.node("y", "AddV2", "x"), "takes 2"),
        (lambda g: g.node("y", "Const", T=None, dtype=INT32, value=FLOAT_ZERO), "declares int32"),
        (lambda g: g.node("y", "Neg", "x", T=INT32), "must be int32"),
        (lambda g: g.node("y", "Neg", "x", T=None), "attribute 'T'"),
        (lambda g: g.node("y", "Neg", "x", T=77), "not a data type"),
        (lambda g: g.node("y", "Neg", "x", T={"s": b"float"}), "'T'"),
        (lambda g: g.node("y", "LeakyRelu", "x", alpha={"s": b"0.2"}), "'alpha'"),
        (lambda g: g.node("y", "Neg", g.input("unranked", None)), "--input unranked=SHAPE"),
    ],
)
def test_a_malformed_graph(not_converted, tmp_path, add, cause):
    graph = GraphBuilder()
    graph.input("x", [2])
    add(graph)
    not_converted(cause, graph.save(tmp_path / "g.pb"), "--output", "y")


@pytest.mark.parametrize(
    ("feeds", "cause"),
    [
        ({}, "'ids'"),
        ({"idz": [1]}, "'ids'"),
        ({"ids": [[1]]}, "1x1"),
        ({"ids": [0.5]}, "int32"),
        ({"ids": ["1"]}, "int32"),
        ({"ids": np.zeros(1, "V4")}, "int32"),
        ({"ids": [1j]}, "int32"),
        ({"ids": [40]}, "40"),
        ({"ids": np.array([None])}, "not a usable .npz"),
    ],
)
def test_a_bad_feed(refused, not_converted, models, feeds, cause):
    np.savez("good.npz", ids=[1])
    np.savez("bad.npz", **feeds)
    model = [models / "tf2", "--signature", "embed"]
    calls = ["--feed", "good.npz", "--save", "a.npz", "--feed", "bad.npz", "--save", "b.npz"]
    refused(cause, "run", *model, *calls)
    not_converted(cause, *model, "--verify-inputs", "bad.npz")


def test_a_damaged_feed(cli, refused, tmp_path):
    model, stream = chain(tmp_path / "g.pb", "Neg", shape=[2]), io.BytesIO()
    np.save("in.npy", [1, 2])
    (tmp_path / "in.npy").rename(tmp_path / "renamed.npz")
    refused("numpy.savez", "run", model, "--feed", "renamed.npz")
    np.savez_compressed(stream, x=[1, 2])
    for offset in range(len(stream.getvalue())):
        data = bytearray(stream.getvalue())
        data[offset] ^= 0x61
        (tmp_path / "in.npz").write_bytes(data)
        outcome = cli("run", model, "--feed", "in.npz")
        assert "-1.0 -2.0" in outcome.stdout or outcome.status == 1
        assert "internal-error" not in outcome.stderr


def test_an_output_that_is_a_link(cli, models, tmp_path):
    (tmp_path / "link.tflite").symlink_to("real.tflite")
    (tmp_path / "loop.tflite").symlink_to("loop.tflite")
    for out in ("link.tflite", "loop.tflite"):
        assert cli("convert", models / "frozen.pb", "-o", out, "--no-verify").status == 0
    assert (tmp_path / "real.tflite").read_bytes() == (tmp_path / "loop.tflite").read_bytes()


def test_an_output_that_cannot_be_written(refused, models, tmp_path):
    (tmp_path / "folder.tflite").mkdir()
    (tmp_path / "file").touch()
    convert = ["convert", models / "frozen.pb", "-o"]
    for out in ("folder.tflite", "no/m.tflite", "file/m.tflite", "m" * 300 + ".tflite"):
        refused(f"cannot write {out}", *convert, out)
    refused("cannot write file", *convert, "m.tflite", "--dump-ir", "file")


@pytest.mark.parametrize(
    ("name", "part"), [("frozen.pb", ""), ("tf2", "saved_model.pb"), ("tf2", SHARD)]
)
def test_the_model_is_never_overwritten(cli, models, copy_of, name, part):
    model = copy_of(name)
    before = (model / part).read_bytes()
    np.savez("in.npz", **recorded(models / name)[0])
    assert cli("convert", model, "--to", "tflite", "-o", model / part).status in (1, 2)
    assert cli("run", model, "--feed", "in.npz", "--save", model / part).status in (1, 2)
    assert (model / part).read_bytes() == before


def test_text_saved_on_windows(models, tmp_path):
    feeds, expected = recorded(models / "frozen.pbtxt")
    tflower.convert(models / "frozen.pb", verify=False, dump_ir=tmp_path / "dumps")
    for source in (models / "frozen.pbtxt", min((tmp_path / "dumps").iterdir())):
        path = tmp_path / source.name.upper()
        path.write_text(source.read_text(), "utf-8-sig", newline="\r\n")
        assert_matches(tflower.load(path).run(feeds), expected)


def test_odd_characters_in_paths(cli, copy_of):
    model = copy_of("tf2", "my modèle [1] 模型.v2")
    assert "verified" in cli("convert", f"{model}/", "-o", "sortie é 模型.tflite").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names must be Unicode")
def test_an_output_name_that_is_not_utf8(cli, models):
    assert "verified" in cli("convert", models / "frozen.pb", "-o", "caf\udce9.tflite").stdout


@pytest.mark.parametrize("name", ["entrée 1", "a,b", "file", "a/b.npy"])
def test_odd_characters_in_node_names(cli, not_converted, tmp_path, name):
    graph = GraphBuilder()
    graph.node(f"{name}/out", "Neg", graph.input(name, [None]))
    graph.node(f"{name}/custom", "Frobnicate", name)
    path, feeds = graph.save(tmp_path / "g.pb"), {name: np.float32([1])}
    model = tflower.load(path, inputs={name: "1"}, outputs=[f"{name}/out"])
    expected = {f"{name}/out": np.float32([-1])}
    assert_matches(model.run(feeds), expected)
    assert_matches(run_litert(tflower.convert(model, verify=False), feeds), expected)
    not_converted(f"node '{name}/custom'", path)


def test_names_cannot_act_on_the_terminal(not_converted, tmp_path):
    graph = GraphBuilder()
    graph.node("red\x1b[31m", "Frobnicate", graph.input("x", [1]))
    not_converted(r"red\x1b[31m", graph.save(tmp_path / "g.pb"))
