"""`tflower convert --to graphdef`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from tflower.cli import output

if TYPE_CHECKING:
    from tflower.conversion.reports import GraphReport

ENDINGS = [".pb", ".pbtxt", ".pb.gz", ".pbtxt.gz"]
OPTIONS: list[click.Option] = []


def summary(report: GraphReport) -> Iterator[str]:
    source = report["source"]
    nodes = "" if source["nodes"] is None else f", {output.counted(source['nodes'], 'node')}"
    before = output.size_text(source["size"]) + nodes
    yield f"{output.counted(report['nodes'], 'node')} (from {before})"
