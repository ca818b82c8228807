"""`tflower convert --to stablehlo`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from tflower.cli import output, preprocessing

if TYPE_CHECKING:
    from tflower.conversion.reports import StablehloReport

ENDINGS = [".stablehlo.mlir", ".mlirbc"]
OPTIONS = [
    click.Option(
        ["--tune-for"],
        type=click.Choice(["cpu", "iree"]),
        help="Allows StableHLO forms that only XLA's CPU back end, or IREE, prefers.",
    ),
    click.Option(
        ["--stablehlo-version"],
        metavar="X.Y.Z",
        help="The version of a .mlirbc artifact.  [default: one that is 12 weeks old]",
    ),
    preprocessing.OPTION,
]


def summary(report: StablehloReport) -> Iterator[str]:
    """The first line follows the file's name and size."""
    ops, version = output.counted(sum(report["ops"].values()), "op"), report["stablehlo_version"]
    yield f"{ops} of StableHLO {version}" if version else f"{ops} of StableHLO"
    yield f"@main({', '.join(report['arguments'])}) -> ({', '.join(report['results'])})"
    if count := len(report["state"]):
        variables = output.counted(count, "variable")
        yield f"state: {variables}, last on each side; the initial values are in the .npz beside it"
