"""Records tests/fixtures/clusters.npz.xz: random graphs, and the clusters that TensorFlow marks.

Each graph is as TensorFlow dumps it just before it marks it, with clustering on for the CPU.

python scripts/record_clusters.py
"""

import io
import json
import lzma
import os
import random
import tempfile
from pathlib import Path

DUMPS = Path(tempfile.mkdtemp())
os.environ["TF_DUMP_GRAPH_PREFIX"] = str(DUMPS)
os.environ["TF_XLA_FLAGS"] = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_clustering_debug"

import numpy as np  # noqa: E402
import tensorflow.compat.v1 as tf  # noqa: E402
from google.protobuf import text_format  # noqa: E402

FIXTURE = Path(__file__).resolve().parent.parent / "tests/fixtures/clusters.npz.xz"
GRAPHS = 16


def grow(rng, values, variables, steps, depth=0):
    """Adds random ops on 2x2 matrices, and returns the sum of the last few."""
    values = list(values)

    def nested(*extra):
        return grow(rng, [*values[-2:], *extra], variables, rng.randint(4, 7), depth + 1)

    def update(x):
        variable = rng.choice(variables)
        with tf.control_dependencies([variable.assign_add(x, read_value=False)]):
            return rng.choice(variables).read_value()

    kinds = [
        (5, lambda x, y: x * y),
        (4, lambda x, y: tf.tanh(x) + y),
        (2, tf.matmul),
        (1, lambda x, y: tf.reshape(x, tf.shape(y))),
        (1, lambda x, y: tf.check_numerics(x, "x")),
        (1, lambda x, y: x + tf.random.uniform(tf.shape(y))),
        (1, lambda x, y: tf.fill([2, 2], tf.reduce_sum(x))),
        (2, lambda x, y: update(x)),
        (depth < 2, lambda x, y: tf.cond(tf.reduce_sum(x) > 0, nested, nested)),
        (depth < 2, lambda x, y: loop(x, nested)),
    ]
    for _ in range(steps):
        [(_, make)] = rng.choices(kinds, [weight for weight, _ in kinds])
        values.append(make(rng.choice(values[-3:]), rng.choice(values)))
    return tf.add_n(values[-3:])


def loop(start, body):
    shapes = [tf.TensorShape([]), tf.TensorShape(None)]
    return tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, body(x)), [0, start], shapes)[1]


def dumped(name):
    [path] = [x for x in DUMPS.iterdir() if x.stem.rstrip("_0123456789") == name]
    return text_format.Parse(path.read_text(), tf.GraphDef())


def record(seed):
    for path in DUMPS.iterdir():
        path.unlink()
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        x = tf.placeholder(tf.float32, [None, 2])
        variables = [tf.Variable(np.eye(2, dtype=np.float32)) for _ in range(2)]
        # Preparing the call optimizes the graph without running it.
        result = grow(random.Random(seed), [x], variables, 16)
        session.partial_run_setup([result], [x])
    marks = {
        node.name: node.attr["_XlaCluster"].s.decode()
        for node in dumped("mark_for_compilation").node
        if "_XlaCluster" in node.attr
    }
    graph = dumped("before_mark_for_compilation").SerializeToString(deterministic=True)
    return {f"graph_{seed}": np.frombuffer(graph, np.uint8), f"marks_{seed}": json.dumps(marks)}


if __name__ == "__main__":
    tf.disable_control_flow_v2()
    tf.disable_eager_execution()
    arrays = {key: x for seed in range(GRAPHS) for key, x in record(seed).items()}
    np.savez(file := io.BytesIO(), **arrays)
    FIXTURE.write_bytes(lzma.compress(file.getvalue()))
