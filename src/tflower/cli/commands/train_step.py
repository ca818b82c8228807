"""`tflower train-step`"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from tflower.cli import derived

_EXAMPLES = """\b
Examples:
  tflower train-step saved_model/ --loss cross-entropy -o trainable.tflite
  tflower train-step saved_model/ --loss squared-error --optimizer adam --train 'head/*' -o tuned/
"""
_SETTINGS = (
    "of",
    "loss",
    "probabilities",
    "optimizer",
    "learning_rate",
    "momentum",
    "train",
    "ordinary_gradients",
)


@click.command("train-step", epilog=_EXAMPLES)
@click.option(
    "--loss",
    metavar="LOSS",
    required=True,
    help="cross-entropy, soft-cross-entropy, binary-cross-entropy or squared-error.",
)
@click.option(
    "--probabilities/--logits",
    default=None,
    help="What OUTPUT holds, if no Softmax or Sigmoid ends the model.",
)
@click.option("--optimizer", metavar="NAME", default="sgd", help="sgd (default), momentum or adam.")
@click.option("--learning-rate", type=float, help="[default: 0.001 for adam, else 0.01]")
@click.option("--momentum", type=float, help="For --optimizer momentum.  [default: 0.9]")
@click.option(
    "--train",
    metavar="PATTERN",
    multiple=True,
    help="Variables to train, such as 'head/*'. May be repeated. By default, all trainable ones.",
)
@derived.derived_options
def train_step(**given: Any) -> None:
    """Add signatures that train MODEL.

    `train` takes the inputs and `labels`, updates the weights once, and returns the `loss`.
    `read_weights` and `restore_weights` take the weights out and put them back.
    """
    from tflower.api import training

    settings = {name: given.pop(name) for name in _SETTINGS}
    derived.write(partial(training.train_step, **settings), "train", **given)
