"""TensorFlow 1 training graphs take the steps that TensorFlow took."""

import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.api.test_state import recorded_calls, replay
from tests.support.running import assert_matches

each_graph = pytest.mark.parametrize("name", ["tf1_training_convnet", "tf1_training_embedding"])


@each_graph
def test_on_the_interpreter(models, name):
    model, calls = tflower.load(models / name), recorded_calls(models / name)
    assert calls[-1][2]["loss"] < calls[0][2]["loss"]
    for _, feed, expected in calls:
        assert_matches(model.run(feed), expected)


@each_graph
def test_on_litert(models, name):
    converted = tflower.convert(models / name)
    replay(Interpreter(model_content=bytes(converted)), recorded_calls(models / name))


def test_on_xla(models):
    converted = tflower.convert(models / "tf1_training_convnet", "stablehlo")
    assert converted.report["verification"]["status"] == "verified"
