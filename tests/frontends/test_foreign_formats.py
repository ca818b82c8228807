"""Another framework's model is named as such, with the tool that converts it."""

import io
import json
import pickle
import shutil
import zipfile

import pytest

import tflower
from tests.support.graphs import chain

ONNX = b"\x08\x08\x12\x07pytorch\x1a\x032.1"
OLD_PYTORCH = pickle.dumps(0x1950A86A20F9469CFC6C, 2)
LAYERS = {"modelTopology": {"class_name": "Sequential"}, "weightsManifest": []}
GRAPH = {"format": "graph-model", "modelTopology": {"node": []}, "weightsManifest": []}


def zipped(*names):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, b"")
    return stream.getvalue()


def refusal(path):
    with pytest.raises(tflower.Error) as caught:
        tflower.load(path)
    [found] = caught.value.diagnostics
    assert found.code == "bad-file"
    return f"{found.message}; {found.hint}"


@pytest.mark.parametrize("packing", ["file", "folder", "zip", "gztar"])
@pytest.mark.parametrize(
    ("name", "content", "what", "tool"),
    [
        ("m.onnx", b"", "an ONNX model", "onnx2tf"),
        ("download", ONNX, "an ONNX model", "onnx2tf"),
        ("m.bin", b"\x14\0\0\0ORTM", "ONNX Runtime", "onnx2tf"),
        ("m.PT", b"", "a PyTorch file", "litert-torch"),
        ("m.pth.tar", OLD_PYTORCH, "a PyTorch file", "litert-torch"),
        ("m.ckpt", OLD_PYTORCH, "a PyTorch file", "litert-torch"),
        ("m.zip", zipped("m/data.pkl", "m/version"), "a PyTorch file", "litert-torch"),
        ("weights", b'\x09\0\0\0\0\0\0\0{"w": {}}', "file of weights", "litert-torch"),
        ("model.json", json.dumps(LAYERS).encode(), "js layers model", "tensorflowjs_converter"),
        ("m.json", json.dumps(GRAPH, indent=2).encode(), "js graph model", "tfjs_graph_converter"),
        ("group1-shard1of2.bin", bytes(8), "TensorFlow.js", "tensorflowjs_converter"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_the_format_and_its_converter_are_named(tmp_path, packing, name, content, what, tool):
    (folder := tmp_path / "export").mkdir()
    (folder / name).write_bytes(content)
    (folder / "README.md").write_text("A model.")
    path = {"file": folder / name, "folder": folder}.get(packing)
    text = refusal(path or shutil.make_archive(tmp_path / "packed", packing, tmp_path, "export"))
    assert what in text and tool in text and "tflower-" not in text


def test_a_model_is_named_before_its_shards(tmp_path):
    (tmp_path / "group1-shard1of1.bin").write_bytes(bytes(8))
    (tmp_path / "model.json").write_text(json.dumps(GRAPH))
    assert "graph model, 'model.json'" in refusal(tmp_path)


def test_onnx_under_the_name_of_a_graph(tmp_path):
    (tmp_path / "model.pb").write_bytes(ONNX)
    assert "an ONNX model" in refusal(tmp_path / "model.pb")


def test_a_graph_beside_a_foreign_model_is_still_read(tmp_path):
    (folder := tmp_path / "both").mkdir()
    chain(folder / "m.pb", "Neg")
    (folder / "m.onnx").write_bytes(ONNX)
    archive = shutil.make_archive(tmp_path / "both", "zip", folder)
    assert tflower.load(archive).signatures == ["serving_default"]
