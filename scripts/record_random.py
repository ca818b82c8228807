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


def generator_ops(path):
    """The ops that draw straight from a generator's state, as older versions saved them."""
    model = tf.Module()
    model.generator = tf.random.Generator.from_state([-2000, 5, -77], "philox")

    @signature(None)
    def draw(x):
        ops, state = tf.raw_ops, {"resource": model.generator.state.handle, "algorithm": 1}
        ops.RngSkip(**state, delta=3)
        sized = state | {"shape": tf.shape(x)}
        return {
            "heads": model.generator.binomial([4, 2], [5.0, 90.0], 0.4),
            "uniform": x + ops.StatefulUniform(**sized),
            "normal": ops.StatefulStandardNormalV2(**sized),
            "truncated": ops.StatefulTruncatedNormal(**sized),
            "bits": ops.StatefulUniformFullInt(**sized, dtype=tf.int32),
            "dice": ops.StatefulUniformInt(**sized, minval=1, maxval=7),
            "split": model.generator.make_seeds(2),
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
        for build in (generator, generator_ops, augmentation):
            build(Path(build.__name__))


if __name__ == "__main__":
    main()
