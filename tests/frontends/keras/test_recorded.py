"""Files that Keras 2 and 3 saved, against their results on TensorFlow."""

import json
import zipfile

import numpy as np
import pytest

import tflower
from tests.support.running import run_litert
from tests.support.sampling import sample

BUNDLES = """
    images_2.h5 images_2.keras images_3.h5 images_3.keras masks_2.h5 masks_2.keras masks_3.keras
    sequences_2.h5 sequences_3.keras
""".split()


def recorded(path):
    """Each call's feed and outputs."""
    return [
        [{name: np.array(x) for name, x in side.items()} for side in call]
        for call in json.loads(path.with_suffix(".json").read_text())
    ]


def typed(feed):
    dtype = np.int32 if "y" in feed else np.float32
    return {name: x.astype(dtype) for name, x in feed.items()}


def assert_same(found, expected):
    """Names every case that differs."""
    assert {k: x.shape for k, x in found.items()} == {k: x.shape for k, x in expected.items()}
    assert not [k for k, x in expected.items() if not np.allclose(found[k], x, 1e-4, 2e-5)]


@pytest.mark.parametrize("name", sample(BUNDLES, lambda name: {"2" in name}))
def test_layers_compute_what_they_did_on_tensorflow(models, name):
    model = tflower.load(path := models / "keras_files" / name)
    [(feed, expected)] = recorded(path)
    assert_same(model.run(typed(feed)), expected)
    assert_same(run_litert(tflower.convert(model, verify=False), typed(feed)), expected)


def as_keras_3_10(source, path, case, trained=""):
    """One case of a bundle. That version recorded `training=True` for the `trained` class."""
    with zipfile.ZipFile(source) as new, zipfile.ZipFile(path, "w") as old:
        config = json.loads(new.read("config.json"))
        config["config"]["output_layers"] = [[case, 0, 0]]
        for layer in config["config"]["layers"]:
            if layer["class_name"] == trained:
                layer["inbound_nodes"][0]["kwargs"]["training"] = True
        old.writestr("config.json", json.dumps(config))
        old.writestr("metadata.json", json.dumps({"keras_version": "3.10.0"}))
        old.writestr("model.weights.h5", new.read("model.weights.h5"))
    return tflower.load(path)


def test_augmentation_in_an_older_file_is_idle(models, tmp_path):
    source, case = models / "keras_files/images_3.keras", "case_augmentation"
    model = as_keras_3_10(source, tmp_path / "old.keras", case, "RandomFlip")
    [(feed, _)] = recorded(source)
    assert_same(model.run(typed(feed)), {case: feed["x"]})


def test_an_older_file_keeps_its_mask_after_a_recurrent_layer(models, tmp_path):
    source = models / "keras_files/masks_3.keras"
    model = as_keras_3_10(source, tmp_path / "old.keras", "case_both_ways")
    padded, bare = (dict.fromkeys("xy", np.int32([x])) for x in ([1, 2, 0, 0], [1, 2]))
    assert_same(model.run(padded), model.run(bare))


def test_a_compiled_and_nested_model_is_verified_against_keras(models):
    converted = tflower.convert(path := models / "keras_files/classifier.h5")
    assert converted.report["verification"]["status"] == "verified"
    assert converted.report["ops"] == {"FULLY_CONNECTED": 2}
    [(feed, expected)] = recorded(path)
    assert_same(run_litert(converted, typed(feed)), expected)


def test_a_stateful_layer_keeps_its_state(models):
    model = tflower.load(path := models / "keras_files/stateful.h5")
    for feed, expected in recorded(path):
        assert_same(model.run(typed(feed)), expected)
    assert tflower.convert(model).report["verification"]["status"] == "verified"


def test_a_skip_connection_takes_images_of_any_size_that_fits(models):
    model = tflower.load(path := models / "keras_files/skip_connection.keras")
    [(feed, expected)] = recorded(path)
    assert_same(run_litert(tflower.convert(model, verify=False), typed(feed)), expected)
