"""Quantizes a transformer in each way, and prints the table in docs/quantization.md.

    python benchmarks/quantized_transformer.py distilgpt2/ [--max-size 60M]

The folder is one that examples/export_transformer.py wrote. All figures are for its held-out feeds.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import tflower

MODES = [
    {},
    {"quantize": "dynamic"},
    {"quantize": "int8"},
    {"quantize": "dynamic", "weight_bits": 4, "max_error": 100},
]
COLUMNS = ["Flags", "MiB", "ms", "Perplexity", "Same top token", "KL divergence", "dB"]


def perplexity_and_time(path, feeds, following):
    """The time is the median CPU time of a call, on one thread."""
    run = Interpreter(str(path), num_threads=1).get_signature_runner()
    losses, seconds = [], []
    for feed, tokens in zip(feeds, following, strict=True):
        start = time.process_time()
        [logits] = run(**feed)["logits"]
        seconds.append(time.process_time() - start)
        logits = logits[:-1] - logits[:-1].max(1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(tokens)), tokens])
    return np.exp(np.mean(losses)), statistics.median(seconds)


def row(folder, settings):
    feeds = [dict(np.load(path)) for path in sorted(folder.glob("held_out/*.npz"))]
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())
    path = folder / f"{'_'.join(map(str, settings.values())) or 'float'}.tflite"
    data = {"calibration": folder / "calibration", "verify_inputs": feeds} if settings else {}
    source = folder / "saved_model"
    report = tflower.convert(source, output=path, verify=False, **data, **settings).report
    perplexity, seconds = perplexity_and_time(path, feeds, np.load(folder / "next_tokens.npy"))
    cells = [f"`{flags}`" if flags else "None", f"{report['size'] / 2**20:.0f}"]
    cells += [f"{seconds * 1e3:.0f}", f"{perplexity:.2f}"]
    if not settings:
        return [*cells, "", "", ""]
    found = report["quantization"]["outputs"]["serving_default"]["logits"]
    figures = {"top_agreement": ".1%", "kl_divergence": ".4f", "snr_db": ".1f"}
    return cells + [format(found[name], form) for name, form in figures.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--max-size", help="adds a row with this budget")
    options = parser.parse_args()
    budgets = [{"quantize": "dynamic", "max_size": options.max_size}] if options.max_size else []
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for settings in MODES + budgets:
        print(f"| {' | '.join(row(options.folder, settings))} |", flush=True)


if __name__ == "__main__":
    main()
