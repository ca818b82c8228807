"""The ops that update variables, against two successive calls that TensorFlow made."""

import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.api.test_state import recorded_calls, replay
from tests.support.running import assert_matches


def test_the_interpreter_follows_tensorflow(models):
    model = tflower.load(models / "optimizers")
    for signature, feed, expected in recorded_calls(models / "optimizers"):
        assert_matches(model.run(feed, signature=signature), expected)


def test_the_decompositions_follow_tensorflow_on_litert(models):
    signatures = ["dense", "sparse", "scatter"]
    converted = tflower.convert(tflower.load(models / "optimizers", signatures=signatures))
    calls = [call for call in recorded_calls(models / "optimizers") if call[0] in signatures]
    replay(Interpreter(model_content=bytes(converted)), calls)


def test_a_sparse_step_on_rows_that_repeat_is_refused(models):
    with pytest.raises(tflower.Error, match="its indices may repeat"):
        tflower.convert(tflower.load(models / "optimizers", signatures=["repeated"]))
