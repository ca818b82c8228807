"""`tflower convert --to mlir`"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import click

ENDINGS = [".mlir"]
OPTIONS = [
    click.Option(
        ["--stage"],
        metavar="STAGE",
        help="For mlir: imported, simplified (the default), graphdef, tflite, or after a pass.",
    ),
    click.Option(["--locations"], is_flag=True, help="For mlir: prints each op's source node."),
]


def summary(report: Mapping[str, Any]) -> Iterator[str]:
    yield f"at the stage '{report['stage']}'"
