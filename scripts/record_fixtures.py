"""Builds the models in tests/fixtures/, and records TensorFlow's results. Needs TensorFlow.

python scripts/record_fixtures.py

The Keras 2 model also needs the package tf_keras. Beside each model NAME goes NAME.npz, whose keys
are `SIGNATURE/in/INPUT` and `SIGNATURE/out/OUTPUT`.
"""

import contextlib
import gzip
import tarfile
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.core.framework import graph_debug_info_pb2
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

ROOT = Path(__file__).resolve().parent.parent
v1 = tf.compat.v1
random = np.random.RandomState(0)


def floats(*shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def record(path, calls):
    """`calls` maps a signature to its feeds and its results."""
    arrays = {
        f"{key}/{side}/{name}": np.asarray(value)
        for key, call in calls.items()
        for side, tensors in zip(("in", "out"), call, strict=True)
        for name, value in tensors.items()
    }
    storable = {k: x.astype("S") if x.dtype.hasobject else x for k, x in arrays.items()}
    np.savez(path.with_name(f"{path.name}.npz"), **storable)


def record_saved_model(path, **feeds):
    loaded = tf.saved_model.load(str(path))
    tensors = tf.nest.map_structure(tf.constant, feeds)
    record(path, {key: (feeds[key], loaded.signatures[key](**tensors[key])) for key in feeds})


def record_graph(path, graph_def, feeds, outputs):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        results = session.run(
            {name: f"{name}:0" for name in outputs}, {f"{k}:0": x for k, x in feeds.items()}
        )
    path.write_bytes(graph_def.SerializeToString(deterministic=True))
    record(path, {"serving_default": (feeds, results)})


def frozen(folder):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, (None, 4), "x")
        keep = v1.placeholder_with_default(1.0, (), "keep")
        hidden = tf.nn.relu(tf.nn.bias_add(x @ floats(4, 6), floats(6)), "hidden")
        tf.nn.softmax(tf.matmul(hidden * keep, floats(6, 3), name="logits"), name="scores")
    for name in ("frozen.pb", "frozen.pbtxt", "frozen.pb.gz", "frozen.pbtxt.gz"):
        record_graph(folder / name, graph.as_graph_def(), {"x": floats(2, 4)}, ["scores"])
        data = str(graph.as_graph_def()).encode() if "txt" in name else (folder / name).read_bytes()
        (folder / name).write_bytes(gzip.compress(data, mtime=0) if ".gz" in name else data)


def library(folder):
    """Nested calls, and an op whose outputs a function body names by list and index."""

    @tf.function
    def halves(x):
        left, right = tf.split(x, 2, 1)
        return right - left, right

    @tf.function
    def twice(x):
        difference, right = halves(x)
        return halves(difference * right)[0]

    with tf.Graph().as_default() as graph:
        tf.identity(twice(v1.placeholder(tf.float32, (None, 4), "x")), "y")
    record_graph(folder / "library.pb", graph.as_graph_def(), {"x": floats(3, 4)}, ["y"])


def iterator(folder):
    with tf.Graph().as_default() as graph:
        source = v1.data.Iterator.from_structure((tf.float32, tf.int32), ((None, 3), (None,)))
        features, ids = source.get_next("next")
        tf.add(features, tf.gather(np.eye(3, dtype=np.float32), ids), "y")
    (folder / "iterator.pb").write_bytes(graph.as_graph_def().SerializeToString())


def training(folder):
    with tf.Graph().as_default() as graph:
        y = tf.multiply(v1.placeholder(tf.float32, (2,), "x"), tf.Variable([1.0, 2.0]), "y")
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y, name="loss"))
    (folder / "training.pb").write_bytes(graph.as_graph_def().SerializeToString())


def tf1(path, *, use_resource, partitioner=None, devices=1):
    """One shard for each device. The graph tagged `gpu,serve` negates the result."""
    builder = v1.saved_model.Builder(str(path))
    feed, initial = floats(2, 7), floats(7, 3)
    for tags, sign in [(["serve"], 1.0), (["gpu", "serve"], -1.0)]:
        config = v1.ConfigProto(device_count={"CPU": devices})
        with tf.Graph().as_default(), v1.Session(config=config) as session:
            x = v1.placeholder(tf.float32, (None, 7), "x")
            with tf.device("/cpu:0"):
                weights = v1.get_variable(
                    "weights", (7, 3), initializer=v1.random_normal_initializer(seed=1),
                    use_resource=use_resource, partitioner=partitioner,
                )  # fmt: skip
            with tf.device(f"/cpu:{devices - 1}"):
                bias = v1.get_variable("bias", initializer=initial[0], use_resource=use_resource)
            y = sign * (x @ tf.convert_to_tensor(weights) + bias)
            signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
            signatures = {"serving_default": signature}
            if sign < 0:
                builder.add_meta_graph(tags, signatures)
                continue
            session.run(v1.global_variables_initializer())
            # Unlike its initializer, so that only the checkpoint gives the right answer.
            session.run(bias.assign(initial[1]))
            builder.add_meta_graph_and_variables(session, tags, signatures)
            record(path, {"serving_default": ({"x": feed}, session.run({"y": y}, {x: feed}))})
    builder.save()


class TwoHeads(tf.Module):
    def __init__(self):
        self.table = tf.Variable(floats(40, 32))
        self.heads = {"scale": tf.Variable(floats(32)), "shift": tf.Variable(floats(32))}

    @tf.function(input_signature=[tf.TensorSpec((None,), tf.int32, "ids")])
    def embed(self, ids):
        return {"vectors": tf.gather(self.table, ids) * self.heads["scale"]}

    @tf.function(
        input_signature=[
            tf.TensorSpec((None,), tf.int32, "ids"),
            tf.TensorSpec((None, 32), tf.float32, "context"),
        ]
    )
    def score(self, ids, context):
        logits = tf.gather(self.table, ids) * context + self.heads["shift"]
        return {"logits": logits, "best": tf.argmax(logits, 1)}


def tf2(folder):
    model, ids = TwoHeads(), np.int32([3, 39, 0])
    signatures = {"serving_default": model.score, "embed": model.embed}
    sharding = tf.train.experimental.MaxShardSizePolicy(2000)
    for name, options in [
        ("tf2", None),
        ("tf2_sliced", tf.saved_model.SaveOptions(experimental_sharding_callback=sharding)),
    ]:
        tf.saved_model.save(model, str(folder / name), signatures, options)
        record_saved_model(
            folder / name,
            serving_default={"ids": ids, "context": floats(3, 32)},
            embed={"ids": ids},
        )


def typed_variables(folder):
    model = tf.Module()
    model.values = {
        "words": tf.Variable([b"", "naïve".encode(), b"x" * 200]),
        "flags": tf.Variable([True, False]),
        "counts": tf.Variable(np.int64([2**40, -1])),
        "halves": tf.Variable(np.float16([0.5, -3])),
        "scalar": tf.Variable(np.float64(0.1)),
        "empty": tf.Variable(floats(0, 2)),
    }

    @tf.function(input_signature=[tf.TensorSpec((), tf.float32, "x")])
    def read(x):
        return {"y": -x} | {name: tf.identity(value) for name, value in model.values.items()}

    tf.saved_model.save(model, str(folder / "typed_variables"), read)
    record_saved_model(folder / "typed_variables", serving_default={"x": np.float32(1)})


def keras_model(library):
    image = library.Input((6, 6, 2), name="image")
    x = library.layers.Conv2D(3, 3)(image)
    x = library.layers.BatchNormalization()(x)
    x = library.layers.GlobalAveragePooling2D()(library.layers.ReLU()(x))
    model = library.Model(image, library.layers.Dense(2, name="head")(x))
    model.set_weights([0.6 + floats(*weight.shape) / 2 for weight in model.get_weights()])
    return model


def keras_models(folder):
    keras_model(tf_keras).save(str(folder / "keras2"))
    keras_model(keras).export(str(folder / "keras3"), verbose=False)
    for name in ("keras2", "keras3"):
        record_saved_model(folder / name, serving_default={"image": floats(2, 6, 6, 2)})
    model = keras_model(keras)
    function = tf.function(model).get_concrete_function(tf.TensorSpec((None, 6, 6, 2), name="x"))
    graph_def = convert_variables_to_constants_v2(function).graph.as_graph_def()
    record_graph(folder / "keras_frozen.pb", graph_def, {"x": floats(2, 6, 6, 2)}, ["Identity"])


def traced(folder):
    """Ops that no .tflite file can hold, under a call, with their Python stack traces."""

    @tf.function
    def decompose(x):
        return tf.raw_ops.Fingerprint(data=x, method="farmhash64", name="digest")

    @tf.function(input_signature=[tf.TensorSpec((3, 3), tf.float32, "x")])
    def serve(x):
        return {"y": decompose(x)}

    options = tf.saved_model.SaveOptions(save_debug_info=True)
    tf.saved_model.save(tf.Module(), str(folder / "traced"), serve, options)
    file = folder / "traced/debug/saved_model_debug_info.pb"
    info = graph_debug_info_pb2.GraphDebugInfo.FromString(file.read_bytes())
    info.files[:] = [Path(name).name for name in info.files]
    file.write_bytes(info.SerializeToString(deterministic=True))


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


@contextlib.contextmanager
def packed_as(name):
    """Works in a new folder, whose contents then become tests/fixtures/NAME.tar.xz."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield Path()
        with tarfile.open(ROOT / f"tests/fixtures/{name}.tar.xz", "w:xz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path, filter=anonymous)


def main():
    with packed_as("models") as folder:
        for build in (frozen, library, iterator, training, tf2, typed_variables, keras_models):
            build(folder)
        traced(folder)
        tf1(folder / "tf1_reference", use_resource=False)
        tf1(folder / "tf1_resource", use_resource=True)
        tf1(folder / "tf1_sharded", use_resource=True, devices=2)
        for kind, use_resource in [("reference", False), ("resource", True)]:
            path = folder / f"tf1_partitioned_{kind}"
            tf1(path, use_resource=use_resource, partitioner=v1.fixed_size_partitioner(3))


if __name__ == "__main__":
    main()
