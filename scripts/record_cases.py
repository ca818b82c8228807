"""Records TensorFlow's results for the tables in tests/cases/. Needs TensorFlow.

python scripts/record_cases.py [FAMILY ...]
"""

import io
import lzma
import os
import subprocess
import sys
import zipfile
from pathlib import Path

# Without oneDNN, NCHW does not run on a CPU. With it, an empty convolution has the wrong shape.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0" if sys.argv[1:] == ["empty"] else "1"
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np
import tensorflow as tf

from tests.support.case import FAMILIES, cases_of, recording_path

v1 = tf.compat.v1


def storable(value):
    """Each type that .npz cannot hold becomes the nearest that it can."""
    array = np.asarray(value)
    if array.dtype.hasobject:
        return array.astype("S")
    if array.dtype.names:  # TensorFlow's quantized integers
        return array.view(array.dtype[0])
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def record(case):
    fingerprint = case.fingerprint  # Building may change what it covers.
    with tf.Graph().as_default() as graph, v1.Session() as session:
        shapes = case.shapes or [value.shape for value in case.feeds.values()]
        placeholders = [
            v1.placeholder(tf.as_dtype(value.dtype), shape, name)
            for (name, value), shape in zip(case.feeds.items(), shapes, strict=True)
        ]
        results = tf.nest.flatten(case.build(tf, *placeholders))
        outputs = [tf.identity(result, f"out{index}") for index, result in enumerate(results)]
        values = session.run(outputs, dict(zip(placeholders, case.feeds.values(), strict=True)))
    return {
        "about": np.array([fingerprint, len(values)]),
        "graph": np.frombuffer(
            graph.as_graph_def().SerializeToString(deterministic=True), np.uint8
        ),
        **{f"out{index}": storable(value) for index, value in enumerate(values)},
    }


def main(families):
    failed = False
    for family in families:
        if family == "empty" and len(families) > 1:  # It needs a process without oneDNN.
            failed |= bool(subprocess.call([sys.executable, __file__, family]))
            continue
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for case in cases_of(family):
                try:
                    parts = record(case)
                except (TypeError, ValueError, tf.errors.OpError) as refusal:
                    print(f"{case}: {' '.join(str(refusal).split())[-300:]}", file=sys.stderr)
                    failed = True
                    continue
                for part, array in parts.items():
                    with archive.open(zipfile.ZipInfo(f"{case.name}/{part}.npy"), "w") as member:
                        np.save(member, array)
        recording_path(family).write_bytes(lzma.compress(stream.getvalue()))
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [family for family in FAMILIES if family != "empty"]))
