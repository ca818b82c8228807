"""Times the conversion of SavedModels, beside TensorFlow's converter. Runs on Linux and macOS.

python benchmarks/conversion.py examples/digits --tensorflow-python PYTHON_WITH_TENSORFLOW

Each run is a new process, so times include start-up and imports. Memory is the peak resident size
of the largest process: with verification that may be LiteRT's, which runs beside tflower's.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONVERT_WITH_TENSORFLOW = """
import pathlib, sys
import tensorflow as tf
converter = tf.lite.TFLiteConverter.from_saved_model(sys.argv[1])
pathlib.Path(sys.argv[2]).write_bytes(converter.convert())
"""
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


def commands(model, out, tensorflow_python):
    tflower = [sys.executable, "-m", "tflower", "convert", model, "-o", out]
    yield "tflower --no-verify", [*tflower, "--no-verify"]
    yield "tflower", tflower
    if tensorflow_python:
        yield "TensorFlow", [tensorflow_python, "-c", CONVERT_WITH_TENSORFLOW, model, out]


def figures(command, out, runs):
    try:
        seconds, peaks = zip(*(measure(command) for _ in range(runs)), strict=True)
    except subprocess.CalledProcessError as failure:
        print(failure.output.decode(errors="replace")[-1000:], file=sys.stderr)
        return [f"failed with status {failure.returncode}", "", ""]
    return [
        f"{statistics.median(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f})",
        f"{max(peaks) / MIB:.0f}",
        f"{out.stat().st_size / MIB:.2f}",
    ]


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path, metavar="SAVED_MODEL")
    parser.add_argument("--tensorflow-python", help="without it, only tflower is timed")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    print(f"{platform.platform()}, {os.cpu_count()} CPUs, median of {arguments.runs}\n")
    print_row("Model", "Converter", "Seconds (range)", "Peak memory, MiB", "File, MiB")
    print_row("---", "---", "--:", "--:", "--:")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "model.tflite")
        for model in arguments.models:
            for name, command in commands(model, out, arguments.tensorflow_python):
                print_row(model.name, name, *figures(command, out, arguments.runs))


if __name__ == "__main__":
    main()
