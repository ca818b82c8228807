"""Records tests/fixtures/tflite.tar.xz: tiny files as TensorFlow's own converter writes them."""

import io
import tarfile
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras as keras

ARCHIVE = Path(__file__).resolve().parent.parent / "tests/fixtures/tflite.tar.xz"
RANDOM = np.random.RandomState(0)
layers = keras.layers


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def spec(name, *shape, dtype=tf.float32):
    return tf.TensorSpec(shape, dtype, name)


def converter_for(function, *specs, owner=None):
    traced = tf.function(function, input_signature=specs)
    owner = owner or tf.Module()
    owner.call = traced
    return tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()], owner)


def cnn(batch=None):
    image = keras.Input((8, 8, 3), batch, name="image")
    x = layers.Conv2D(8, 3, padding="same", activation="relu6")(image)
    x = x + layers.DepthwiseConv2D(3, padding="same", dilation_rate=2)(x)
    x = layers.Conv2DTranspose(4, 2, 2)(layers.MaxPool2D()(x))
    x = layers.Concatenate()([x, layers.LeakyReLU()(x)])
    x = layers.Dense(160, "tanh")(layers.GlobalAveragePooling2D()(x))
    return tf.lite.TFLiteConverter.from_keras_model(keras.Model(image, layers.Dense(8)(x)))


def quantized(activations=None, interface=None, weights=None):
    converter = cnn()
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if activations:
        converter.representative_dataset = lambda: ([floats(1, 8, 8, 3)] for _ in range(20))
        converter.target_spec.supported_ops = [activations]
    if interface:
        converter.inference_input_type = converter.inference_output_type = interface
    converter.target_spec.supported_types = [weights] if weights else []
    return converter


def recurrent(layer, batch=2):
    x = keras.Input((3, 4), batch, name="x")
    return tf.lite.TFLiteConverter.from_keras_model(keras.Model(x, layer(x)))


def sparse():
    dense = layers.Dense(16, use_bias=False)
    model = keras.Sequential([keras.Input((32,), 1, name="x"), dense])
    dense.set_weights([floats(32, 16) * np.repeat(floats(8, 16) > 0.6, 4, 0)])
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    return converter


def assorted():
    table = floats(10, 4)

    def call(x, ids):
        return {
            "norm": tf.nn.l2_normalize(x, -1),
            "select": tf.compat.v1.where(x > 0, x, tf.zeros_like(x)),
            "sum": tf.add_n([x, tf.sin(x), tf.nn.gelu(x)]),
            "rows": tf.nn.embedding_lookup(table, ids),
            "segments": tf.math.segment_sum(x, [0, 0, 1]),
            "slice": x[1, None, ::-2],
            "unit": tf.clip_by_value(x, 0, 1),
            "top": tf.math.top_k(x, 2).indices,
            "swish": x * tf.nn.relu6(x + 3) * (1 / 6),
            "branch": tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: tf.exp(x)),
        }

    return converter_for(call, spec("x", 3, 4), spec("ids", None, dtype=tf.int32))


def counter():
    owner = tf.Module()
    owner.total = tf.Variable([1.0, 2.0])
    return converter_for(lambda x: {"total": owner.total.assign_add(x)}, spec("x", 2), owner=owner)


def flex():
    converter = converter_for(lambda x: {"y": tf.roll(tf.math.erf(x), 1, 0)}, spec("x", 3))
    converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    return converter


OPS = tf.lite.OpsSet
CONVERTERS = {
    "float": cnn,
    "float16": lambda: quantized(weights=tf.float16),
    "dynamic": quantized,
    "int8": lambda: quantized(OPS.TFLITE_BUILTINS_INT8, tf.int8),
    "uint8_interface": lambda: quantized(OPS.TFLITE_BUILTINS_INT8, tf.uint8),
    "int16": lambda: quantized(OPS.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8),
    "lstm": lambda: recurrent(layers.LSTM(5, return_sequences=True)),
    "gru": lambda: recurrent(layers.GRU(5)),
    "sparse": sparse,
    "assorted": assorted,
    "counter": counter,
    "flex": flex,
}

if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name, converter in CONVERTERS.items():
            member, data = tarfile.TarInfo(f"{name}.tflite"), converter().convert()
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
