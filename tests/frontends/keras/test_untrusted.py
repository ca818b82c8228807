"""A Keras file is data: it cannot run code, import a module, or read another file."""

import base64
import json
import marshal
import sys
import zipfile

import h5py
import numpy as np
import pytest

import tflower
from tests import TESTS
from tflower.frontends.keras import files
from tflower.frontends.locating import Located

EXAMPLE = TESTS.parent / "examples/digits.keras"
KERNEL = "model_weights/y/y/kernel:0"


def refusal(path):
    with pytest.raises(tflower.Error) as failure:
        files.read(path)
    return str(failure.value)


@pytest.fixture
def saved(copy_of):
    return copy_of("keras_files/classifier.h5", "model.h5")


def test_every_layer_that_is_code_is_refused_by_name_and_not_run(cli, tmp_path, monkeypatch):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    (tmp_path / "planted.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    compiled = base64.b64encode(marshal.dumps(compile(code, "", "exec"))).decode()
    function = {"module": "planted", "class_name": "function", "config": "relu"}
    layers = {
        "inline": ("keras.layers", "Lambda", {"function": [compiled, None, None]}),
        "custom": (None, "Mine", {}),
        "namesake": ("planted", "Dense", {"units": 1}),
        "activation": ("keras.layers", "Dense", {"units": 1, "activation": function}),
        "wrapped": ("keras.layers", "TimeDistributed", {"layer": function}),
        "loader": ("keras.layers", "TFSMLayer", {"filepath": str(tmp_path)}),
    }
    with zipfile.ZipFile(EXAMPLE) as source, zipfile.ZipFile("model.keras", "w") as archive:
        config = json.loads(source.read("config.json"))
        config["config"]["layers"] += [
            {"module": module, "class_name": kind, "config": {"name": name, **settings}}
            for name, (module, kind, settings) in layers.items()
        ]
        archive.writestr("config.json", json.dumps(config))
        for name in ("metadata.json", "model.weights.h5"):
            archive.writestr(name, source.read(name))
    outcome = cli("convert", "model.keras", "-o", "model.tflite", "--json")
    found = outcome.json["diagnostics"]
    assert outcome.status == 1 and not (tmp_path / "ran").exists()
    assert {x["node"]: x["code"] for x in found} == dict.fromkeys(layers, "custom-object")
    assert all("custom_objects" in x["hint"] for x in found)


def virtual(file, other):
    layout = h5py.VirtualLayout((4, 2), "f4")
    layout[:] = h5py.VirtualSource(other, "x", (4, 2))
    file.create_virtual_dataset(KERNEL, layout)


ELSEWHERE = {
    "link": lambda file, other: file.update({KERNEL: h5py.ExternalLink(other, "x")}),
    "soft link": lambda file, other: file.update({KERNEL: h5py.SoftLink("/optimizer_weights")}),
    "storage": lambda file, other: file.create_dataset(KERNEL, (4, 2), "f4", external=other),
    "virtual": virtual,
}


@pytest.mark.parametrize("way", ELSEWHERE)
def test_a_weight_that_is_elsewhere_is_refused(saved, tmp_path, way):
    with h5py.File(other := str(tmp_path / "other.h5"), "w") as file:
        file["x"] = np.ones((4, 2), np.float32)
    with h5py.File(saved, "a") as file:
        del file[KERNEL]
        ELSEWHERE[way](file, other)
    assert KERNEL in (message := refusal(saved))
    assert ("is a link" if "link" in way else "stored in another file") in message


def test_a_small_file_cannot_claim_huge_weights(saved):
    with h5py.File(saved, "a") as file:
        file.create_dataset("model_weights/huge", (1 << 20, 1 << 20), "f4", chunks=True)
    assert "too-large" in refusal(saved)


def test_a_file_of_weights_says_that_it_is_one(saved, tmp_path):
    with h5py.File(saved) as whole, h5py.File(tmp_path / "old.h5", "w") as weights:
        weights.attrs.update(whole["model_weights"].attrs)
    with zipfile.ZipFile(EXAMPLE) as archive:
        archive.extract("model.weights.h5", tmp_path)
    for name in ("old.h5", "model.weights.h5"):
        assert "only weights" in refusal(tmp_path / name)


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_a_truncated_file_is_refused(saved, suffix):
    whole = (saved if suffix == ".h5" else EXAMPLE).read_bytes()
    saved.write_bytes(whole[: len(whole) // 2])
    assert "not a whole Keras model" in refusal(saved)


def test_a_missing_weight_is_not_left_at_zero(saved):
    with h5py.File(saved, "a") as file:
        file["model_weights/y"].attrs["weight_names"] = ["y/kernel:0"]
    with pytest.raises(tflower.Error, match="weights do not fit this Dense"):
        tflower.convert(saved)


def test_an_unzipped_archive_is_the_same_model(tmp_path):
    with zipfile.ZipFile(EXAMPLE) as archive:
        archive.extractall(tmp_path)
    found = files.read(Located(tmp_path).path)
    np.testing.assert_equal(tuple(found), tuple(files.read(EXAMPLE)))


def test_without_keras_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras", None)
    with pytest.raises(tflower.Error, match=r"\[keras\]"):
        tflower.load(EXAMPLE)
