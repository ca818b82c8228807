"""Records tests/fixtures/detectors.tar.xz: functions that say what they implement.

python scripts/record_detectors.py
"""

import tarfile
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

ARCHIVE = Path(__file__).resolve().parent.parent / "tests/fixtures/detectors.tar.xz"
RANDOM = np.random.RandomState(0)
OPTIONS = {
    "max_detections": "i: 12", "max_classes_per_detection": "i: 1", "num_classes": "i: 3",
    "use_regular_nms": "b: false", "nms_score_threshold": "f: 0.6", "nms_iou_threshold": "f: 0.3",
    "y_scale": "f: 10", "x_scale": "f: 8", "h_scale": "f: 5", "w_scale": "f: 4",
}  # fmt: skip


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def mark(name, **attrs):
    listed = (f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items())
    return " ".join([f'name: "{name}"', *listed])


def detector():
    """As the Object Detection API exports one for TFLite."""
    kernels = floats(3, 3, 3, 40), floats(1, 1, 40, 4) / 8, floats(1, 1, 40, 4) / 8
    centres = np.stack(np.mgrid[:4, :4], -1).reshape(16, 2) / 4
    anchors = np.concatenate([centres, np.full((16, 2), 0.6)], 1).astype(np.float32)

    @tf.function(experimental_implements=mark("TFLite_Detection_PostProcess", **OPTIONS))
    def post_process(encodings, scores, anchors):
        return tuple(tf.constant(0.0) for _ in range(4))

    def serve(x):
        features = tf.nn.relu6(tf.nn.conv2d(x, kernels[0], 2, "SAME"))
        boxes, logits = (
            tf.reshape(tf.nn.conv2d(features, kernel, 1, "SAME"), [1, 16, 4])
            for kernel in kernels[1:]
        )
        found = post_process(boxes, tf.sigmoid(logits), tf.constant(anchors))
        return dict(zip(("boxes", "classes", "scores", "count"), found, strict=True))

    return {"serving_default": serve}


def marked_functions():
    fusable = mark("MyOp", tfl_fusable_op="b: true")
    bodies = {
        "fusable_real": (fusable, lambda x, y: x * y + 1),
        "fusable_zeros": (fusable, lambda x, y: tf.zeros_like(x) + tf.zeros(tf.shape(y))),
        "fusable_times_zero": (fusable, lambda x, y: x * 0 + 0 * y),
        "fusable_ignores_one": (fusable, lambda x, y: x + 1),
        "warp_real": ("addons:DenseImageWarp", lambda x, y: x - y),
        "warp_passes_on": ("addons:DenseImageWarp", lambda x, y: x),
        "text_constant": (mark("tftext:Ngrams", width="i: 2"), lambda x, y: tf.ones([2])),
        "unknown_name": ("my_own_zeros", lambda x, y: tf.zeros_like(x)),
    }

    def caller(implements, body):
        function = tf.function(body, experimental_implements=implements)
        return lambda x: {"y": function(x, tf.tanh(x))}

    def padded_suppression(x):
        boxes, scores = tf.reshape(x, [-1, 4]), tf.reshape(x, [-1])[:48]
        found = tf.image.non_max_suppression_padded(boxes, scores, 5, 0.3, 0.0, True)
        return {"y": found[0]}

    callers = {key: caller(*pair) for key, pair in bodies.items()}
    return callers | {"padded_suppression": padded_suppression}


def save(folder, functions, feed):
    """Returns what TensorFlow computes."""
    root, spec = tf.Module(), [tf.TensorSpec(feed.shape, name="x")]
    root.functions = {key: tf.function(f, input_signature=spec) for key, f in functions.items()}
    tf.saved_model.save(root, str(folder), signatures=dict(root.functions))
    return {key: function(feed) for key, function in root.functions.items()}


def record(folder, results, feed):
    arrays = {f"{key}/in/x": feed for key in results}
    arrays |= {f"{key}/out/{n}": x for key, found in results.items() for n, x in found.items()}
    np.savez(f"{folder}.npz", **arrays)


def main():
    feed = floats(1, 8, 8, 3)
    with tempfile.TemporaryDirectory() as name:
        marked, ssd = Path(name, "marked_functions"), Path(name, "ssd")
        record(marked, save(marked, marked_functions(), feed), feed)
        save(ssd, detector(), feed)
        converter = tf.lite.TFLiteConverter.from_saved_model(str(ssd))
        converter.allow_custom_ops = True
        Path(name, "ssd.lite").write_bytes(converted := converter.convert())
        found = tf.lite.Interpreter(model_content=converted).get_signature_runner()(x=feed)
        for key in ("boxes", "classes", "scores"):
            found[key][:, int(found["count"][0]) :] = 0  # The kernel does not write these.
        record(ssd, {"serving_default": found}, feed)
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for path in sorted(Path(name).iterdir()):
                archive.add(path, path.name)


if __name__ == "__main__":
    main()
