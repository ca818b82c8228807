"""The `tflower` command."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import signal
import sys
from contextlib import suppress
from typing import Any

import click

import tflower
from tflower.cli import commands, terminal
from tflower.cli.output import show_json


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(context):
            return None
        name = name.replace("-", "_")
        command: click.Command = getattr(
            importlib.import_module(f"{commands.__name__}.{name}"), name
        )
        return command

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        """tflite_convert's flags are known by the one that it requires."""
        if any(arg.startswith("--output_file") for arg in args):
            has_command = args[0] in ("convert", "tflite_convert", "tflite-convert")
            args = ["tflite-convert", *args[has_command:]]
        return super().parse_args(context, args)

    def invoke(self, context: click.Context) -> Any:
        """Wrong usage is a record too, though the options could not be parsed."""
        as_json = "--json" in context.args
        try:
            return super().invoke(context)
        except click.UsageError as misuse:
            if as_json:
                show_json({}, [tflower.Diagnostic("bad-usage", misuse.format_message())], ok=False)
            raise


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@terminal.quiet_option
@click.version_option(package_name="tflower", prog_name="tflower")
def main() -> None:
    """Convert, run and inspect TensorFlow models, with no TensorFlow installed.

    \b
    For completion in bash (zsh and fish likewise):
      eval "$(_TFLOWER_COMPLETE=bash_source tflower)"
    """
    # One command is one short process, in which collecting cycles would only cost time.
    gc.disable()
    atexit.register(gc.freeze)
    # NumPy's BLAS threads would spin for a tenth of a second at the start, and after each product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Unwinding removes the half-written OUT, and ends LiteRT's process.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def run() -> None:
    """`main` as a whole process, which ends without taking each module apart first."""
    statuses: list[int] = []

    @atexit.register  # So it runs after the handlers that the command registers.
    def leave() -> None:
        for status in statuses:
            with suppress(OSError, ValueError):  # Python then reports the stream itself.
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
                os._exit(status)

    try:
        main()
    except SystemExit as end:
        statuses += [end.code] if isinstance(end.code, int) else []
        raise
