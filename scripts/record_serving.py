"""Records tests/fixtures/serving.tar.xz: models that take bytes or text, train, or have custom ops.

python scripts/record_serving.py

It also writes the models that docs/serving.md and docs/custom-ops.md use, in examples/.
"""

import shutil
import tarfile
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.lite.python.convert import register_custom_opdefs

ROOT = Path(__file__).parents[1]
RANDOM = np.random.default_rng(0)
CUSTOM_OPS = [
    """name: "Warp" input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" }
    attr { name: "T" type: "type" } attr { name: "gain" type: "float" }
    attr { name: "steps" type: "int" default_value { i: 300 } } attr { name: "mode" type: "string" }
    attr { name: "exact" type: "bool" } attr { name: "sizes" type: "list(int)" }
    attr { name: "rates" type: "list(float)" } attr { name: "tags" type: "list(string)" }
    attr { name: "none" type: "list(int)" } attr { name: "flags" type: "list(bool)" }
    attr { name: "shape" type: "shape" } attr { name: "index" type: "type" }""",
    """name: "Tokenize" input_arg { name: "text" type: DT_STRING }
    output_arg { name: "starts" type: DT_INT64 } output_arg { name: "ids" type: DT_INT32 }
    output_arg { name: "pieces" type: DT_STRING }""",
]
WARP = """op: "Warp"
    attr { key: "T" value { type: DT_FLOAT } } attr { key: "gain" value { f: 0.1 } }
    attr { key: "mode" value { s: "a\\377" } } attr { key: "exact" value { b: true } }
    attr { key: "sizes" value { list { i: 1 i: -2 } } } attr { key: "none" value { list {} } }
    attr { key: "rates" value { list { f: 1.5 f: 0.1 } } }
    attr { key: "tags" value { list { s: "a" s: "b" } } }
    attr { key: "flags" value { list { b: true } } } attr { key: "index" value { type: DT_INT64 } }
    attr { key: "shape" value { shape { dim { size: 2 } } } }"""


def weights(*shape, name=None):
    return tf.Variable(RANDOM.normal(size=shape).astype(np.float32) * 0.3, name=name)


def strings(*shape, name="x"):
    return tf.TensorSpec(shape, tf.string, name)


def picture(height, width, encode=tf.io.encode_jpeg):
    coarse = RANDOM.integers(0, 256, (3, 4, 3))
    return encode(tf.cast(tf.image.resize(coarse, [height, width]), tf.uint8)).numpy()


def example(**features):
    record = tf.train.Example()
    for key, values in features.items():
        kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(values[0])]
        getattr(record.features.feature[key], kind).value.extend(values)
    return record.SerializeToString()


def record(folder, feed):
    """Beside the model: a feed, and what TensorFlow makes of it."""
    model = tf.saved_model.load(str(folder))
    found = model.signatures["serving_default"](**{k: tf.constant(x) for k, x in feed.items()})
    for side, arrays in (("in", feed), ("out", {k: x.numpy() for k, x in found.items()})):
        plain = {k: np.array(np.asarray(x, object).tolist()) for k, x in arrays.items()}
        np.savez(f"{folder}.{side}.npz", **plain)


def save(folder, root, function, specs, **feed):
    signature = tf.function(function, input_signature=specs)
    tf.saved_model.save(root, str(folder), signatures=signature)
    if feed:
        record(folder, feed)


class Classifier(tf.Module):
    def __init__(self):
        self.kernel, self.dense = weights(3, 3, 3, 4), weights(4, 3)

    @tf.function
    def __call__(self, images):
        features = tf.nn.relu(tf.nn.conv2d(images, self.kernel, 1, "SAME"))
        return tf.nn.softmax(tf.reduce_mean(features, [1, 2]) @ self.dense)


def decoded(data):
    return tf.image.resize(tf.io.decode_jpeg(data, channels=3), [16, 16])


def images(at):
    net, photos = Classifier(), [picture(20, 30), picture(9, 9)]

    def each(function, files, dtype=tf.float32):
        return tf.map_fn(function, files, fn_output_signature=dtype)

    def batch(jpeg):
        return {"scores": net(each(decoded, jpeg) / 255)}

    def labelled(x, key):
        def padded(text):
            image = tf.io.decode_image(tf.io.decode_base64(text), 3, expand_animations=False)
            return tf.image.resize_with_pad(image, 16, 16)

        scores = net(each(padded, x) / 255)
        return {"scores": scores, "best": tf.as_string(tf.argmax(scores, 1)), "key": key}

    def in_records(x):
        parsed = tf.io.parse_example(x, {"image": tf.io.FixedLenFeature([], tf.string)})
        return batch(parsed["image"])

    def in_one_loop(x):
        return {"scores": each(lambda data: net(decoded(data)[None] / 255)[0], x)}

    save(at("photos"), net, batch, [strings(None, name="jpeg")], jpeg=photos)
    save(at("photo"), net, lambda x: net(decoded(x)[None] / 255), [strings()], x=photos[0])
    texts = tf.io.encode_base64([picture(8, 12, tf.io.encode_png), photos[0]]).numpy()
    specs = [strings(None), strings(None, name="key")]
    save(at("labelled"), net, labelled, specs, x=texts, key=[b"k", b"l"])
    save(at("photo_records"), net, in_records, [strings(None)], x=[example(image=photos[:1])])
    save(at("one_loop"), net, in_one_loop, [strings(None)], x=photos)


def version_1(at):
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, kernel = v1.placeholder(tf.string, [None], "x"), v1.get_variable("k", [3, 3, 3, 2])
        batch = tf.map_fn(decoded, x, fn_output_signature=tf.float32)
        y = tf.reduce_mean(tf.nn.conv2d(batch, kernel, 1, "SAME"), [1, 2], name="y")
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(at("v1")), {"x": x}, {"y": y})
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
    v1.enable_control_flow_v2()
    at("v1.pb").write_bytes(frozen.SerializeToString())
    record(at("v1"), {"x": [picture(12, 12), picture(8, 9)]})


def sounds(at):
    root = tf.Module()
    root.dense = weights(33, 3)

    def spot(x):
        audio, _ = tf.audio.decode_wav(x, desired_channels=1)
        spectrum = tf.abs(tf.signal.stft(audio[:, 0], 64, 32))
        return {"y": tf.reduce_mean(spectrum, 0, keepdims=True) @ root.dense}

    noise = RANDOM.uniform(0.1, 0.5, (200, 1)).astype(np.float32)
    save(at("sound"), root, spot, [strings()], x=tf.audio.encode_wav(noise, 16000).numpy())


def records_and_words(at):
    root, fixed = tf.Module(), tf.io.FixedLenFeature
    root.dense, root.rows = weights(3, 2), weights(10, 2)
    vocabulary = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([0, 1], tf.int64))
    root.table = tf.lookup.StaticVocabularyTable(vocabulary, 3)

    def dense(x):
        wanted = {"size": fixed([2], tf.float32), "age": fixed([1], tf.float32, [2.0])}
        found = tf.io.parse_example(x, wanted | {"id": fixed([], tf.int64)})
        numbers = tf.concat([found["size"], found["age"]], 1)
        return {"y": numbers @ root.dense + tf.gather(root.rows, found["id"])}

    def sparse(x):
        wanted = {"city": fixed([], tf.string, ""), "tags": tf.io.VarLenFeature(tf.string)}
        found = tf.io.parse_example(x, wanted)
        tags = tf.sparse.map_values(tf.strings.to_hash_bucket_fast, found["tags"], 10)
        city = tf.gather(root.rows, root.table.lookup(found["city"]))
        return {"y": city + tf.nn.safe_embedding_lookup_sparse(root.rows, tags)}

    def words(x, numbers):
        rows = tf.gather(root.rows, root.table.lookup(x))
        return {"y": tf.reduce_mean(rows, 1) + numbers @ root.dense}

    first, second = example(size=[1.0, 2.1], id=[3]), example(size=[1.0, 4.1], age=[0.3], id=[1])
    save(at("records"), root, dense, [strings(None)], x=[first, second])
    first, second = example(city=[b"z"], tags=[b"p", b"q"]), example(city=[b"a"])
    save(at("sparse_records"), root, sparse, [strings(None)], x=[first, second])
    specs = [strings(None, None), tf.TensorSpec([None, 3], name="numbers")]
    save(at("buckets"), root, words, specs, x=[[b"a", b"zz"]], numbers=[[1.0, 2.0, 3.0]])


def sentences(at):
    tokens = keras.layers.TextVectorization(output_sequence_length=6, name="tokens")
    tokens.adapt(["the cat sat on the mat", "A dog, barked!", "birds fly high"])
    text = keras.Input((1,), dtype="string", name="x")
    rows = keras.layers.Embedding(20, 4)(tokens(text))
    model = keras.Model(
        text, keras.layers.Dense(2)(keras.layers.GlobalAveragePooling1D()(rows)), name="model"
    )
    model.export(str(at("sentences")), verbose=False)
    record(at("sentences"), {"x": [[b"The dog flew"], [b"cat"]]})


class Trainable(tf.Module):
    """With the four signatures of TensorFlow's guide to training on a device."""

    def __init__(self, uses_bundle):
        self.kernel, self.bias = weights(4, 3, name="kernel"), weights(3, name="bias")
        self.uses_bundle = uses_bundle

    @tf.function(input_signature=[tf.TensorSpec([None, 4]), tf.TensorSpec([None, 3])])
    def train(self, x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(x @ self.kernel + self.bias - y))
        for variable, slope in zip(
            self.variables, tape.gradient(loss, self.variables), strict=True
        ):
            variable.assign_sub(0.01 * slope)
        return {"loss": loss}

    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def infer(self, x):
        return {"output": x @ self.kernel + self.bias}

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def save(self, checkpoint_path):
        names, data = [x.name for x in self.variables], [x.read_value() for x in self.variables]
        if self.uses_bundle:
            slices = [""] * len(names)
            tf.raw_ops.SaveV2(
                prefix=checkpoint_path, tensor_names=names, shape_and_slices=slices, tensors=data
            )
        else:
            tf.raw_ops.Save(filename=checkpoint_path, tensor_names=names, data=data, name="save")
        return {"checkpoint_path": checkpoint_path}

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def restore(self, checkpoint_path):
        found = {}
        for x in self.variables:
            if self.uses_bundle:
                [found[x.name]] = tf.raw_ops.RestoreV2(
                    prefix=checkpoint_path,
                    tensor_names=[x.name],
                    shape_and_slices=[""],
                    dtypes=[x.dtype],
                )
            else:
                found[x.name] = tf.raw_ops.Restore(
                    file_pattern=checkpoint_path, tensor_name=x.name, dt=x.dtype, name="restore"
                )
            x.assign(found[x.name])
        return found


def training(at):
    for name, uses_bundle in (("trainable", False), ("trainable_bundle", True)):
        model, keys = Trainable(uses_bundle), ("train", "infer", "save", "restore")
        signatures = {key: getattr(model, key).get_concrete_function() for key in keys}
        tf.saved_model.save(model, str(at(name)), signatures=signatures)


def custom_op(node, x, *dtypes):
    """There is no Python wrapper, since there is no library."""
    stated = text_format.Parse(node, tf.compat.v1.NodeDef())
    return x.graph.create_op(stated.op, [x], dtypes, attrs=dict(stated.attr)).outputs


def custom_ops(at):
    register_custom_opdefs(CUSTOM_OPS)
    root, spec = tf.Module(), [tf.TensorSpec([2, 3], name="x")]
    root.dense, root.rows = weights(3, 2), weights(10, 2)

    def warped(x):
        [y] = custom_op(WARP, tf.tanh(x), tf.float32)
        y.set_shape([2, 3])
        return {"y": y @ root.dense}

    def tokenized(x):
        starts, ids, _ = custom_op('op: "Tokenize"', x, tf.int64, tf.int32, tf.string)
        return {"rows": tf.gather(root.rows, tf.ensure_shape(ids, [None])), "starts": starts}

    marks = 'name: "Fused" attr { key: "tfl_fusable_op" value { b: true } }'
    marks += ' attr { key: "level" value { i: 3 } }'
    fused = tf.function(lambda x: tf.zeros([2, 3]), experimental_implements=marks)
    save(at("custom_op"), root, warped, spec)
    save(at("tokenizer"), root, tokenized, [strings(None)])
    save(at("fused"), root, lambda x: {"y": tf.nn.relu(fused(x * 2))}, spec)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(at("custom_op")))
    converter.allow_custom_ops = True
    at("custom_op.lite").write_bytes(converter.convert())


def main():
    with tempfile.TemporaryDirectory() as name:
        for make in (images, version_1, sounds, records_and_words, sentences, training, custom_ops):
            make(lambda model: Path(name, f"serving_{model}"))
        for fingerprint in Path(name).glob("*/fingerprint.pb"):
            fingerprint.unlink()
        with tarfile.open(ROOT / "tests/fixtures/serving.tar.xz", "w:xz") as archive:
            for path in sorted(Path(name).iterdir()):
                archive.add(path, path.name)
        for model in ("photos", "trainable", "custom_op"):
            shutil.rmtree(ROOT / "examples" / model, ignore_errors=True)
            shutil.copytree(Path(name, f"serving_{model}"), ROOT / "examples" / model)
        (ROOT / "examples/photo.jpg").write_bytes(picture(24, 32))


if __name__ == "__main__":
    main()
