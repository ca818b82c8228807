"""`tflower convert --to tflite`"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import click

from tflower.cli import output

ENDINGS = [".tflite", ".lite"]
OPTIONS = [
    click.Option(
        ["--allow-flex"], is_flag=True, help="Leaves ops that have no builtin to the Flex delegate."
    ),
]


def summary(report: Mapping[str, Any]) -> Iterator[str]:
    """The first line follows the file's name and size."""
    ops = output.counted(sum(report["ops"].values()), "builtin op")
    if flex_ops := sum(report["flex_ops"].values()):
        ops += f" and {output.counted(flex_ops, 'Flex op')}"
    yield ops
