"""What only a terminal gets: colour, and the name of the step in hand."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

_QUIET = "tflower.quiet"
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan", "hint": "green"}
_LABEL = re.compile(r"^(?:  |\S*: )?(error|warning|note|hint)(?=[\[:])", re.MULTILINE)
_STEP_WIDTH = 40

quiet_option = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=lambda context, option, value: value and context.meta.setdefault(_QUIET, True),
    help="Prints only errors and warnings.",
)


def is_quiet() -> bool:
    return _QUIET in click.get_current_context().meta


def shows_progress() -> bool:
    return sys.stderr.isatty() and not is_quiet()


def show_problems(text: str) -> None:
    """Click drops the colour where standard error is not a terminal."""

    def coloured(found: re.Match[str]) -> str:
        label = click.style(found[1], fg=_COLOURS[found[1]], bold=True)
        return found[0].removesuffix(found[1]) + label

    _show_step("")
    click.echo(text if os.environ.get("NO_COLOR") else _LABEL.sub(coloured, text), err=True)


def _show_step(name: str) -> None:
    if shows_progress():
        click.echo(f"\r{name and f'{name}...':{_STEP_WIDTH}.{_STEP_WIDTH}}\r", nl=False, err=True)


@contextmanager
def showing_steps(shown: bool = True) -> Iterator[None]:
    from tflower.api import STAGE_LISTENER

    token = STAGE_LISTENER.set(_show_step if shown else lambda name: None)
    try:
        yield
    finally:
        STAGE_LISTENER.reset(token)
        _show_step("")
