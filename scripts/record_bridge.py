"""Writes tests/fixtures/bridge/: graphs that TensorFlow marked for its bridge. Needs TensorFlow.

python scripts/record_bridge.py
"""

from pathlib import Path

import tensorflow as tf
from tensorflow.python.tpu import tpu, tpu_replication

FOLDER = Path(__file__).resolve().parent.parent / "tests/fixtures/bridge"
VECTOR = tf.TensorSpec([2], tf.float32)


def step(weights, speed, x):
    """Has control flow, a fused update, and state that is only written."""
    _, y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * weights + 1), (0, x))
    y = tf.cond(y[0] > 0, lambda: y + weights.assign_add([0.5, 0.25]), lambda: -y)
    tf.raw_ops.ResourceApplyMomentum(
        var=weights.handle, accum=speed.handle, lr=0.1, grad=y, momentum=0.9
    )
    return y * weights


def compiled():
    weights, speed = tf.Variable([1.0, 2.0]), tf.Variable([0.0, 0.0])
    inner = tf.function(lambda x: step(weights, speed, x), jit_compile=True, autograph=False)
    return tf.function(lambda x: inner(x + 1) * 2, autograph=False).get_concrete_function(VECTOR)


def replicated():
    scale = tf.Variable([1.0, 2.0])

    def through_text(x):
        return tf.strings.to_number(tf.strings.as_string(x, precision=1))

    def on_host(x):
        return tpu_replication.outside_compilation(through_text, x)

    def replica(x):
        y = on_host(on_host(x) * scale / 3)
        _, y = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, on_host(y / 7) + 9), (0, y))
        return on_host(tf.cond(y[0] > x[0], lambda: on_host(y / 3) * 2, lambda: -y) / 3)

    @tf.function(autograph=False)
    def both(a, b):
        return tpu.replicate(replica, [[a], [b]])

    return both.get_concrete_function(VECTOR, VECTOR)


def main():
    FOLDER.mkdir(exist_ok=True)
    for build in (compiled, replicated):
        function = build()
        text = tf.mlir.experimental.convert_function(function, pass_pipeline="")
        (FOLDER / f"{build.__name__}.mlir").write_text(text.replace(function.name.decode(), "main"))


if __name__ == "__main__":
    main()
