"""Each of these once gave a wrong file. With its fix taken out, verification alone must stop it."""

import numpy as np
import pytest

import tflower
from tests.verify.test_inputs import model
from tflower.backends.tflite import pipeline
from tflower.backends.tflite.precision.passes import narrow_float64
from tflower.building import ops
from tflower.frontends.tensorflow import importer
from tflower.ops.core.builder import TfBuilder
from tflower.ops.media import combined_suppression


def without(name, instead=None):
    """Takes a pass out of the pipeline to TFLite, or puts another in its place."""

    def undo(monkeypatch):
        passes = [instead if x is getattr(pipeline, name) else x for x in pipeline.PASSES]
        monkeypatch.setattr(pipeline, "PASSES", [x for x in passes if x])

    return undo


def best_by_decayed_score(monkeypatch):
    """Soft suppression took the best of the decayed scores, though decay raises a negative one."""
    call = TfBuilder.call

    def spoilt(tf, name, *operands, **attrs):
        if name == "ArgMax" and (lower := operands[0].producer("tf.Minimum")):
            operands = lower.operands[0], *operands[1:]
        return call(tf, name, *operands, **attrs)

    monkeypatch.setattr(TfBuilder, "call", spoilt)


def first_of_equal_scores(monkeypatch):
    def never(tf, scores, least_score):
        return tf.Fill([tf.size(scores, 0)], False)

    monkeypatch.setattr(combined_suppression, "_are_retraced", never)


def guarded_ratio(a, b):
    return ops.select_v2(ops.is_finite(a / b), a / b, 0)


def gaps(x):
    return ops.cast(x - ops.min(x, [0]), "float32")


def soft_suppression(boxes, scores):
    return ops.non_max_suppression_v5(boxes, scores, 10, 0.5, -np.inf, 0.5)[0]


def suppression_by_class(boxes, scores):
    return ops.combined_non_max_suppression(boxes, scores, 5, 10, 0.5, 0.1)[0]


FIXES = {
    "infinity": (guarded_ratio, {"a": [8], "b": [8]}, without("keep_extremes")),
    "empty softmax": (ops.softmax, {"x": [2, None]}, without("guard_empty_tensors")),
    "float64": (gaps, {"x": ([8], "float64")}, without("keep_float64", narrow_float64)),
    "negative scores": (
        soft_suppression,
        {"boxes": [12, 4], "scores": [12]},
        best_by_decayed_score,
    ),
    "tied scores": (
        suppression_by_class,
        {"boxes": [1, 12, 1, 4], "scores": [1, 12, 2]},
        first_of_equal_scores,
    ),
}


@pytest.mark.parametrize("name", FIXES)
def test_default_verification_refuses_the_old_file(monkeypatch, name):
    formula, inputs, undo = FIXES[name]
    source = model(formula, **inputs)
    assert tflower.convert(source).report["verification"]["status"] == "verified"
    undo(monkeypatch)
    with pytest.raises(tflower.VerificationError):
        tflower.convert(source)


def test_a_detector_that_became_its_placeholder_is_refused(cli, models, monkeypatch):
    monkeypatch.setattr(importer, "replace_placeholders", lambda module: None)
    outcome = cli("convert", models / "ssd", "-o", "m.tflite")
    assert outcome.status == 3 and "TFLite_Detection_PostProcess" in outcome.stderr
