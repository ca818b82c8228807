"""`tflower grad`"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from tflower.cli import derived

_EXAMPLES = """\b
Examples:
  tflower grad saved_model/ --of logits --wrt image -o saliency/
  tflower grad saved_model/ --of loss --wrt dense/kernel --wrt dense/bias -o gradients.tflite
"""


@click.command(epilog=_EXAMPLES)
@click.option(
    "--wrt",
    metavar="NAME",
    multiple=True,
    required=True,
    help="An input or a variable. May be repeated.",
)
@derived.derived_options
def grad(of: str | None, wrt: tuple[str, ...], ordinary_gradients: bool, **rest: Any) -> None:
    """Write a model that computes a gradient of MODEL.

    It takes the same inputs and a `cotangent` shaped like OUTPUT, unless that is a scalar, and
    returns `grad_NAME` for each --wrt.
    """
    from tflower.api import gradients

    if len(rest["signatures"]) > 1:
        raise click.UsageError("give at most one --signature")
    derive = partial(gradients.grad, of=of, wrt=wrt, ordinary_gradients=ordinary_gradients)
    derived.write(derive, "serving_default", **rest)
