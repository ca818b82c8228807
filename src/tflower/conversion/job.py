"""One conversion in progress: the steps that every target shares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tflower.dialects.tf_saved_model import named_outputs
from tflower.formats.files import os_errors, real_path, replacing, replacing_folder
from tflower.frontends.selection import Selection
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.pass_manager import Pass, PassManager
from tflower.ir.symbols import entry_functions
from tflower.passes import pipeline
from tflower.passes.simplify import simplify
from tflower.runtimes.runtime import Runtime
from tflower.verify.inputs.samples import SampleReader
from tflower.verify.verdict import Verdict

if TYPE_CHECKING:
    from tflower.verify.verifier import Verifier


@dataclass
class Job:
    model: Selection
    output: Path
    manager: PassManager
    verifier: Verifier | None
    pending: ExitStack
    """Puts the new files in place if the conversion succeeds, and else removes them."""
    samples: SampleReader
    user_passes: Sequence[Pass] = ()
    feed_files: Sequence[Path] = ()
    given_inputs: Sequence[Mapping[str, Any]] = ()
    """To verify on. Quantization is measured on them even if nothing is verified."""
    verdict: Verdict = field(
        default_factory=lambda: Verdict("skipped", reason="verification was turned off")
    )
    companions: list[str] = field(default_factory=list)
    """The suffixes of the files beside the output."""

    def imported(self, signatures: Sequence[str] = (), islands: bool = False) -> Op:
        with self.manager.stage("import"):
            module = self.model.import_module(signatures, islands=islands)
        if not any(map(named_outputs, entry_functions(module))):
            hint = "choose a signature that has one"
            raise error("no-outputs", "nothing that is chosen has an output", hint=hint)
        with os_errors("write", self.manager.dump_folder or self.output):
            self.manager.dump(module, "import")
        if self.verifier and not islands:
            self.verifier.keep_imported(module)
        return module

    def simplify(self, module: Op) -> Op:
        """To flat functions of typed tf ops, from which every back end starts."""
        self.run(module, pipeline.PASSES)
        if self.user_passes:
            with self.manager.verifying():
                self.run(module, self.user_passes)
            self.run(module, [simplify])
        if self.verifier:
            self.verifier.read_simplified(module)
        return module

    def run(self, module: Op, passes: Sequence[Pass]) -> None:
        with os_errors("write", self.manager.dump_folder or self.output):
            self.manager.run(module, passes)

    def new_file(self, suffix: str | None = None) -> Path:
        """Where to write the output, or the file beside it that has this suffix."""
        path = self.output if suffix is None else self.output.with_suffix(suffix)
        self.companions += [] if suffix is None else [suffix]
        self.model.require_apart(path)
        if real_path(path) in map(real_path, self.feed_files):
            message = f"cannot write {path}: it holds the inputs to verify on"
            raise error("cannot-write", message, hint="give the output another name")
        return self.pending.enter_context(replacing(path))

    def new_folder(self) -> Path:
        self.model.require_apart(self.output)
        return self.pending.enter_context(replacing_folder(self.output))

    def verify(self, *runtimes: Runtime) -> None:
        if self.verifier:
            with self.manager.stage("verify"):
                self.verdict = self.verifier.verify(runtimes)
