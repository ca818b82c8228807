"""Converts live TensorFlow objects with `tflower.lite`. Needs TensorFlow, tf_keras and tflower.

Give `first` as an argument to import tflower before TensorFlow.
"""

import importlib
import sys

import numpy as np

for name in ["tflower.lite", "tensorflow"][:: 1 if "first" in sys.argv else -1]:
    importlib.import_module(name)

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402
import tf_keras  # noqa: E402

import tflower  # noqa: E402
from tflower import lite  # noqa: E402

FEEDS = [np.float32([[1, 2, 3]]), np.float32([[4, -5]])]


def check(what, converter, expected):
    """Feeds by position, as scripts do: the inputs are declared against the alphabet."""
    interpreter = lite.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    for details, feed in zip(interpreter.get_input_details(), FEEDS, strict=True):
        interpreter.set_tensor(details["index"], feed)
    interpreter.invoke()
    found = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    np.testing.assert_allclose(found, expected, atol=0.05 if converter.optimizations else 1e-5)
    print("ok:", what)


for library in (keras, tf_keras):
    inputs = [library.Input((3,), name="z"), library.Input((2,), name="a")]
    model = library.Model(inputs, library.layers.Dense(2)(library.layers.concatenate(inputs)))
    check(library.__name__, converter := lite.TFLiteConverter.from_keras_model(model), model(FEEDS))
    [found] = tflower.load(model).run(dict(zip("za", FEEDS, strict=True))).values()
    np.testing.assert_allclose(found, model(FEEDS), atol=1e-5)
    tflower.convert(library.Sequential([library.Input((3,)), library.layers.Dense(2)]))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec = tf.lite.TargetSpec([tf.lite.OpsSet.TFLITE_BUILTINS_INT8])
    converter.representative_dataset = lambda: [list(map(tf.constant, FEEDS))]
    check(f"{library.__name__} in int8", converter, model(FEEDS))

weights = tf.Variable(np.ones((3, 2), np.float32))
function = tf.function(lambda z, a: z @ weights + a).get_concrete_function(*map(tf.constant, FEEDS))
check("functions", lite.TFLiteConverter.from_concrete_functions([function]), [[10, 1]])

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    z, a = (
        tf.compat.v1.placeholder(tf.float32, x.shape, n) for x, n in zip(FEEDS, "za", strict=True)
    )
    y = z @ tf.Variable(np.ones((3, 2), np.float32)) + a
    session.run(tf.compat.v1.global_variables_initializer())
    check("session", lite.TFLiteConverter.from_session(session, [z, a], [y]), [[10, 1]])
