"""`tflower.convert`: compile, write, verify."""

from __future__ import annotations

import math
import shutil
import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tflower.api.files import PathLike, os_errors, replacing, require_apart
from tflower.api.inspection import builtin_counts, describe_signatures
from tflower.api.model import Model, collector_paused, load
from tflower.api.verification.feeds import GivenInputs, input_usages, read_given
from tflower.api.verification.verify import Verdict, Verifier
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.pass_manager import PassManager
from tflower.passes import pipeline
from tflower.tflite import pipeline as tflite_pipeline
from tflower.tflite import writer
from tflower.tflite.flex import flex_counts


class VerificationError(Error):
    """The converted model does not match its source. `report` is as in `Conversion`."""

    def __init__(self, report: dict[str, Any], *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.report = report


@dataclass(eq=False)
class Conversion:
    """A converted model. It is kept in a file, since it may be larger than memory."""

    report: dict[str, Any]
    """Plain data: signatures, op counts, size, timings and the outcome of verification."""
    diagnostics: list[Diagnostic]
    """Notes and warnings."""
    _file: Path

    def save(self, path: PathLike) -> None:
        """The file appears whole or not at all."""
        with replacing(Path(path)) as staged:
            shutil.copyfile(self._file, staged)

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
    allow_flex: bool = False,
    dump_ir: PathLike | None = None,
) -> Conversion:
    """Converts a model, and checks the result against it.

    Args:
        model: From `tflower.load`, or a path to give to it.
        output: Where to write the result, which saves the copy that `Conversion.save` makes.
        verify_inputs: In place of generated ones: a dict of arrays, a sequence of such dicts, an
            .npz file or a folder of them.
        tolerance: The largest difference allowed, over an output's largest magnitude.
        allow_flex: Leaves the ops that have no builtin form to the Flex delegate, which the app
            must then link. A file that has such ops cannot be verified.
        dump_ir: A folder that receives the IR after each pass, which is then also checked.

    Raises:
        VerificationError: The result differs from the source.
        Error: The model cannot be read or converted.
    """
    if to != "tflite":
        raise error("bad-usage", f"'{to}' is not a target", hint="the targets are: 'tflite'")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise error("bad-usage", f"the tolerance must be a number of at least 0, not {tolerance}")
    model = model if isinstance(model, Model) else load(model)
    manager = PassManager(
        None if dump_ir is None else Path(dump_ir), verify_each=dump_ir is not None
    )
    verifier = Verifier(model, read_given(verify_inputs), tolerance) if verify else None
    if output is not None:
        require_apart(Path(output), model._path)
    with os_errors("write", Path(output or tempfile.gettempdir())):
        path = (
            Path(output)
            if output is not None
            else Path(tempfile.mkdtemp(prefix="tflower-"), "model.tflite")
        )
    conversion = Conversion({}, manager.notes, path.absolute())
    if output is None:
        weakref.finalize(conversion, shutil.rmtree, path.parent, ignore_errors=True)
    with collector_paused(), replacing(path) as staged:
        conversion.report = _convert_to(staged, model, manager, verifier, allow_flex)
    return conversion


def _convert_to(
    file: Path, model: Model, manager: PassManager, verifier: Verifier | None, allow_flex: bool
) -> dict[str, Any]:
    with manager.stage("import"):
        module = model._import()
    with os_errors("write", manager.dump_folder or file):
        manager.dump(module, "import")
        manager.run(module, pipeline.PASSES)
        usages = input_usages(module) if verifier else {}
        manager.run(
            module, tflite_pipeline.PASSES_WITH_FLEX if allow_flex else tflite_pipeline.PASSES
        )
    with manager.stage("write"), file.open("wb") as stream:
        writer.write(module, stream)
    report = {
        "target": "tflite",
        "size": file.stat().st_size,
        "signatures": describe_signatures(module),
        "ops": {code: count for code, count in builtin_counts(module).items() if code != "CUSTOM"},
        "flex_ops": flex_counts(module),
    }
    verdict = Verdict("skipped", reason="verification was turned off")
    if verifier and report["flex_ops"]:
        verdict.reason = "the file needs the Flex delegate, which LiteRT's Python package lacks"
    elif verifier:
        with manager.stage("verify"):
            verdict = verifier.verify(module, file, usages)
    report["verification"] = verdict.to_json()
    report["timings"] = [
        {"pass": name, "seconds": round(seconds, 4)} for name, seconds in manager.timings
    ]
    if verdict.fault:
        raise VerificationError(report, verdict.fault)
    return report
