"""Runs a conversion, and keeps its files only if they pass verification."""

from __future__ import annotations

import importlib
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from tflower.conversion.job import Job
from tflower.conversion.reports import Report
from tflower.conversion.request import TARGET_SETTINGS, Request, Target
from tflower.formats.files import PathLike, os_errors, replacing, replacing_folder
from tflower.formats.samples.preparation import SampleSettings
from tflower.ir.collector import collector_paused
from tflower.ir.diagnostics import Diagnostic, Error, error, suggestion
from tflower.ir.pass_manager import PassManager, pass_name
from tflower.runtimes.numpy.allocator import keep_freed_memory
from tflower.verify.distance import require_tolerance
from tflower.verify.inputs.given import given_files, read_given
from tflower.verify.inputs.samples import SampleReader
from tflower.verify.verdict import effort_of

OPTIONAL_PASSES = (
    "merge-twin-signatures",
    "merge-batch-norms",
    "fuse",
    "skip-unread-work",
    "choose-faster-forms",
    "shorten-formulas",
    "cut-overhead",
    "skip-unread-work-for-xla",
    "approximate-gates",
    "group-pixels",
    "order-for-memory",
    "tile-layers",
    "plan-memory",
)
"""Optimizations. The result is right without them, so by default they may fail."""


@dataclass(eq=False)
class Conversion:
    """A converted model. It is kept in a file, since it may be larger than memory."""

    report: Report
    """Plain data: signatures, op counts, size, timings and the outcome of verification."""
    diagnostics: list[Diagnostic]
    """Notes and warnings."""
    _file: Path
    _companions: list[str]

    def save(self, path: PathLike) -> None:
        """The file or folder appears whole or not at all."""
        path = Path(path)
        copies = {self._file.with_suffix(s): path.with_suffix(s) for s in self._companions}
        with ExitStack() as pending:
            if self._file.is_dir():
                folder = pending.enter_context(replacing_folder(path))
                shutil.copytree(self._file, folder, dirs_exist_ok=True)
                return
            for source, copy in {self._file: path, **copies}.items():
                shutil.copyfile(source, pending.enter_context(replacing(copy)))

    def __bytes__(self) -> bytes:
        return self._file.read_bytes()


def convert(request: Request, watch: Callable[[Job], None] = lambda job: None) -> Conversion:
    """`watch` is given each attempt before it starts."""
    require_settings(request.to, request.settings)
    target = importlib.import_module(f"{__package__}.targets.{request.to.replace('-', '_')}")

    def work(job: Job) -> Report:
        watch(job)
        report, settings = Report(target=request.to), request.settings
        if (folder := settings.get("preprocessing")) is not None:
            if settings.get("weight_signatures"):
                hint = "cut the model with --input instead"
                raise error("bad-usage", "--weight-signatures excludes --preprocessing", hint=hint)
            from tflower.conversion.halves import write_preprocessing

            found = write_preprocessing(job, Path(folder), settings, request.to == "stablehlo")
            report["preprocessing"], settings = found
        try:
            own: Report = target.convert(job, settings)
        except Error as failure:
            if folder is None and "preprocessing" in TARGET_SETTINGS[request.to]:
                from tflower.conversion.preprocessing import with_cut_offered

                failure.diagnostics = with_cut_offered(job.model, request.to, failure.diagnostics)
            raise
        return report | own

    def failure(job: Job, report: Report) -> Error:
        from tflower.conversion.reproducing import verification_error

        return verification_error(job, report, request, convert)

    return run_job(request, work, target.FILE_NAME, failure)


def require_settings(to: Target, settings: Iterable[str]) -> None:
    if to not in TARGET_SETTINGS:
        hint = suggestion(to, TARGET_SETTINGS, "targets")
        raise error("bad-usage", f"'{to}' is not a target", hint=hint)
    known = {*TARGET_SETTINGS[to], *SampleSettings.__annotations__}
    for name in (name for name in settings if name not in known):
        hint = suggestion(name, TARGET_SETTINGS[to], "settings")
        raise error("bad-usage", f"the target '{to}' has no setting '{name}'", hint=hint)


def run_job(
    request: Request,
    work: Callable[[Job], Report],
    default_name: str,
    failure: Callable[[Job, Report], Error],
) -> Conversion:
    """`work` writes the files and gives the report. They are kept only if it passes."""
    require_tolerance(request.tolerance)
    model, output, dumps = request.model, request.output, request.dump_ir
    manager = PassManager(None if dumps is None else Path(dumps), verify_each=dumps is not None)
    states = dict.fromkeys(OPTIONAL_PASSES, "fallback") | dict(request.pass_states)
    manager.set_states(states, {*OPTIONAL_PASSES, *map(pass_name, request.passes)})
    samples = SampleReader(model, request.settings)
    with manager.stage("read-inputs") if request.verify_inputs is not None else nullcontext():
        given = read_given(request.verify_inputs, samples)
    feed_files = given_files(request.verify_inputs)
    verifier = None
    if request.verify:
        from tflower.verify.verifier import Verifier

        verifier = Verifier(model, given, request.tolerance, effort_of(request.verify))
    with os_errors("write", Path(tempfile.gettempdir())):
        path = (
            Path(tempfile.mkdtemp(prefix="tflower-"), default_name)
            if output is None
            else Path(output)
        )
    conversion = Conversion({}, manager.notes, path.absolute(), [])
    if output is None:
        weakref.finalize(conversion, shutil.rmtree, path.parent, ignore_errors=True)

    def attempt() -> None:
        with ExitStack() as pending:
            job = Job(
                model, path, manager, verifier, pending, samples, request.passes, feed_files, given
            )
            conversion.report = {**work(job), "verification": job.verdict.to_json()}
            # A .tflite file stores these two, so they need no samples.
            is_tflite = request.to in ("tflite", "c")
            samples.require_used(but=("input_mean", "input_std") * is_tflite)
            if samples.reports:
                conversion.report["samples"] = samples.reports
            manager.notes += samples.diagnostics
            conversion.report["timings"] = [
                {"pass": name, "seconds": round(seconds, 4)} for name, seconds in manager.timings
            ]
            conversion._companions = job.companions
            if job.verdict.fault:
                fault = failure(job, conversion.report)
                fault.diagnostics += samples.diagnostics
                raise fault

    keep_freed_memory()
    with collector_paused():
        manager.with_fallback(attempt)
    return conversion
