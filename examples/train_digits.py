"""Trains the example: a small CNN that reads noisy seven-segment digits. Needs TensorFlow.

python examples/train_digits.py

Beside this script it writes `digits.keras`, the SavedModel `digits/`, some held-out images, and
their labels. The same images go in `digit_images/` as PNG files.
"""

import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

FOLDER = Path(__file__).parent
SIZE = 20
KEPT_IMAGES = 32

# Each segment's ends, as (x, y) in a digit that is centred on 0, 1 wide and 2 high.
SEGMENTS = {
    "a": [(-0.5, -1), (0.5, -1)],
    "b": [(0.5, -1), (0.5, 0)],
    "c": [(0.5, 0), (0.5, 1)],
    "d": [(-0.5, 1), (0.5, 1)],
    "e": [(-0.5, 0), (-0.5, 1)],
    "f": [(-0.5, -1), (-0.5, 0)],
    "g": [(-0.5, 0), (0.5, 0)],
}
DIGITS = "abcdef bc abdeg abcdg bcfg acdfg acdefg abc abcdefg abcdfg".split()


def draw(digit, random):
    """At a random size, slant and place, under noise. Pixels run from 0 to 255."""
    pixels = np.stack(np.meshgrid(np.arange(SIZE), np.arange(SIZE)), -1)
    slant = np.array([[1, 0], [random.uniform(-0.25, 0.25), 1]])
    scale, centre = random.uniform(5, 7.5, 2), SIZE / 2 + random.uniform(-2, 1, 2)
    distance = np.full((SIZE, SIZE), np.inf)
    for segment in DIGITS[digit]:
        start, end = np.array(SEGMENTS[segment]) @ slant * scale + centre
        along = np.clip((pixels - start) @ (end - start) / np.sum((end - start) ** 2), 0, 1)
        nearest = start + along[..., None] * (end - start)
        distance = np.minimum(distance, np.linalg.norm(pixels - nearest, axis=-1))
    ink = random.uniform(0.5, 0.9) * np.exp(-((distance / random.uniform(0.7, 1.2)) ** 2))
    return np.round(255 * np.clip(ink + random.normal(0.1, 0.15, ink.shape), 0, 1))


def data_set(count, seed):
    random = np.random.default_rng(seed)
    labels = random.integers(0, len(DIGITS), count)
    return np.float32([draw(digit, random) for digit in labels])[..., None], labels


def network():
    layers = [keras.Input((SIZE, SIZE, 1), name="image"), keras.layers.Rescaling(1 / 255)]
    for filters, stride in [(8, 1), (16, 2), (16, 2)]:
        layers += [
            keras.layers.Conv2D(filters, 3, stride, padding="same", use_bias=False),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
        ]
    head = keras.layers.Dense(len(DIGITS), activation="softmax", name="probabilities")
    return keras.Sequential([*layers, keras.layers.Flatten(), head])


def save(model, folder):
    """Only the weights and one signature, with no optimizer state."""

    @tf.function(input_signature=[tf.TensorSpec((None, SIZE, SIZE, 1), name="image")])
    def serve(image):
        probabilities = model(image, training=False)
        return {"digit": tf.argmax(probabilities, -1), "probabilities": probabilities}

    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(module, str(folder), signatures=serve)
    (folder / "assets").rmdir()


def save_keras(weights, path):
    """A new model has no optimizer state to save."""
    model = network()
    model.set_weights(weights)
    model.save(path)


def save_pictures(images, labels, folder):
    """As PNG files, in a folder for each class."""
    shutil.rmtree(folder, ignore_errors=True)
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(image[..., 0])).save(folder / str(label) / f"{index:02}.png")


def main():
    keras.utils.set_random_seed(0)
    model = network()
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    model.fit(*data_set(8000, seed=1), batch_size=64, epochs=5, verbose=2)
    images, labels = data_set(2000, seed=2)
    accuracy = np.mean(np.argmax(model(images), -1) == labels)
    print(f"held-out accuracy: {accuracy:.1%} of {len(labels)} images")
    save(model, FOLDER / "digits")
    save_keras(model.get_weights(), FOLDER / "digits.keras")
    np.savez_compressed(FOLDER / "digits_inputs.npz", image=images[:KEPT_IMAGES])
    np.savez_compressed(FOLDER / "digits_labels.npz", digit=labels[:KEPT_IMAGES])
    save_pictures(images[:KEPT_IMAGES], labels[:KEPT_IMAGES], FOLDER / "digit_images")


if __name__ == "__main__":
    main()
