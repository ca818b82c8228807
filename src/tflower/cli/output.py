"""Printing results and failures, as text or as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from tflower.cli import terminal

if TYPE_CHECKING:
    from tflower import Diagnostic
    from tflower.verify.verdict import VerificationReport

_CANNOT_CONVERT, _WRONG_USAGE, _DIFFERS = 1, 2, 3


@contextmanager
def reporting_failure(as_json: bool) -> Iterator[None]:
    from tflower import Error, VerificationError

    try:
        with terminal.showing_steps():
            yield
    except Error as failure:
        show_diagnostics(failure.diagnostics)
        if as_json:
            show_json(
                failure.report if isinstance(failure, VerificationError) else {},
                failure.diagnostics,
                ok=False,
            )
        is_misuse = failure.diagnostics[0].code == "bad-usage"
        status = (
            _DIFFERS
            if isinstance(failure, VerificationError)
            else _WRONG_USAGE
            if is_misuse
            else _CANNOT_CONVERT
        )
        raise click.exceptions.Exit(status) from None


def show(text: str) -> None:
    from tflower.api import printable

    if not terminal.is_quiet():
        click.echo(printable(text))


def show_diagnostics(diagnostics: Sequence[Diagnostic]) -> None:
    from tflower.api import render

    if shown := [x for x in diagnostics if x.severity != "note" or not terminal.is_quiet()]:
        terminal.show_problems(render(shown))


def show_json(
    report: Mapping[str, Any], diagnostics: Sequence[Diagnostic] = (), ok: bool = True
) -> None:
    click.echo(
        json.dumps(
            {"ok": ok, **report, "diagnostics": [item.to_json() for item in diagnostics]}, indent=2
        )
    )


def size_text(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.{0 if unit == 'bytes' else 1}f} {unit}"
        size /= 1024
    return f"{size:.2f} GiB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shape_text(shape: Sequence[int | None] | None) -> str:
    if shape is None:
        return "unknown shape"
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"


def verification_line(verification: VerificationReport) -> str:
    if verification["status"] == "skipped":
        return f"not checked against the source: {verification['reason']}"
    line = (
        f"verified on {verification['runtime']}: largest error {verification['error']:.2g} in"
        f" {counted(verification['calls'], 'run')} (tolerance {verification['tolerance']:g})"
    )
    return f"{line}; {verification['reason']}" if verification["reason"] else line
