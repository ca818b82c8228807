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
    from tflower.verify.coverage import CoverageReport
    from tflower.verify.verdict import DeviceReport, VerificationReport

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


def verification_lines(verification: VerificationReport) -> Iterator[str]:
    reason, coverage = verification["reason"], verification["coverage"]
    if verification["status"] != "skipped":
        yield (
            f"verified on {verification['runtime']}: largest error {verification['error']:.2g} in"
            f" {counted(verification['calls'], 'run')} (tolerance {verification['tolerance']:g})"
        ) + (reason and f"; {reason}")
    elif coverage and coverage["kernels"]:
        yield f"only partly checked against the source: {reason}"
    else:
        yield f"not checked against the source: {reason}"
    yield from (f"  {line}" for line in (coverage_lines(coverage) if coverage else ()))
    yield from _device_lines(verification["devices"])


def _device_lines(devices: Sequence[DeviceReport]) -> Iterator[str]:
    is_cpu_alone = all(device["status"] != "ran" for device in devices)
    for device in devices:
        name = device["runtime"]
        if device["status"] == "ran":
            yield f"ran on {name}: right in {counted(device['calls'], 'run')}"
        elif device["status"] == "compiled":
            left = f"{counted(device['cpu_ops'], 'op')} left to the CPU"
            yield f"compiled by {name} for an Ethos-U55, with {left}; no NPU ran it"
        else:
            start = "only LiteRT's CPU ran it, and not" if is_cpu_alone else "not run on"
            yield f"{start} {name}: {device['reason']}"


def coverage_lines(coverage: CoverageReport) -> Iterator[str]:
    if not coverage["kernels"]:
        return
    runs = ", ".join(f"{counted(n, 'run')} on {name}" for name, n in coverage["kernels"].items())
    yield f"covered: {runs}, against {coverage['reference']}"
    if slow := coverage["too_slow"]:
        yield f"too slow to run without --verify thorough: {', '.join(slow)}"
    if count := coverage["set_aside"]:
        yield f"set aside: {counted(count, 'run')} in which rounding or NaN decides an output"
    for key, found in coverage["signatures"].items():
        if found["calls"] and (original := found["same_as"]):
            yield f"signature '{key}' has the same ops as '{original}', so one run was enough"
            continue
        facts = [
            f"'{name}' as {_few(list(map(shape_text, x)))}"
            for name, x in found["sizes"].items()
            if x
        ]
        lines = {
            "sizes": _few(facts, 2, "; "),
            "values": ", ".join(found["values"]),
            "branches taken": "{branches_taken} of {branches}".format(**found)
            * bool(found["branches"]),
            "not reached": _few(found["not_reached"], 4, "; "),
            "the same on every input, which proves little": _few(
                [f"'{name}'" for name in found["unchanging_outputs"]]
            ),
        }
        where = f"signature '{key}', " * (len(coverage["signatures"]) > 1)
        yield from (f"{where}{label}: {text}" for label, text in lines.items() if text)


def _few(items: Sequence[str], most: int = 6, comma: str = ", ") -> str:
    return comma.join(items[:most]) + f" and {len(items) - most} more" * (len(items) > most)
