"""Saves Keras application models, with random weights, as SavedModels. Needs TensorFlow.

python benchmarks/build_keras_models.py build/models MobileNetV2 ResNet50

A name that ends in .keras is saved in that format.
"""

import argparse
from pathlib import Path

import keras

DEFAULT_MODELS = ["MobileNetV2", "EfficientNetB0", "ResNet50", "ConvNeXtTiny", "MobileNetV2.keras"]


def build(name):
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None)
    # Batch norm starts with equal values in every channel, which a converter would store just once.
    for weight in model.weights:
        if weight.ndim == 1:
            weight.assign_add(keras.random.uniform(weight.shape, 0, 0.1))
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=DEFAULT_MODELS, help="in keras.applications")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        path = arguments.folder / name
        model = build(path.stem)
        if path.suffix:
            model.save(path)
        else:
            model.export(str(path), verbose=False)
        print(f"{path}: {model.count_params():,} weights")
        keras.backend.clear_session()


if __name__ == "__main__":
    main()
