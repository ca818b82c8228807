"""The options of `--quantize`, its progress bar and its report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from tflower.cli import output, terminal

if TYPE_CHECKING:
    from tflower.conversion.reports import LayerReport, OutputReport, QuantizationReport

_END_TYPES = click.Choice(["float32", "int8", "uint8", "int16"])
_MOST_KEPT_SHOWN = 12
_SLOW_SETTINGS = ("calibration", "max_error", "max_size")

OPTIONS = [
    click.Option(
        ["--quantize"],
        type=click.Choice(["dynamic", "float16", "int8", "int16"]),
        help="Narrows the weights, and with int8 or int16 the arithmetic too.",
    ),
    click.Option(
        ["--calibration"],
        metavar="PATH",
        help="Real inputs, which int8 and int16 need: images, WAV, CSV or .npz files.",
    ),
    click.Option(
        ["--weight-bits"], type=int, metavar="4|8", help="Of integer weights.  [default: 8]"
    ),
    click.Option(["--input-type"], type=_END_TYPES, help="What float inputs become."),
    click.Option(["--output-type"], type=_END_TYPES, help="What float outputs become."),
    click.Option(
        ["--include"], multiple=True, metavar="PATTERN", help="Quantizes only these nodes or ops."
    ),
    click.Option(
        ["--exclude"], multiple=True, metavar="PATTERN", help="Keeps these nodes or ops in float."
    ),
    click.Option(
        ["--max-error"],
        type=float,
        metavar="E",
        help="Keeps the fewest layers in float or 16 bits that hold the relative error to E.",
    ),
    click.Option(
        ["--max-size"],
        metavar="SIZE",
        help="Gives 4 bits to the weights that suffer least, until the file fits in SIZE, as 20M.",
    ),
    click.Option(
        ["--all-ops"],
        is_flag=True,
        help="With int8 or int16, quantizes a transformer's norms and attention too.",
    ),
    click.Option(
        ["--layer-errors"], is_flag=True, help="Prints each layer's error against the float model."
    ),
]


@contextmanager
def with_progress_bar(settings: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Adds the callback that draws one, if there is a terminal and there may be a wait."""
    if not terminal.shows_progress() or settings.keys().isdisjoint(_SLOW_SETTINGS):
        yield settings
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    with terminal.showing_steps(False), bar:
        task = bar.add_task("converting", total=None)

        def progress(description: str, done: int, total: int | None) -> None:
            bar.update(task, description=description, completed=done, total=total)

        yield {**settings, "progress": progress}


def summary(report: QuantizationReport) -> Iterator[str]:
    counts = ", ".join(f"{count} in {name}" for name, count in report["precisions"].items())
    yield f"layers quantized: {counts or 'none'}"
    yield _error_line(report)
    for outputs in report.get("outputs", {}).values():
        for name, figures in outputs.items():
            if terms := ", ".join(_task_terms(figures)):
                yield f"'{name}': {terms}"
    kept = report.get("kept", [])
    for row in kept[:_MOST_KEPT_SHOWN]:
        yield f"kept in {row['precision']}: {row['op']} '{row['node']}'"
    if len(kept) > _MOST_KEPT_SHOWN:
        yield f"and {len(kept) - _MOST_KEPT_SHOWN} more, which --json lists"
    for sides in report["scales"].values():
        for name, found in (*sides["inputs"].items(), *sides["outputs"].items()):
            yield f"'{name}' has scale {found['scale']:.6g} and zero point {found['zero_point']}"
    if report.get("layers"):
        yield from _table(report["layers"])


def _error_line(report: QuantizationReport) -> str:
    if not report["calls"]:
        return "error against the float model: not measured, since there were no inputs to run"
    error = "without bound" if report["error"] is None else f"{report['error']:.2g}"
    ratio = "" if report["snr_db"] is None else f", signal to noise {report['snr_db']:.1f} dB"
    if ratio and report["judged_before_suppression"]:
        ratio += " before boxes are chosen"
    runs = f"{output.counted(report['calls'], 'run')} on {report['measured_on']}"
    return f"error against the float model: {error}{ratio} ({runs})"


def _task_terms(figures: OutputReport) -> Iterator[str]:
    if "top_agreement" in figures:
        yield f"the same top choice in {figures['top_agreement']:.1%} of rows"
    if "kl_divergence" in figures:
        yield f"KL divergence {figures['kl_divergence']:.2g}"
    if "cosine" in figures:
        yield f"cosine {figures['cosine']:.4f}"


def _table(layers: Sequence[LayerReport]) -> Iterator[str]:
    def number(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    rows = [("op", "precision", "error", "dB so far", "dB of rounding", "node")]
    rows += [
        (
            row["op"],
            row["precision"],
            number(row["error"], ".2g"),
            number(row["snr_db"], ".1f"),
            number(row["rounding_snr_db"], ".1f"),
            row["node"],
        )
        for row in layers
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
