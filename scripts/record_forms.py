"""Builds the models in tests/fixtures/ whose signatures are absent or unusual. Needs TensorFlow.

python scripts/record_forms.py
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from record_fixtures import floats, packed_as, record, record_saved_model

v1 = tf.compat.v1


def checkpointed(path):
    """Two checkpoints of a graph that trains. The recording is of the later one."""
    feed = {"x": floats(2, 3)}
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, (None, 3), "x")
        weights = v1.Variable(floats(3, 2), use_resource=False)
        y = tf.tanh(x @ weights + v1.Variable(floats(2), use_resource=True), "y")
        train = v1.train.MomentumOptimizer(0.5, 0.9).minimize(tf.reduce_sum(y))
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver()
        for step in (9, 10):
            session.run(train, {x: feed["x"]})
            saver.save(session, f"{path}/model.ckpt", step)
        record(path, {"serving_default": (feed, {"y": session.run(y, {x: feed["x"]})})})


class Callable(tf.Module):
    def __init__(self):
        self.weights, self.offset = tf.Variable(floats(3, 2)), tf.constant(floats(2))
        contents = tf.lookup.KeyValueTensorInitializer(["a", "b"], [5, 7])
        self.table = tf.lookup.StaticHashTable(contents, -1)

    @tf.function
    def __call__(self, x, training=False):
        return x @ self.weights + self.offset + float(training)

    @tf.function
    def look_up(self, features):
        return {"number": self.table.lookup(features["word"]) * features["count"]}


def callable_functions(path):
    module, x = Callable(), floats(2, 3)
    for training in (True, False):
        module.__call__.get_concrete_function(tf.TensorSpec([None, 3]), training)
    features = {"word": tf.constant(["b", "c"]), "count": tf.constant([2, 3])}
    calls = {"serving_default": ({"x": x}, {"output_0": module(x)})}
    record(path, calls | {"look_up": (features, module.look_up(features))})
    tf.saved_model.save(module, str(path))


class Setting(tf.Module):
    """`put` has no outputs, and is all that writes the variable."""

    def __init__(self):
        self.offset = tf.Variable(1.0)

    @tf.function(input_signature=[tf.TensorSpec([2], name="x")])
    def __call__(self, x):
        return {"y": x + self.offset}

    @tf.function(input_signature=[tf.TensorSpec([], name="value")])
    def put(self, value):
        self.offset.assign(value)
        return {}


def silent_signature(path):
    """The recording is of `put`, and then the other."""
    module = Setting()
    tf.saved_model.save(module, f"{path}_functions", signatures={})
    tf.saved_model.save(module, str(path), {"serving_default": module.__call__, "put": module.put})
    record_saved_model(path, put={"value": np.float32(5)}, serving_default={"x": floats(2)})


def main():
    with packed_as("forms"):
        for build in (checkpointed, callable_functions, silent_signature):
            build(Path(build.__name__))


if __name__ == "__main__":
    main()
