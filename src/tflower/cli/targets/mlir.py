"""`tflower convert --to mlir`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from tflower.conversion.reports import MlirReport

ENDINGS = [".mlir"]
OPTIONS = [
    click.Option(
        ["--stage"],
        metavar="STAGE",
        help="For mlir: imported, simplified (the default), graphdef, tflite, or after a pass.",
    ),
    click.Option(["--locations"], is_flag=True, help="For mlir: prints each op's source node."),
]


def summary(report: MlirReport) -> Iterator[str]:
    yield f"at the stage '{report['stage']}'"
