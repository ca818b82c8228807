"""Models that are in the caller's own Keras. Importing that is for good, so it gets a process."""

import os
import subprocess
import sys

SCRIPT = """
import keras, numpy as np, tflower
from tflower import lite

class Scale(keras.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "normal")

    def call(self, x):
        return x * self.gain

def double(x):
    return 2 * x

z, a = keras.Input((3,), name="z"), keras.Input((2, 4), dtype="int64", name="a")
h = keras.layers.Embedding(5, 3)(keras.layers.Flatten()(a))
h = keras.layers.Bidirectional(keras.layers.LSTM(2))(keras.layers.MultiHeadAttention(2, 2)(h, h))
y = keras.layers.Concatenate()([z, h])
model = keras.Model([z, a], keras.layers.Lambda(double, name="y")(Scale()(y)))
feed = {"z": np.float32([[1, 2, 3]]), "a": np.int64([[[0, 1, 2, 3], [4, -1, 2, 0]]])}
expected = model(list(feed.values()))

converter = lite.TFLiteConverter.from_keras_model(model)
interpreter = lite.Interpreter(model_content=converter.convert())
assert converter.report["verification"]["status"] == "verified"
assert converter.report["ops"]["SOFTMAX"] == 1
assert [x["shape"].size for x in interpreter.get_input_details()] == [2, 3]
np.testing.assert_allclose(interpreter.get_signature_runner()(**feed)["y"], expected, atol=1e-6)

model.save("model.keras")
shapes = {name: x.shape for name, x in feed.items()}
loaded = tflower.load("model.keras", inputs=shapes, custom_objects={"Scale": Scale, "y": double})
np.testing.assert_allclose(loaded.run(feed)["y"], expected, atol=1e-6)
assert tflower.convert(loaded, verify=False).report["ops"]["UNIDIRECTIONAL_SEQUENCE_LSTM"] == 2
"""


def test_a_live_model_and_custom_objects(tmp_path):
    settings = os.environ | {"KERAS_BACKEND": "jax", "KERAS_HOME": str(tmp_path)}
    settings["KERAS_X64_MODE"] = "explicit_x64"
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=settings, check=True)
