"""`--preprocessing`, which the targets that cannot decode, parse or tokenize share."""

from __future__ import annotations

import click

OPTION = click.Option(
    ["--preprocessing"],
    metavar="DIR",
    help="Writes the model's work on bytes or text there, as a SavedModel, and the rest to OUT.",
)
