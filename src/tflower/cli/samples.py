"""The options that say how images, WAV files and CSV files become inputs."""

from __future__ import annotations

from typing import Any

import click

OPTIONS = [
    click.Option(
        ["--input-mean"],
        metavar="X[,X,X]",
        help="What the app subtracts from the input. It is applied to images, WAV and CSV files,"
        " and a .tflite file stores it as metadata.",
    ),
    click.Option(["--input-std"], metavar="X[,X,X]", help="What the app then divides it by."),
    click.Option(
        ["--resize"],
        type=click.Choice(["stretch", "crop", "pad"]),
        help="How images get the input's size.  [default: stretch]",
    ),
    click.Option(
        ["--channel-order"], type=click.Choice(["rgb", "bgr"]), help="Of images.  [default: rgb]"
    ),
    click.Option(
        ["--sample-rate"],
        type=int,
        metavar="HZ",
        help="The model's. WAV files are resampled to it.",
    ),
    click.Option(
        ["--ignore-column", "ignore_columns"],
        metavar="NAME|N",
        multiple=True,
        help="A CSV file's column that is no input. May be repeated.",
    ),
    click.Option(
        ["--max-samples"],
        type=int,
        metavar="N",
        help="How many images, clips or rows to read.  [default: 500 to calibrate, 32 to check]",
    ),
]


def popped(given: dict[str, Any]) -> dict[str, Any]:
    """Takes them out of a command's arguments, and returns those that were stated."""
    names = (str(option.name) for option in OPTIONS)
    return {name: x for name in names if (x := given.pop(name)) not in (None, ())}
