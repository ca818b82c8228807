"""What `convert` does when verification fails: it offers a reproducer, or writes one."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from tflower.conversion.error import VerificationError
from tflower.conversion.job import Job
from tflower.conversion.reports import Report, Reproducer
from tflower.conversion.request import Request, Settings
from tflower.formats.files import os_errors
from tflower.frontends.selection import Selection
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.pass_manager import PassManager
from tflower.verify.reproducer import COMMAND, INPUTS, MODEL, write_reproducer

_SHAPING = (
    "allow_flex",
    "allow_custom_ops",
    "allow_float32",
    "profile",
    "oldest_runtime",
    "allow_int32",
    "runtime_python",
    "tune_for",
    "stablehlo_version",
    "stage",
)
"""The settings that change what is verified. Quantizing comes after that."""
_OFFER = "--reproducer DIR writes a small model that shows it"


def verification_error(
    job: Job, report: Report, request: Request, convert: Callable[[Request], object]
) -> VerificationError:
    fault = job.verdict.fault
    assert fault is not None
    if (folder := request.reproducer) is None:
        hint = f"{fault.hint}; {_OFFER}" if job.verdict.call else fault.hint
        return VerificationError(report, replace(fault, hint=hint))
    try:
        with PassManager().stage("reproduce"), os_errors("write", Path(folder)):
            found = report["reproducer"] = _reproduce(job, fault, request, convert, Path(folder))
    except Error as failure:
        message = f"no reproducer was written: {failure.diagnostics[0].message}"
        note = Diagnostic("no-reproducer", message, severity="warning")
    else:
        size = f"{found['nodes']} node{'s' * (found['nodes'] != 1)}"
        message = f"wrote a model of {size} that fails too, with its inputs, to {folder}"
        needs = "with the same passes of your own, it is like" if request.passes else "there, run"
        note = Diagnostic(
            "reproducer", message, severity="note", hint=f"{needs}: {found['command']}"
        )
    return VerificationError(report, fault, note)


def _reproduce(
    job: Job,
    fault: Diagnostic,
    request: Request,
    convert: Callable[[Request], object],
    folder: Path,
) -> Reproducer:
    if (call := job.verdict.call) is None:
        raise error("no-reproducer", "this failure is not tied to a node of the source")
    job.model.require_apart(folder)
    settings = {name: x for name, x in request.settings.items() if name in _SHAPING and x}
    tolerance = job.verdict.tolerance
    output = f"out{job.output.suffix}"

    def fails(trial: Path) -> bool:
        try:
            convert(
                Request(
                    Selection.open(trial / MODEL),
                    request.to,
                    output=trial / output,
                    verify_inputs=trial / INPUTS,
                    tolerance=tolerance,
                    passes=request.passes,
                    pass_states=request.pass_states,
                    settings=cast(Settings, settings),
                )
            )
        except Error as failure:
            return failure.diagnostics[0].code == fault.code
        return False

    words = ["tflower", "convert", MODEL, "--to", request.to, "-o", output]
    words += ["--verify-inputs", INPUTS]
    for name, value in (settings | {"tolerance": tolerance}).items():
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    words += [f"--pass-state={name}={state}" for name, state in request.pass_states.items()]
    command = shlex.join(words)
    if not (count := write_reproducer(job.model, call, fault._location, fails, command, folder)):
        raise error("no-reproducer", "the failing call does not fail on its own")
    files = [MODEL, INPUTS, COMMAND]
    return {"folder": str(folder), "files": files, "nodes": count, "command": command}
