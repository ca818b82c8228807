"""Models and feeds as users have them, and as someone hostile might make them."""

import errno
import gc
import gzip
import io
import os
import re
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

import tflower
from tests import ROOT
from tests.support.graphs import GraphBuilder, chain, recorded
from tests.support.running import assert_matches
from tflower import formats
from tflower.backends.tensorflow import saved_model
from tflower.backends.tflite import writer
from tflower.formats import archives
from tflower.verify.inputs import watching

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
STRING = 7


def assert_same_as(path, model, signature="serving_default", **selection):
    feeds, expected = recorded(model, signature)
    assert_matches(tflower.load(path, **selection).run(feeds, signature=signature), expected)


def packed(base, format, folder):
    for path in [folder, *folder.rglob("*")]:
        os.utime(path)  # The fixtures are dated before the first day that a .zip can hold.
    return shutil.make_archive(base, format, folder)


def test_the_newest_of_servings_versions(models, tmp_path):
    for version, name in [("9", "keras2"), ("10", "tf2"), ("11.tmp", "keras3")]:
        shutil.copytree(models / name, tmp_path / "served" / version)
    assert_same_as(tmp_path / "served", models / "tf2")
    assert_same_as(packed(tmp_path / "served", "zip", tmp_path / "served"), models / "tf2")


@pytest.mark.parametrize("format", ["zip", "gztar", "bztar", "xztar", "tar"])
@pytest.mark.parametrize("inside", [".", "mi modelo/ñ"])
def test_an_archive(models, tmp_path, format, inside):
    shutil.copytree(models / "tf2", folder := tmp_path / "in" / inside)
    shutil.copy(models / "frozen.pb", tmp_path / "in")
    (folder / "._saved_model.pb").write_bytes(b"\0\5\26\7")
    assert_same_as(packed(tmp_path / "m", format, tmp_path / "in"), models / "tf2")


@pytest.mark.parametrize(
    "command", ["convert --to tflite -o", "cluster -o", "inspect --html", "run --feed x.npz --save"]
)
def test_an_archive_is_never_overwritten(cli, copy_of, tmp_path, command):
    archive, (name, *flags) = packed(tmp_path / "m", "zip", copy_of("keras3")), command.split()
    outcome = cli(name, archive, *flags, archive)
    assert outcome.status and zipfile.is_zipfile(archive)
    assert "part of the model" in outcome.stderr or "would overwrite" in outcome.stderr


def test_an_archive_stays_unpacked_while_its_weights_are_needed(cli, tmp_path):
    digits = ROOT / "examples/digits"
    archive = shutil.make_archive(tmp_path / "m", "gztar", digits)
    assert cli("compare", archive, digits, "--json").json["a"]["path"] == archive
    function, clustering = tflower.load(archive).to_jax(), tflower.auto_cluster(archive)
    gc.collect()
    feeds = {"image": np.load(digits.with_name("digits_inputs.npz"))["image"]}
    found, expected = function(feeds), tflower.load(digits).run(feeds)
    np.testing.assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-5)
    clustering.save(tmp_path / "clustered.mlir")


def test_the_inputs_to_verify_on_are_never_overwritten(cli, models, tmp_path):
    np.savez(tmp_path / "m.npz", **recorded(models / "stateful_lstm")[0])
    before = (tmp_path / "m.npz").read_bytes()
    outcome = cli("convert", models / "stateful_lstm", "-o", "m.mlirbc", "--verify-inputs", "m.npz")
    assert "inputs to verify on" in outcome.stderr and (tmp_path / "m.npz").read_bytes() == before


@pytest.mark.parametrize(
    "part", ["", "checkpoint", "model.ckpt-10", "model.ckpt-10.meta", "model.ckpt-10.index"]
)
def test_a_checkpoint_with_its_meta_file(models, part):
    assert_same_as(models / "checkpointed" / part, models / "checkpointed", outputs=["y"])


def test_a_checkpoint_converts_and_is_not_overwritten(cli, copy_of):
    folder = copy_of("checkpointed")
    assert "verified" in cli("convert", folder, "--output", "y", "-o", "m.tflite").stdout
    out = folder / "model.ckpt-10.index"
    assert "part of the model" in cli("convert", folder, "-o", out, "--to", "tflite").stderr


def test_a_checkpoint_with_no_graph(cli, copy_of):
    for file in (folder := copy_of("checkpointed")).glob("*.meta"):
        file.unlink()
    for path in (folder, folder / "model.ckpt-9", copy_of("tf2") / "variables/variables.index"):
        assert "it has weights, but no graph" in cli("inspect", path).stderr


@pytest.mark.parametrize("signature", ["serving_default", "look_up"])
def test_functions_stand_in_for_signatures(models, signature):
    assert_same_as(models / "callable_functions", models / "callable_functions", signature)


@pytest.mark.parametrize(
    "part", ["saved_model.pb", "variables/variables.index", "variables/variables.data-*"]
)
def test_a_git_lfs_pointer(cli, copy_of, part):
    next((folder := copy_of("tf2")).glob(part)).write_bytes(LFS)
    assert "git lfs pull" in cli("convert", folder, "-o", "m.tflite").stderr


@pytest.mark.parametrize("name", ["m.tflite", "m.mlir", "m.pbtxt", "m.meta"])
def test_a_git_lfs_pointer_under_any_name(cli, tmp_path, name):
    (tmp_path / name).write_bytes(LFS)
    assert "git lfs pull" in cli("inspect", name).stderr


@pytest.mark.parametrize("shape", ["2,3", "None,3", "-1,3", "(None, 3)", "[2, 3]", "?x3"])
def test_an_npy_feed_of_doubles(cli, tmp_path, shape):
    chain(tmp_path / "m.pb", "Neg")
    np.save(tmp_path / "image.npy", np.ones((2, 3)))
    cli("run", "m.pb", f"--input=x={shape}", "--feed", "image.npy", "--save", "out.npz")
    assert np.load(tmp_path / "out.npz")["neg"].tolist() == [[-1] * 3] * 2


def test_an_npy_feed_verifies_one_input_and_not_two(cli, tmp_path):
    np.save(tmp_path / "image.npy", np.ones((2, 3)))
    flags = ["-o", "m.tflite", "--verify-inputs", "image.npy"]
    assert "in 1 run" in cli("convert", chain(tmp_path / "m.pb", "Neg"), *flags).stdout
    graph = GraphBuilder()
    graph.node("y", "Mul", graph.input("a", [2, 3]), graph.input("b", [2, 3]))
    assert "holds one array" in cli("convert", graph.save(tmp_path / "m.pb"), *flags).stderr


def test_a_folder_of_feeds_of_both_kinds(cli, tmp_path):
    (folder := tmp_path / "feeds").mkdir()
    np.save(folder / "1.npy", np.ones((2, 3)))
    np.savez(folder / "2.npz", x=np.ones((2, 3)))
    (folder / "._1.npy").write_bytes(b"\0\5\26\7")
    flags = ["-o", "m.tflite", "--verify-inputs", folder]
    assert "in 2 runs" in cli("convert", chain(tmp_path / "m.pb", "Neg"), *flags).stdout


def test_a_model_beside_the_unpacked_archive_is_not_taken(models, copy_of, tmp_path, monkeypatch):
    shutil.copytree(models / "keras2", tmp_path / "scratch" / "1")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    assert_same_as(packed(tmp_path / "m", "zip", copy_of("tf2")), models / "tf2")


def test_a_checkpoint_file_with_an_endless_path(cli, tmp_path):
    (tmp_path / "checkpoint").write_bytes(b'model_checkpoint_path: "' + b"/" * (1 << 20))
    assert cli("inspect", "checkpoint").status == 1


@pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_tars_header_is_not_read_at_any_size(cli, tmp_path, kind):
    header = tarfile.TarInfo("header")
    header.type, header.size = kind, 1 << 22
    (tmp_path / "m.tgz").write_bytes(gzip.compress(header.tobuf() + bytes(header.size)))
    assert "oversized headers" in cli("inspect", "m.tgz").stderr


@pytest.mark.parametrize(
    ("names", "method", "message"),
    [
        (["m.pb"], zipfile.ZIP_BZIP2, "neither stored nor deflated"),
        (["a/" * 900 + "m.pb"], zipfile.ZIP_STORED, "nests over"),
        (["a/b/c", "d/e/f"], zipfile.ZIP_STORED, "over 5 files"),
    ],
)
def test_a_zip_that_costs_more_than_its_sizes_say(
    cli, tmp_path, monkeypatch, names, method, message
):
    monkeypatch.setattr(archives, "_MOST_FILES", 5)
    with zipfile.ZipFile(tmp_path / "m.zip", "w", method) as archive:
        for name in names:
            archive.writestr(name, b"")
    assert message in cli("inspect", "m.zip").stderr


@pytest.mark.parametrize("name", ["../m.pb", "a/../../m.pb", "..\\m.pb", "C:/m.pb", "{}/m.pb"])
def test_an_archives_paths_stay_in_its_folder(cli, tmp_path, monkeypatch, name):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.writestr(name.format(tmp_path), b"x")
    assert "outside its folder" in cli("inspect", "m.zip").stderr
    assert not list(tmp_path.rglob("m.pb"))


def test_an_archives_links_are_refused(cli, tmp_path):
    link = tarfile.TarInfo("saved_model.pb")
    link.type, link.linkname = tarfile.SYMTYPE, str(chain(tmp_path / "m.pb", "Neg"))
    with tarfile.open(tmp_path / "m.tar", "w") as archive:
        archive.addfile(link)
    assert "is a link" in cli("inspect", "m.tar").stderr


def test_a_bomb_is_refused_before_it_is_unpacked(cli, tmp_path, monkeypatch):
    member = tarfile.TarInfo("saved_model.pb")
    member.size = 1 << 40
    (tmp_path / "m.tgz").write_bytes(gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(1024)))
    assert "too-large" in cli("inspect", "m.tgz").stderr
    (tmp_path / "m.pb.gz").write_bytes(gzip.compress(bytes(1 << 20)) * 257)
    assert "too-large" in cli("inspect", "m.pb.gz").stderr
    monkeypatch.setattr(archives, "_MOST_FILES", 2)
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        for name in "abc":
            archive.writestr(name, b"")
    assert "over 2 files" in cli("inspect", "m.zip").stderr
    assert formats.most_unpacked(1 << 30) > 1 << 32


def text(graph, name, value):
    tensor = {"dtype": STRING, "string_val": [str(value).encode()]}
    return graph.node(name, "Const", T=None, dtype=STRING, value={"tensor": tensor})


@pytest.mark.parametrize("out", ["m.tflite", "m.pb", "m.stablehlo.mlir"])
def test_ops_that_touch_files_or_run_code_are_never_run(cli, tmp_path, out):
    (tmp_path / "secret").write_text("hidden words")
    graph = GraphBuilder()
    read = graph.node("read", "ReadFile", text(graph, "source", tmp_path / "secret"), T=None)
    graph.node("write", "WriteFile", text(graph, "target", tmp_path / "made"), read, T=None)
    types = {"Tin": {"list": {"type": [STRING]}}, "Tout": {"list": {"type": [1]}}}
    graph.node("y", "PyFuncStateless", read, "^write", T=None, token={"s": b"print"}, **types)
    outcome = cli("convert", graph.save(tmp_path / "in.pb"), "--output", "y", "-o", out)
    assert "verified" not in outcome.stdout and not (tmp_path / "made").exists()
    assert outcome.status or b"hidden words" not in (tmp_path / out).read_bytes()


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("out", ["m.tflite", "m/"])
def test_a_full_disk_or_an_interrupt_spares_the_old_output(
    cli, models, tmp_path, monkeypatch, fault, out
):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def fail(target, *rest):
        stream = rest[0] if isinstance(rest[0], io.IOBase) else None
        stream.write(b"half") if stream else target.write_bytes(b"half")
        raise fault

    cli("convert", models / "keras3", "-o", out, "--no-verify")
    before = files()
    monkeypatch.setattr(writer, "write", fail)
    monkeypatch.setattr(saved_model, "write_checkpoint", fail)
    outcome = cli("convert", models / "stateful_lstm", "-o", out)
    assert outcome.status == 1 and ("No space" in outcome.stderr or "Aborted" in outcome.stderr)
    assert before and files() == before


def main_of(tmp_path, body, result="tensor<2xf32>", rest=""):
    text = f"func.func @main(%x: T) -> {result} {{\n{body}\nreturn %y : {result}\n}}\n{rest}"
    (tmp_path / "m.mlir").write_text(re.sub(r"\bT\b", "tensor<2xf32>", text))
    np.save(tmp_path / "x.npy", np.ones(2))
    return "m.mlir"


def test_calls_that_double_are_counted_and_not_expanded(cli, tmp_path):
    twice = "%a = func.call @f{0}(%x) : (T) -> T\n%y = func.call @f{0}(%a) : (T) -> T"
    bodies = [*map(twice.format, range(1, 51)), '%y = "tf.Tanh"(%x) : (T) -> T']
    rest = "".join(
        f"func.func private @f{index}(%x: T) -> T {{\n{body}\nreturn %y : T\n}}\n"
        for index, body in enumerate(bodies)
    )
    model = main_of(tmp_path, twice.format(0), rest=rest)
    assert "too-large" in cli("convert", model, "-o", "m.tflite").stderr
    assert "too-large" in cli("run", model, "--feed", "x.npy").stderr


def test_an_endless_loop_on_given_inputs_is_not_verified(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_STEPS_ON_GIVEN_INPUTS", 100)
    loop = """%y = "tf.WhileRegion"(%x) ({ ^bb0(%a: T):
      %true = "tf.Const"() {value = dense<true> : tensor<i1>} : () -> tensor<i1>
      "tf.Yield"(%true) : (tensor<i1>) -> ()
    }, { ^bb0(%a: T):
      %b = "tf.Tanh"(%a) : (T) -> T
      "tf.Yield"(%b) : (T) -> ()
    }) {is_stateless = true} : (T) -> T"""
    outcome = cli("convert", main_of(tmp_path, loop), "-o", "m.tflite", "--verify-inputs", "x.npy")
    assert outcome.stdout.endswith("on the given inputs, the source runs for too long\n")


def test_a_huge_splat_is_never_expanded(cli, tmp_path):
    huge = "tensor<100000x100000x2xf32>"
    body = f"""%c = "tf.Const"() {{value = dense<2.0> : {huge}}} : () -> {huge}
    %y = "tf.Mul"(%x, %c) : (T, {huge}) -> {huge}"""
    model = main_of(tmp_path, body, huge)
    assert "too-large" in cli("convert", model, "-o", "m.tflite").stderr
    assert "a tensor would have" in cli("convert", model, "-o", "m.pb").stdout
