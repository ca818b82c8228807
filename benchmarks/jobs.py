"""Times whole jobs beside TensorFlow: quantizing to int8, and generating text on LiteRT.

python benchmarks/jobs.py --int8 MODEL... --generate MODEL --tensorflow-python PYTHON

A model to quantize has one input in `serving_default`. The one that generates returns `tokens`.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from conversion import CONVERT_WITH_TENSORFLOW, apart, latencies, measure, print_row, runner

QUANTIZE_WITH_TENSORFLOW = """
import pathlib, sys
import numpy as np, tensorflow as tf
converter = tf.lite.TFLiteConverter.from_saved_model(sys.argv[1], ["serving_default"])
converter.optimizations = [tf.lite.Optimize.DEFAULT]
files = sorted(pathlib.Path(sys.argv[3]).iterdir())
converter.representative_dataset = lambda: (dict(np.load(file)) for file in files)
pathlib.Path(sys.argv[2]).write_bytes(converter.convert())
"""
CONVERT = [sys.executable, "-m", "tflower", "convert", "--signature", "serving_default"]
CALIBRATION_INPUTS = 100
TOKEN_IDS = 1000


def feeds_for(file, count):
    [(name, x)] = runner(file).get_input_details().items()
    random, most = np.random.default_rng(0), TOKEN_IDS if x["dtype"] == np.int32 else 1
    return [{name: (random.random(x["shape"]) * most).astype(x["dtype"])} for _ in range(count)]


def write_calibration(file, folder):
    folder.mkdir()
    for index, feed in enumerate(feeds_for(file, CALIBRATION_INPUTS)):
        np.savez(folder / f"{index:03}.npz", **feed)


def quantizing(model, folder, python):
    files = ours, theirs = folder / "ours.tflite", folder / "theirs.tflite"
    calibration, convert = folder / model.name, [*CONVERT, model, "-o", ours]
    measure([*convert, "--no-verify"])
    apart(write_calibration, ours, calibration)
    convert += ["--quantize", "int8", "--calibration", calibration]
    peer, _ = measure([python, "-c", QUANTIZE_WITH_TENSORFLOW, model, theirs, calibration])
    yield "convert, s", measure([*convert, "--no-verify"])[0], peer
    yield "with verification, s", measure(convert)[0], peer
    yield "inference, ms", *apart(latencies, files)


def token_count(files):
    [feed] = feeds_for(files[0], 1)
    ours, theirs = (runner(file)(**feed)["tokens"] for file in files)
    np.testing.assert_array_equal(ours, theirs)
    return ours.size


def generating(model, folder, python):
    files = ours, theirs = folder / "ours.tflite", folder / "theirs.tflite"
    peer, _ = measure([python, "-c", CONVERT_WITH_TENSORFLOW, model, theirs])
    yield "convert, s", measure([*CONVERT, model, "-o", ours, "--no-verify"])[0], peer
    yield "with verification, s", measure([*CONVERT, model, "-o", ours])[0], peer
    count = apart(token_count, files)
    yield "ms for each token", *(x / count for x in apart(latencies, files))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--int8", nargs="*", type=Path, default=[], metavar="MODEL")
    parser.add_argument("--generate", nargs="*", type=Path, default=[], metavar="MODEL")
    parser.add_argument("--tensorflow-python", required=True)
    arguments = parser.parse_args()
    jobs = [(f"{x.name} to int8", quantizing, x) for x in arguments.int8]
    jobs += [(x.name, generating, x) for x in arguments.generate]
    print_row("Job", "tflower", "TensorFlow", "Gain")
    print_row("---", *["--:"] * 3)
    for name, job, model in jobs:
        with tempfile.TemporaryDirectory() as folder:
            for figure, ours, theirs in job(model, Path(folder), arguments.tensorflow_python):
                print_row(
                    f"{name}: {figure}", f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.2f}x"
                )


if __name__ == "__main__":
    main()
