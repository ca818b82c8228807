"""Builds tests/fixtures/training_graphs.tar.xz: TensorFlow 1 training graphs. Needs TensorFlow.

python scripts/record_training.py

Each call takes a step and returns the loss. They are recorded as in record_stateful.py.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from record_fixtures import packed_as
from record_stateful import save_tf1

v1 = tf.compat.v1
RANDOM = np.random.RandomState(0)


def weights(*shape):
    return v1.Variable(RANDOM.uniform(-0.5, 0.5, shape).astype(np.float32), use_resource=False)


def convnet(path):
    """Each layer has another optimizer, so that one graph has all three."""
    with tf.Graph().as_default():
        images = v1.placeholder(tf.float32, (None, 6, 6, 2), "images")
        labels = v1.placeholder(tf.int32, (None,), "labels")
        filters, scale, offset = weights(3, 3, 2, 4), weights(4), weights(4)
        dense, bias = weights(36, 3), weights(3)
        x, *_ = v1.nn.fused_batch_norm(tf.nn.conv2d(images, filters, 1, "SAME"), scale, offset)
        x = tf.reshape(tf.nn.max_pool2d(tf.nn.relu(x), 2, 2, "VALID"), [-1, 36])
        logits = tf.nn.bias_add(x @ dense, bias)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        variables = [filters, scale, offset, dense, bias]
        pairs = list(zip(v1.tuple(tf.gradients(loss, variables)), variables, strict=True))
        steps = [
            v1.train.GradientDescentOptimizer(0.2).apply_gradients(pairs[:1]),
            v1.train.MomentumOptimizer(0.2, 0.9, use_nesterov=True).apply_gradients(pairs[1:3]),
            v1.train.AdamOptimizer(0.02).apply_gradients(pairs[3:]),
        ]
        with tf.control_dependencies(steps):
            loss = tf.identity(loss)
        feed = {
            "images": RANDOM.normal(size=(4, 6, 6, 2)).astype(np.float32),
            "labels": np.int32([0, 2, 1, 2]),
        }
        save_tf1(path, {"images": images, "labels": labels}, {"loss": loss}, [feed] * 4)


def embedding(path):
    with tf.Graph().as_default():
        ids = v1.placeholder(tf.int32, (3,), "ids")
        loss = tf.nn.l2_loss(tf.gather(weights(5, 2), ids))
        with tf.control_dependencies([v1.train.AdagradOptimizer(0.1).minimize(loss)]):
            loss = tf.identity(loss)
        save_tf1(path, {"ids": ids}, {"loss": loss}, [{"ids": np.int32([4, 1, 4])}] * 3)


def main():
    with packed_as("training_graphs"):
        for build in (convnet, embedding):
            build(Path(f"tf1_training_{build.__name__}"))


if __name__ == "__main__":
    main()
