"""Builds the models in tests/fixtures/ that keep a seed in a variable. Needs TensorFlow and Keras.

python scripts/record_random.py

Their successive calls are recorded as in record_stateful.py.
"""

from pathlib import Path

import keras
import tensorflow as tf
from record_fixtures import floats, packed_as
from record_stateful import record_calls, save_tf2, signature


def generator(path):
    """The low half of its counter overflows in the second call."""
    model = tf.Module()
    model.generator = tf.random.Generator.from_state([-2000, 5, -77], "philox")

    @signature(None)
    def draw(x):
        return {
            "noisy": x + model.generator.normal(tf.shape(x)),
            "dice": model.generator.uniform([4], 1, 7, tf.int32),
        }

    save_tf2(path, model, draw, [("serving_default", {"x": floats(n)}) for n in (3, 5, 2)])


def augmentation(path):
    layers = [
        keras.Input((6, 5, 3), name="x"),
        keras.layers.RandomFlip(seed=1),
        keras.layers.RandomRotation(0.2, seed=2),
        keras.layers.RandomBrightness(0.2, (-2, 2), seed=3),
        keras.layers.MixUp(seed=4),
    ]
    keras.Sequential(layers).export(str(path), verbose=False)
    loaded = tf.saved_model.load(str(path))
    calls = [("serving_default", {"x": floats(batch, 6, 5, 3)}) for batch in (3, 1, 4)]
    record_calls(path, lambda key, feed: loaded.signatures[key](x=tf.constant(feed["x"])), calls)


def main():
    with packed_as("random"):
        for build in (generator, augmentation):
            build(Path(build.__name__))


if __name__ == "__main__":
    main()
