"""Measures tflower beside TensorFlow, on SavedModels and .keras files.

python benchmarks/conversion.py examples/digits --tensorflow-python PYTHON_WITH_TENSORFLOW

Each run is a new process, so times include start-up and imports. Memory is the peak resident size
of the largest process: with verification that may be LiteRT's, which runs beside tflower's.
It runs on Linux and macOS.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from chart import bar_chart

CONVERT_WITH_TENSORFLOW = """
import pathlib, sys
import tensorflow as tf
if sys.argv[1].endswith(".keras"):
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.models.load_model(sys.argv[1]))
else:
    converter = tf.lite.TFLiteConverter.from_saved_model(sys.argv[1])
pathlib.Path(sys.argv[2]).write_bytes(converter.convert())
"""
RUN_WITH_TENSORFLOW = """
import sys
import numpy as np, tensorflow as tf
feed = {name: tf.constant(value) for name, value in np.load(sys.argv[2]).items()}
if sys.argv[1].endswith(".keras"):
    tf.keras.models.load_model(sys.argv[1])(*feed.values())
else:
    model = tf.saved_model.load(sys.argv[1])
    model.signatures["serving_default"](**feed)
"""
LATENCY_SECONDS = 4
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
MIB = 1 << 20


def measure(command):
    """Seconds and peak bytes. Raises CalledProcessError if the command fails."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise subprocess.CalledProcessError(process.returncode, command, log.read())
    return seconds, usage.ru_maxrss * BYTES_PER_RSS_UNIT


def median_of(runs, *command):
    """Seconds, and peak MiB."""
    seconds, peaks = zip(*(measure(command) for _ in range(runs)), strict=True)
    return statistics.median(seconds), max(peaks) / MIB


def apart(function, *arguments):
    """A child's peak memory starts from its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def runner(file):
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(str(file), num_threads=1).get_signature_runner("serving_default")


def random_feed(file):
    inputs, random = runner(file).get_input_details(), np.random.default_rng(0)
    return {name: random.random(x["shape"]).astype(x["dtype"]) for name, x in inputs.items()}


def latencies(files):
    """Milliseconds for each file. The calls alternate, so that noise falls on all alike."""
    feeds = {runner(file): random_feed(file) for file in files}
    times, deadline = {run: [] for run in feeds}, time.perf_counter() + LATENCY_SECONDS
    while time.perf_counter() < deadline or min(map(len, times.values())) < 9:
        for run, seconds in times.items():
            start = time.perf_counter()
            run(**feeds[run])
            seconds.append(time.perf_counter() - start)
    return [1000 * statistics.median(seconds) for seconds in times.values()]


def figures(model, folder, python, runs):
    """Each is tflower's and then TensorFlow's."""
    files = ours, theirs = folder / "ours.tflite", folder / "theirs.tflite"
    tflower, feed_file = [sys.executable, "-m", "tflower"], folder / "feed.npz"
    checked, _ = median_of(runs, *tflower, "convert", model, "-o", ours)
    seconds, memory = median_of(runs, *tflower, "convert", model, "-o", ours, "--no-verify")
    peer_seconds, peer_memory = median_of(
        runs, python, "-c", CONVERT_WITH_TENSORFLOW, model, theirs
    )
    np.savez(feed_file, **apart(random_feed, ours))
    return {
        "Convert, s": (seconds, peer_seconds),
        "With verification, s": (checked, peer_seconds),
        "Peak memory, MiB": (memory, peer_memory),
        "File, MiB": [file.stat().st_size / MIB for file in files],
        "Inference, ms": apart(latencies, files),
        "First result, s": (
            median_of(runs, *tflower, "run", model, "--feed", feed_file)[0],
            median_of(runs, python, "-c", RUN_WITH_TENSORFLOW, model, feed_file)[0],
        ),
    }


def print_row(*cells):
    print(f"| {' | '.join(cells)} |")


def print_table(results):
    columns = list(next(iter(results.values())))
    print_row("tflower / TensorFlow", *columns)
    print_row("---", *["--:"] * len(columns))
    for name, row in results.items():
        print_row(
            name, *(" / ".join(f"{x:.{1 if x < 100 else 0}f}" for x in row[c]) for c in columns)
        )
    ratios = ([row[c][1] / row[c][0] for row in results.values()] for c in columns)
    print_row(
        "Geometric mean of the gain", *(f"{statistics.geometric_mean(r):.2f}x" for r in ratios)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--tensorflow-python", required=True)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="an .svg file for the conversion times")
    arguments = parser.parse_args()
    if (runs := arguments.runs) < 1:
        parser.error("--runs must be at least 1")
    python = arguments.tensorflow_python
    print(f"{platform.platform()}, {os.cpu_count()} CPUs, median of {runs}\n")
    try:
        with tempfile.TemporaryDirectory() as folder:
            results = {x.name: figures(x, Path(folder), python, runs) for x in arguments.models}
        importing, _ = median_of(runs, python, "-c", "import tensorflow as tf; tf.lite")
    except subprocess.CalledProcessError as failure:
        sys.exit(f"{failure}\n{failure.output.decode(errors='replace')[-1000:]}")
    # Reading a .keras file is mostly Keras's work, so it has a table of its own.
    from_keras = {name: results.pop(name) for name in list(results) if name.endswith(".keras")}
    for table in filter(None, (results, from_keras)):
        print_table(table)
        print()
    results = results or from_keras
    shares = sorted(importing / row["Convert, s"][1] for row in results.values())
    print(f"TensorFlow's import takes {importing:.1f} s: {shares[0]:.0%} to {shares[-1]:.0%}.")
    if arguments.chart:
        groups = {
            name: [*row["Convert, s"][:1], *row["With verification, s"]]
            for name, row in results.items()
        }
        legend = ["tflower --no-verify", "tflower", "TensorFlow"]
        arguments.chart.write_text(bar_chart("Seconds to convert to TFLite", legend, groups))


if __name__ == "__main__":
    main()
