"""`convert(to="c")`"""

from __future__ import annotations

import tempfile
from pathlib import Path

from tflower.conversion import c_source
from tflower.conversion.job import Job
from tflower.conversion.reports import TfliteReport
from tflower.conversion.request import TfliteSettings
from tflower.conversion.targets import tflite
from tflower.formats.files import os_errors
from tflower.ir.diagnostics import error

FILE_NAME = "model.h"
_SOURCES = (".c", ".cc", ".cpp", ".cxx")


def convert(job: Job, given: TfliteSettings) -> TfliteReport:
    """A source file gets a header beside it. Any other name is a header that holds everything."""
    if (profile := given.get("profile")) not in (None, "micro"):
        message = f"C source is for the profile micro, not {profile}"
        raise error("bad-usage", message, hint="leave --profile out, or write a .tflite file")
    file = job.new_file()
    header = job.new_file(c_source.HEADER) if job.output.suffix.lower() in _SOURCES else None
    with os_errors("write", Path(tempfile.gettempdir())):
        folder = job.pending.enter_context(tempfile.TemporaryDirectory(prefix="tflower-"))
    report = tflite.write(job, given | {"profile": "micro"}, model := Path(folder, "model.tflite"))
    if job.verdict.fault:
        return report
    symbol, data = c_source.symbol_for(job.output.stem), model.read_bytes()
    with job.manager.stage("write-c"):
        c_source.write(header or file, c_source.header(symbol, report, None if header else data))
        if header:
            c_source.write(file, c_source.source(symbol, data))
            report["profile"]["header"] = job.output.with_suffix(c_source.HEADER).name
    return report
