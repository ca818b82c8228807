"""Records what tf.GradientTape and Keras's optimizers give, for the tests. Needs TensorFlow.

python scripts/record_gradients.py

The SavedModel `differentiable` has a signature for each program, whose output is `y`. The keys of
`differentiable.npz` are `SIGNATURE/in/INPUT` and `SIGNATURE/out/grad_NAME`.
"""

import keras
import numpy as np
import tensorflow as tf
from record_fixtures import ROOT, floats, packed_as, record

STEPS = 12


def spec(name, *shape, dtype=tf.float32):
    return tf.TensorSpec(shape, dtype, name)


@tf.custom_gradient
def rounded(x, scale):
    """The gradient passes the rounding, and needs a value from inside."""
    inner = tf.tanh(x)
    return tf.round(x * scale), lambda dy: (dy * inner * scale, None)


def programs(module):
    """Each with its inputs, and the shapes on which it is recorded."""
    w = module.w = tf.Variable(floats(3, 3), name="w")
    table = module.table = tf.Variable(floats(5, 3), name="table")

    state = module.state = tf.Variable(floats(3), name="state")

    def rewritten(x):
        for _ in tf.range(3):
            x = x * state
            state.assign(tf.reduce_mean(x, 0) + 1)
        state.assign_add(x[0])
        return x * tf.gather(state, [2, 0, 2])

    def branches(x):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.sin(x @ w), lambda: x * x)

    def switch(x):
        options = [lambda: tf.exp(x), lambda: x @ w, lambda: tf.stop_gradient(x) * x]
        return sum(tf.switch_case(tf.shape(x)[0] - i, options) for i in range(3))

    def nested(x):
        for i in tf.range(3):
            for _ in tf.range(i + 1):
                x = tf.tanh(x @ w) + x / 2
            if tf.reduce_mean(x) > 0:
                x = x * tf.cos(x)
        return x

    def until_large(x):
        while tf.reduce_sum(x * x) < 50:
            x = x * 1.3 + tf.tanh(x @ w) / 10
        return x

    def growing(x):
        def step(i, rows):
            return i + 1, tf.concat([rows, tf.sin(rows[-1:] @ w) * tf.reduce_mean(rows)], 0)

        shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]))
        return tf.while_loop(lambda i, _: i < 3, step, (0, x), shapes)[1]

    def scan(x):
        return tf.scan(lambda h, row: tf.tanh(tf.linalg.matvec(w, h) + row), x, tf.zeros(3))

    def array(x):
        rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
        for i in tf.range(tf.shape(x)[0]):
            rows = rows.write(i, tf.sin(x[i]) * table[i])
        return rows.stack() * rows.read(0)

    def embedding(x):
        return tf.gather(table, [4, 0, 4]) @ tf.transpose(x)

    def custom(x):
        return rounded(x @ w, tf.reduce_max(tf.stop_gradient(x)) * 4) * x

    return [
        branches,
        switch,
        nested,
        until_large,
        growing,
        scan,
        array,
        embedding,
        custom,
        rewritten,
    ]


def networks(module):
    layers = keras.layers
    cnn = keras.Sequential(
        [
            keras.Input((8, 8, 2)),
            layers.Conv2D(3, 3, padding="same", name="conv"),
            layers.BatchNormalization(name="norm"),
            layers.ReLU(),
            layers.MaxPool2D(),
            layers.DepthwiseConv2D(2, 2, activation="tanh", name="depthwise"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(4, name="head"),
        ],
        name="cnn",
    )
    lstm = keras.Sequential(
        [keras.Input((None, 3)), layers.LSTM(4, return_sequences=True, name="cell")], name="lstm"
    )
    rows = keras.Input((None, 3))
    both_ways = layers.Bidirectional(layers.GRU(2, name="gru"), name="both_ways")
    gru = keras.Model(rows, both_ways(rows, mask=rows[:, :, 0] > -0.3))
    for model in (cnn, lstm, gru):
        model.set_weights([floats(*x.shape) + ("variance" in x.path) * 1.5 for x in model.weights])
    module.weights = [weight.value for model in (cnn, lstm, gru) for weight in model.weights]
    return {
        "cnn": (cnn, (None, 8, 8, 2), (2, 8, 8, 2)),
        "lstm": (lstm, (None, None, 3), (2, 5, 3)),
        "masked_gru": (gru, (None, None, 3), (2, 5, 3)),
    }


def taped(function, x, variables):
    with tf.GradientTape() as tape:
        tape.watch(x := tf.constant(x))
        y = function(x)["y"]
    cotangent = floats(*y.shape)
    sources = {"x": x} | {v.name.removesuffix(":0"): v for v in variables if v.trainable}
    found = tape.gradient(y, sources, tf.constant(cotangent))
    gradients = {f"grad_{k}": tf.convert_to_tensor(g) for k, g in found.items() if g is not None}
    return {"x": x, "cotangent": cotangent}, gradients


def differentiable(folder):
    module = tf.Module()
    models = {f.__name__: (tf.function(f), (None, 3), (2, 3)) for f in programs(module)}
    models |= networks(module)
    signatures = {
        key: tf.function(lambda x, model=model: {"y": model(x)}).get_concrete_function(
            spec("x", *shape)
        )
        for key, (model, shape, _) in models.items()
    }
    tf.saved_model.save(module, str(folder / "differentiable"), signatures)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    bare = tf.Module()
    bare.w = module.w
    tf.saved_model.save(bare, str(folder / "without_gradients"), signatures["custom"], options)
    variables = [module.w, module.table, module.state, *module.weights]
    calls = {
        key: taped(signatures[key], floats(*shape), variables)
        for key, (_, _, shape) in models.items()
    }
    record(folder / "differentiable", calls)


def fine_tuning(folder):
    """The steps of examples/fine_tune.py, under each optimizer."""
    images = np.load(ROOT / "examples/digits_inputs.npz")["image"][:, :, ::-1]
    labels = np.load(ROOT / "examples/digits_labels.npz")["digit"]
    optimizers = {
        "sgd": keras.optimizers.SGD(0.002),
        "momentum": keras.optimizers.SGD(0.002, 0.9),
        "adam": keras.optimizers.Adam(0.003),
    }
    arrays = {}
    for name, optimizer in optimizers.items():
        model = tf.saved_model.load(str(ROOT / "examples/digits"))
        weights, losses = [weight for weight in model.weights if weight.trainable], []
        for _ in range(STEPS):
            with tf.GradientTape() as tape:
                found = model.signatures["serving_default"](image=tf.constant(images))
                right = tf.gather(found["probabilities"], labels, batch_dims=1)
                losses.append(-tf.reduce_mean(tf.math.log(right)))
            optimizer.apply_gradients(zip(tape.gradient(losses[-1], weights), weights, strict=True))
        arrays[name] = np.array(losses)
    np.savez(folder / "fine_tuning.npz", **arrays)


def main():
    with packed_as("gradients") as folder:
        differentiable(folder)
        fine_tuning(folder)


if __name__ == "__main__":
    main()
