"""Saves small Keras models in tests/fixtures/keras.tar.xz, with their results on TensorFlow.

python scripts/record_keras.py        Needs TensorFlow and tf_keras.

Starting Keras takes seconds, so a file holds many cases: each is one output of its model.
"""

import json

import keras as k3
import numpy as np
import tensorflow as tf
import tf_keras as k2
from record_fixtures import packed_as
from tf_keras.src.engine.base_layer import TensorFlowOpLayer

RANDOM = np.random.default_rng(0)


def chain(*layers):
    def call(x):
        for layer in layers:
            x = layer(x)
        return x

    return call


def image_cases(keras):
    """Each takes a batch of 6x8x4."""
    L = keras.layers

    def nested(trainable):
        x = keras.Input((6, 8, 4))
        first = L.Conv2D(4, 1, trainable=False)
        model = keras.Model(x, chain(first, L.BatchNormalization(), L.Conv2D(4, 1))(x))
        model.trainable = trainable
        first.trainable = False
        return model

    def shared(x):
        layer, model = L.Conv2D(4, 1), nested(True)
        return model(layer(model(layer(x))))

    cases = {
        "conv": L.Conv2D(2, 3, strides=2, padding="same", activation="relu"),
        "conv_groups": L.Conv2D(4, 2, groups=2, dilation_rate=2),
        "depthwise": L.DepthwiseConv2D(3, depth_multiplier=2, padding="same"),
        "separable": L.SeparableConv2D(3, 3, strides=2),
        "transposed": L.Conv2DTranspose(2, 3, strides=2, padding="same"),
        "transposed_valid": L.Conv2DTranspose(2, 3, strides=2),
        "batch_norm": L.BatchNormalization(),
        "batch_norm_axis": L.BatchNormalization(axis=1, scale=False),
        "layer_norm": L.LayerNormalization(axis=[1, 3]),
        "group_norm": L.GroupNormalization(2),
        "unit_norm": L.UnitNormalization(),
        "normalization": L.Normalization(),
        "given_normalization": L.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1]),
        "rescaling": L.Rescaling([0.5, 1.0, 2.0, 3.0], offset=-1),
        "max_pool": L.MaxPooling2D(3, 2, padding="same"),
        "average_pool": L.AveragePooling2D(3, 2, padding="same"),
        "global_pools": lambda x: L.GlobalMaxPooling2D()(x) + L.GlobalAveragePooling2D()(x),
        "flatten_channels_first": L.Flatten(data_format="channels_first"),
        "layout": chain(
            L.ZeroPadding2D(((0, 1), (2, 0))), L.Cropping2D(((1, 0), (0, 3))), L.Permute((2, 1, 3))
        ),
        "up_nearest": L.UpSampling2D((2, 1)),
        "up_bilinear": L.UpSampling2D(2, interpolation="bilinear"),
        "resizing": L.Resizing(4, 5),
        "resizing_nearest": L.Resizing(5, 11, interpolation="nearest"),
        "center_crop": L.CenterCrop(3, 5),
        "augmentation": chain(L.RandomFlip(), L.RandomRotation(0.2), L.RandomZoom(0.2)),
        "noise": chain(L.GaussianNoise(1.0), L.SpatialDropout2D(0.5), L.Dropout(0.5)),
        "prelu": L.PReLU(shared_axes=[1, 2]),
        "leaky": L.LeakyReLU(0.1),
        "capped_relu": L.ReLU(1.5, 0.25, 0.5),
        "nested_partly_frozen": nested(True),
        "nested_frozen": nested(False),
        "nested_sequential": keras.Sequential([keras.Sequential([L.Dense(2)]), L.Dense(3)]),
        "shared": shared,
        "steps_of_model": L.TimeDistributed(keras.Sequential([L.Conv1D(2, 3), L.Flatten()])),
    }
    names = "elu exponential gelu hard_sigmoid mish selu softmax softplus softsign swish"
    return cases | {f"as_{name}": L.Dense(1 + (name == "softmax"), name) for name in names.split()}


def sequence_cases(keras):
    """Each takes a batch of any number of steps of 4."""
    L = keras.layers

    def with_state(x):
        _, *state = L.LSTM(3, return_state=True)(x)
        return L.LSTM(3, return_sequences=True)(x, initial_state=state)

    return {
        "lstm": L.LSTM(3, dropout=0.5, recurrent_dropout=0.5),
        "old_lstm": L.LSTM(3, recurrent_activation="hard_sigmoid", return_sequences=True),
        "gru": L.GRU(3, return_sequences=True, go_backwards=True),
        "old_gru": L.GRU(3, reset_after=False),
        "simple": L.SimpleRNN(3),
        "stacked": L.RNN([L.LSTMCell(2), L.GRUCell(3)]),
        "both_ways": L.Bidirectional(L.GRU(2, return_sequences=True), merge_mode="sum"),
        "with_state": with_state,
        "causal_conv": L.Conv1D(2, 3, padding="causal", dilation_rate=2),
        "steps": L.TimeDistributed(L.Dense(2)),
        "attention": lambda x: L.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True),
        "dot": lambda x: L.Dot(2, normalize=True)([x, L.Dense(4)(x)]),
        "einsum": L.EinsumDense("abc,cd->abd", (None, 2), bias_axes="d"),
    }


def masked_cases(keras):
    """Each takes two batches of words, with 0 for padding."""
    L = keras.layers

    def embedded(function):
        return lambda *words: function(*(L.Embedding(5, 4, mask_zero=True)(x) for x in words))

    def pooled(layer):
        return embedded(lambda x, y: L.GRU(2)(layer([x, y])))

    def both_ways(**settings):
        return L.Bidirectional(L.LSTM(2, **settings))

    cases = {
        "average": lambda x, y: L.GlobalAveragePooling1D()(L.LayerNormalization()(L.Dense(2)(x))),
        "both_ways": lambda x, y: both_ways()(both_ways(return_sequences=True)(x)),
        "attention": lambda x, y: L.GRU(2, return_sequences=True)(L.Attention()([x, y])),
    }
    if keras is k2:
        cases |= {
            "turned": lambda x, y: both_ways(go_backwards=True)(x),
            "with_state": lambda x, y: L.GRU(2, return_sequences=True)(x, L.GRU(2)(y)),
            "heads": lambda x, y: L.MultiHeadAttention(2, 2)(x, y),
            "additive": lambda x, y: L.AdditiveAttention()([x, y], use_causal_mask=True),
            "steps": lambda x, y: L.GRU(2)(L.TimeDistributed(L.Dense(2))(x)),
            "dropped_by_operator": lambda x, y: L.GRU(2)(x * 2),
            "dropped_by_conv": lambda x, y: L.GRU(2)(L.Conv1D(2, 1)(x)),
            "unmasked_sum": lambda x, y: L.GRU(2)(L.Add()([x, y * 2])),
        }
    merges = ("Add", "Multiply", "Maximum", "Average", "Concatenate")
    return {name: embedded(x) for name, x in cases.items()} | {
        **{name.lower() + "_of_two": pooled(getattr(L, name)()) for name in merges},
        "joined_in_time": pooled(L.Concatenate(axis=1)),
    }


def node(op, *inputs, **attrs):
    """As TensorFlow 2.0 to 2.3 recorded a call."""
    name = f"{op}_{RANDOM.integers(10**6)}"
    definition = {"name": name, "op": op, "input": ["x"] * len(inputs), "attr": attrs}
    constants = {i: x for i, x in enumerate(inputs) if not hasattr(x, "node")}
    return TensorFlowOpLayer(definition, name, constants)([x for x in inputs if hasattr(x, "node")])


def keras_2_cases():
    """Each takes a batch of any number of steps of 4."""
    L = k2.layers
    floats, ints = {"T": {"type": "DT_FLOAT"}}, {"type": "DT_INT32"}
    masks = {"begin_mask": {"i": "3"}, "end_mask": {"i": "1"}, "shrink_axis_mask": {"i": "4"}}

    def time_major(layer):
        return lambda x: tf.transpose(layer(tf.transpose(x, [1, 0, 2])), [1, 0, 2])

    def heads(x):
        shape = tf.shape(x)
        return tf.reshape(x, [shape[0], shape[1] * 2, -1])

    settings = {"time_major": True, "return_sequences": True}
    return {
        "time_major": time_major(L.LSTM(2, **settings)),
        "time_major_both_ways": time_major(L.Bidirectional(L.GRU(2, **settings))),
        "thresholded": L.ThresholdedReLU(0.5),
        "slash/in/name": L.Dense(2, name="block/dense"),
        "arithmetic": lambda x: (1 - x) * [1.0, 2.0, 3.0, 4.0] / (tf.abs(x) + 1) ** 2,
        "slices": lambda x: x[:, ::-1, 1:3][..., tf.newaxis, 0],
        "sizes": heads,
        "by_length": lambda x: x / tf.cast(tf.shape(x)[1], tf.float32),
        "tiled": lambda x: tf.tile(x[:, :1], [1, tf.shape(x)[1], 1]),
        "parts": lambda x: tf.concat(tf.split(x, [1, -1], axis=-1)[::-1], axis=-1),
        "stack": lambda x: tf.stack(tf.unstack(x, axis=2)[1:], axis=1),
        "product": lambda x: tf.nn.softmax(tf.matmul(x, x, transpose_b=True), axis=1),
        "choice": lambda x: tf.where(x > 0, tf.clip_by_value(x, 0.2, 0.8), tf.nn.leaky_relu(x)),
        "reductions": lambda x: tf.reduce_max(x, [1], keepdims=True) + tf.math.l2_normalize(x, 2),
        "largest": lambda x: tf.cast(tf.argmax(x, axis=-1), tf.float32),
        "padded": lambda x: tf.pad(tf.gather(x, [3, 0], axis=2), [[0, 0], [1, 0], [0, 1]]),
        "squeezed": lambda x: tf.squeeze(tf.expand_dims(x, 1), axis=1),
        "node_sub": lambda x: node("Sub", np.float32(2), x, **floats),
        "node_mean": lambda x: node("Mean", x, 1, keep_dims={"b": True}, Tidx=ints, **floats),
        "node_concat": lambda x: node("ConcatV2", x, x * 2, 2, N={"i": "2"}, Tidx=ints, **floats),
        "node_slice": lambda x: node(
            "StridedSlice", x, [0, 0, 1], [0, 1, 2], [1, 1, 1], Index=ints, **masks, **floats
        ),
    }


def keras_3_cases():
    """Each takes a batch of any number of steps of 4."""
    ops = k3.ops
    return {
        "arithmetic": lambda x: (1 - x) * np.float32([1, 2, 3, 4]) / (ops.abs(x) + 1) ** 2,
        "slices": lambda x: x[:, ::-1, 1:3][..., None, 0],
        "parts": lambda x: ops.concatenate(ops.split(x, 2, axis=-1)[::-1], axis=-1),
        "largest": lambda x: ops.cast(ops.argmax(x, axis=-1), "float32"),
        "mean": lambda x: ops.mean(ops.softmax(x), axis=(1, 2)),
    }


def bundle(keras, cases, shape, names=("x",), dtype="float32"):
    inputs = [keras.Input(shape, name=name, dtype=dtype) for name in names]
    named = [
        keras.layers.Identity(name=f"case_{name}")(case(*inputs)) for name, case in cases.items()
    ]
    return keras.Model(inputs, named)


def floats(*shape):
    return {"x": RANDOM.normal(size=shape).astype(np.float32)}


def words():
    return {
        "x": np.int32([[1, 2, 3, 0, 0], [0, 0, 4, 1, 2], [3, 0, 1, 1, 0]]),
        "y": np.int32([[4, 0, 1, 2, 0], [1, 2, 3, 0, 0], [2, 2, 2, 2, 2]]),
    }


def stateful(keras):
    x = keras.Input((2, 3), batch_size=1, name="x")
    return keras.Model(x, keras.layers.LSTM(2, stateful=True, name="y")(x))


def skip_connection(keras):
    L, x = keras.layers, keras.Input((None, None, 1), name="x")
    inner = chain(L.MaxPooling2D(), L.MaxPooling2D(), L.Conv2D(1, 3, padding="same"))
    return keras.Model(x, L.Concatenate(name="y")([x, L.UpSampling2D(4)(inner(x))]))


def classifier():
    L = k2.layers
    base = k2.Sequential([L.Dense(4, input_shape=(3,)), L.BatchNormalization()], name="base")
    model = k2.Sequential([base, L.Dense(2, name="y", kernel_regularizer="l2")])
    model.compile("adam", lambda wanted, found: (wanted - found) ** 2)
    model.train_on_batch(np.ones((2, 3)), np.ones((2, 2)))
    return model


def models():
    """Each is a model, the formats to save it in, and the feeds of successive calls."""
    both = (".h5", ".keras")
    for name, keras, own in (("2", k2, keras_2_cases), ("3", k3, keras_3_cases)):
        sequences = sequence_cases(keras) | own()
        yield (
            f"images_{name}",
            bundle(keras, image_cases(keras), (6, 8, 4)),
            both,
            [floats(2, 6, 8, 4)],
        )
        yield (
            f"sequences_{name}",
            bundle(keras, sequences, (None, 4)),
            both[keras is k3 :][:1],
            [floats(2, 5, 4)],
        )
        masked = bundle(keras, masked_cases(keras), (None,), ("x", "y"), "int32")
        yield f"masks_{name}", masked, both[keras is k3 :], [words()]
    yield "stateful", stateful(k2), [".h5"], [floats(1, 2, 3), floats(1, 2, 3)]
    yield "skip_connection", skip_connection(k3), [".keras"], [floats(1, 4, 8, 1)]
    yield "classifier", classifier(), [".h5"], [{"base_input": floats(2, 3)["x"]}]


def record(model, path, suffixes, feeds):
    for weight in model.weights:
        if "float" in str(weight.dtype):
            name = getattr(weight, "path", weight.name)
            low = 0.5 if "variance" in name else -1
            weight.assign(RANDOM.uniform(low, 1, tuple(weight.shape)).round(1).astype(np.float32))
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()
    for suffix in suffixes:
        model.save(path.with_suffix(suffix))
    calls = []
    for feed in feeds:
        inputs = list(feed.values())
        outputs = tf.nest.flatten(model(inputs if len(inputs) > 1 else inputs[0], training=False))
        names = [x._keras_history[0].name for x in model.outputs]
        calls.append([feed, dict(zip(names, outputs, strict=True))])
    text = json.dumps(calls, default=lambda x: np.asarray(x, float).round(6).tolist())
    path.with_suffix(".json").write_text(text)


def main():
    with packed_as("keras") as root:
        (folder := root / "keras_files").mkdir()
        for name, model, suffixes, feeds in models():
            record(model, folder / name, suffixes, feeds)


if __name__ == "__main__":
    main()
