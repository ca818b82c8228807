"""Builds the models with state and tables in tests/fixtures/. Needs TensorFlow and tf_keras.

python scripts/record_stateful.py

Beside each model NAME goes NAME.npz, with successive calls: its keys are
`NUMBER/SIGNATURE/in/INPUT` and `NUMBER/SIGNATURE/out/OUTPUT`.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras
from record_fixtures import floats, packed_as, record

v1 = tf.compat.v1
WORDS = np.array([b"pear", b"?", b"apple"], object)


def record_calls(path, run, calls):
    record(path, {f"{i}/{key}": (feed, run(key, feed)) for i, (key, feed) in enumerate(calls)})


def save_tf2(path, module, signatures, calls):
    tf.saved_model.save(module, str(path), signatures)
    loaded = tf.saved_model.load(str(path))
    record_calls(
        path,
        lambda key, feed: loaded.signatures[key](**tf.nest.map_structure(tf.constant, feed)),
        calls,
    )


def save_tf1(path, inputs, outputs, feeds, **options):
    """From the default graph. The calls are made on the model as loaded again."""
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        signature = v1.saved_model.predict_signature_def(inputs, outputs)
        builder = v1.saved_model.Builder(str(path))
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, **options
        )
        builder.save()
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.loader.load(session, ["serve"], str(path))
        fetches = {name: tensor.name for name, tensor in signature.outputs.items()}

        def run(key, feed):
            return session.run(fetches, {inputs[name].name: x for name, x in feed.items()})

        record_calls(path, run, [("serving_default", feed) for feed in feeds])


def signature(*shape, dtype=tf.float32):
    return tf.function(input_signature=[tf.TensorSpec(shape, dtype, "x")])


def shared_state(path):
    model = tf.Module()
    model.total, model.calls = tf.Variable(floats(3)), tf.Variable(7)
    model.rows, model.unread = tf.Variable(floats(4, 3)), tf.Variable(0.0)
    model.history = tf.Variable(floats(1, 3), shape=[None, 3])

    @signature(3)
    def add(x):
        before = model.total.read_value()
        for _ in tf.range(model.calls % 3):
            model.total.assign_add(x)
        if x[0] > 0:
            model.rows.scatter_add(tf.IndexedSlices([x, x], [1, 1]))
        model.rows.scatter_nd_update([[model.calls % 4, 0]], [x[1]])
        model.rows.scatter_sub(tf.IndexedSlices([x], [0]))
        model.rows.scatter_update(tf.IndexedSlices([x * 2], [2]))
        model.rows.scatter_nd_add([[3]], [x])
        model.rows.scatter_nd_sub([[3, 1], [3, 1]], x[:2])
        model.calls.assign_sub(1)
        model.unread.assign(model.unread * 2 + x[2])
        model.history.assign(tf.concat([model.history, [x]], 0))
        return {"before": before, "after": model.total.read_value()}

    @signature(2, dtype=tf.int32)
    def peek(x):
        return {
            "rows": tf.gather(model.rows, x % 4) + model.total,
            "history": model.history + 0,
            "corner": model.rows.gather_nd([[3, 1]]),
            "length": tf.raw_ops.VariableShape(input=model.history.handle)[0],
        }

    ids = {"x": np.int32([1, 3])}
    steps = [[("serving_default", {"x": floats(3)}), ("peek", ids)] for _ in range(4)]
    save_tf2(path, model, {"serving_default": add, "peek": peek}, [c for s in steps for c in s])


def stateful_lstm(path):
    layer = tf_keras.layers.LSTM(3, stateful=True, batch_input_shape=(2, 4, 2))
    model = tf_keras.Sequential([layer])
    serve = signature(2, 4, 2)(lambda x: {"y": model(x)})
    save_tf2(path, model, serve, [("serving_default", {"x": floats(2, 4, 2)}) for _ in range(3)])


def reference_variables(path):
    with tf.Graph().as_default():
        x = v1.placeholder(tf.float32, (3,), "x")
        total = v1.Variable(floats(3), use_resource=False)
        rows = v1.Variable(floats(2, 3), use_resource=False)
        local = v1.Variable(3.0, use_resource=False, collections=[v1.GraphKeys.LOCAL_VARIABLES])
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(total * rows * x))
        v1.disable_control_flow_v2()
        step = tf.cond(
            x[0] > 0, lambda: v1.assign_add(total, x) + 0, lambda: v1.assign(total, x) + 0
        )
        v1.enable_control_flow_v2()
        y = v1.scatter_sub(rows, [1], [step]) * local
        feeds = [{"x": floats(3) + shift} for shift in (1, -1, 1)]
        save_tf1(path, {"x": x}, {"y": y}, feeds, main_op=v1.local_variables_initializer())


def vocabulary_table():
    """Its file has a relative name, so that the model holds no absolute path."""
    Path("words.txt").write_text("apple\t10\r\nnaïve\t20\r\npear\t30\r\n")
    return tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer("words.txt", tf.string, 0, tf.int64, 1), -1
    )


def tf1_vocabulary(path):
    with tf.Graph().as_default():
        x = v1.placeholder(tf.string, (None,), "x")
        y = vocabulary_table().lookup(x)
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        save_tf1(
            path,
            {"x": x},
            {"y": y},
            [{"x": WORDS}],
            main_op=v1.tables_initializer(),
            assets_collection=assets,
        )


def tf2_vocabulary(path):
    model = tf.Module()
    model.table = vocabulary_table()
    serve = signature(None, dtype=tf.string)(lambda x: {"y": model.table.lookup(x)})
    save_tf2(path, model, serve, [("serving_default", {"x": WORDS})])


def mutable_table(path):
    model = tf.Module()
    model.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    model.table.insert(["apple", "pear"], [4, 5])

    @signature(None, dtype=tf.string)
    def swap(x):
        model.table.remove(x[:1])
        model.table.insert(x[1:2], [9])
        return {"y": tf.sort(model.table.export()[1])}

    find = signature(None, dtype=tf.string)(lambda x: {"y": model.table.lookup(x)})
    calls = [(key, {"x": WORDS}) for key in ("serving_default", "swap", "serving_default")]
    save_tf2(path, model, {"serving_default": find, "swap": swap}, calls)


def main():
    builds = [
        shared_state,
        stateful_lstm,
        reference_variables,
        tf1_vocabulary,
        tf2_vocabulary,
        mutable_table,
    ]
    with packed_as("stateful"):
        for build in builds:
            build(Path(build.__name__))
        Path("words.txt").unlink()


if __name__ == "__main__":
    main()
