"""`tflower.convert`: compile, write, verify."""

from __future__ import annotations

import importlib
import pkgutil
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from tflower.api.model import Model, load
from tflower.conversion import targets
from tflower.conversion.job import Job
from tflower.formats.files import PathLike, os_errors, replacing, replacing_folder
from tflower.ir.collector import collector_paused
from tflower.ir.diagnostics import Diagnostic, Error, error, suggestion
from tflower.ir.pass_manager import Pass, PassManager, pass_name
from tflower.verify.distance import require_tolerance
from tflower.verify.feeds import GivenInputs, given_files, read_given
from tflower.verify.verifier import Verifier

OPTIONAL_PASSES = ("merge-batch-norms", "fuse", "skip-unread-work", "choose-faster-forms")
"""Optimizations. The result is right without them, so by default they may fail."""


@dataclass(eq=False)
class Conversion:
    """A converted model. It is kept in a file, since it may be larger than memory."""

    report: dict[str, Any]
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


def convert(
    model: Model | PathLike,
    to: str = "tflite",
    *,
    output: PathLike | None = None,
    verify: bool = True,
    verify_inputs: GivenInputs | None = None,
    tolerance: float | None = None,
    passes: Sequence[Pass] = (),
    pass_states: Mapping[str, str] | None = None,
    dump_ir: PathLike | None = None,
    reproducer: PathLike | None = None,
    **settings: Any,
) -> Conversion:
    """Converts a model, and checks the result against it.

    Args:
        model: From `tflower.load`, or a path to give to it.
        output: Where to write the result, which saves the copy that `Conversion.save` makes.
        verify_inputs: In place of generated ones: a dict of arrays, a sequence of such dicts, an
            .npz or .npy file, or a folder of them.
        tolerance: The largest difference allowed, over an output's largest magnitude.
        passes: Your own, which run on the simplified tf ops, before the target's.
        pass_states: For an optional pass, or one of yours, by its name: "enabled", "disabled", or
            "fallback", where its failure is only a warning.
        dump_ir: A folder that receives the IR after each pass, which is then also checked.
        reproducer: A folder that receives, if verification fails, the few nodes that fail alone.
        settings: The target's own, named as the command's flags are, such as `allow_flex=True`.

    Raises:
        VerificationError: The result differs from the source.
        Error: The model cannot be read or converted.
    """
    target = _target(to, settings)
    require_tolerance(tolerance)
    model = model if isinstance(model, Model) else load(model)
    manager = PassManager(
        None if dump_ir is None else Path(dump_ir), verify_each=dump_ir is not None
    )
    states = dict.fromkeys(OPTIONAL_PASSES, "fallback") | dict(pass_states or {})
    manager.set_states(states, {*OPTIONAL_PASSES, *map(pass_name, passes)})
    given = read_given(verify_inputs)
    verifier = Verifier(model, given, tolerance) if verify else None

    def work(job: Job) -> dict[str, Any]:
        job.user_passes, job.feed_files = passes, given_files(verify_inputs)
        job.given_inputs = given
        return {"target": to, **target.convert(job, **settings)}

    def failure(job: Job, report: dict[str, Any]) -> Error:
        from tflower.conversion.reproducing import Request, verification_error

        request = Request(convert, to, passes, pass_states or {}, settings)
        return verification_error(job, report, request, reproducer)

    return run_job(model, work, failure, manager, verifier, output, target.FILE_NAME)


def run_job(
    model: Model,
    work: Callable[[Job], dict[str, Any]],
    failure: Callable[[Job, dict[str, Any]], Error],
    manager: PassManager,
    verifier: Verifier | None,
    output: PathLike | None,
    default_name: str,
) -> Conversion:
    """`work` writes the files and gives the report. They are kept only if it passes."""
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
            job = Job(model, path, manager, verifier, pending)
            conversion.report = work(job) | {"verification": job.verdict.to_json()}
            conversion.report["timings"] = [
                {"pass": name, "seconds": round(seconds, 4)} for name, seconds in manager.timings
            ]
            conversion._companions = job.companions
            if job.verdict.fault:
                raise failure(job, conversion.report)

    with collector_paused():
        manager.with_fallback(attempt)
    return conversion


def _target(to: str, settings: Mapping[str, Any]) -> ModuleType:
    names = [module.name.replace("_", "-") for module in pkgutil.iter_modules(targets.__path__)]
    if to not in names:
        raise error("bad-usage", f"'{to}' is not a target", hint=suggestion(to, names, "targets"))
    target = importlib.import_module(f"{targets.__name__}.{to.replace('-', '_')}")
    offered = target.convert.__kwdefaults__ or {}
    for name in (name for name in settings if name not in offered):
        message = f"the target '{to}' has no setting '{name}'"
        raise error("bad-usage", message, hint=suggestion(name, offered, "settings"))
    return target
