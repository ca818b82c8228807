"""The options of `convert` that fit a .tflite file to a runtime."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from tflower.cli import output

if TYPE_CHECKING:
    from tflower.conversion.reports import TfliteReport

OPTIONS = [
    click.Option(
        ["--profile"],
        type=click.Choice(["gpu", "micro", "integer-only"]),
        help="Uses only the ops that this runtime has. micro also writes the model as a C header.",
    ),
    click.Option(
        ["--oldest-runtime"],
        metavar="VERSION",
        help="Uses only the ops that this release of TensorFlow Lite has, such as 2.3.",
    ),
]


def summary(report: TfliteReport) -> Iterator[str]:
    if profile := report.get("profile"):
        line = f"fits {' and '.join(profile['fits'])}"
        if count := profile["rewritten_ops"]:
            line += f", with {output.counted(count, 'op')} rewritten"
        if release := profile["oldest_runtime"]:
            line += f"; it needs TensorFlow Lite {release} or later" * ("header" not in profile)
        yield line
        if "header" in profile:
            yield f"wrote {profile['header']}, which registers: {', '.join(profile['register'])}"
