"""`tflower convert --to tflite`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from tflower.cli import output, preprocessing, profiles, quantization

if TYPE_CHECKING:
    from tflower.conversion.reports import TfliteReport

ENDINGS = [".tflite", ".lite"]
OPTIONS = [
    click.Option(
        ["--allow-flex"], is_flag=True, help="Leaves ops that have no builtin to the Flex delegate."
    ),
    click.Option(
        ["--allow-custom-ops"],
        is_flag=True,
        help="Writes unknown ops under their names, for kernels that the app registers.",
    ),
    click.Option(
        ["--weight-signatures"],
        is_flag=True,
        help="Adds the signatures get_weights and set_weights, in place of those that use files.",
    ),
    preprocessing.OPTION,
    click.Option(
        ["--allow-float32"],
        is_flag=True,
        help="Computes float64 in float32, which is faster, but may change the results.",
    ),
    click.Option(
        ["--labels"], metavar="FILE", help="Class names, one to a line, stored as TFLite metadata."
    ),
    *quantization.OPTIONS,
    *profiles.OPTIONS,
]

presentation = quantization.with_progress_bar


def summary(report: TfliteReport) -> Iterator[str]:
    """The first line follows the file's name and size."""
    ops = output.counted(sum(report["ops"].values()), "builtin op")
    if flex_ops := sum(report["flex_ops"].values()):
        ops += f" and {output.counted(flex_ops, 'Flex op')}"
    if custom_ops := sum(report["custom_ops"].values()):
        ops += f" and {output.counted(custom_ops, 'custom op')}"
    yield ops
    if "quantization" in report:
        yield from quantization.summary(report["quantization"])
    yield from profiles.summary(report)
