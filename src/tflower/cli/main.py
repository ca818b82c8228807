"""The `tflower` command."""

import atexit
import gc

import click

from tflower.cli.convert import convert
from tflower.cli.inspect import inspect
from tflower.cli.run import run


@click.group(
    commands=[convert, inspect, run], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="tflower", prog_name="tflower")
def main() -> None:
    """Convert, run and inspect TensorFlow models, with no TensorFlow installed."""
    # One command is one short process, in which collecting cycles would only cost time.
    gc.disable()
    atexit.register(gc.freeze)
