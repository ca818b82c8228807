"""Parses MLIR text, runs passes on it, and prints it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import tflower.dialects  # noqa: F401
from tflower.ir.collector import collector_paused
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error
from tflower.ir.pass_manager import Pass, PassManager, pass_flag, pass_name
from tflower.ir.text.dumps import HEADER, to_dump
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.ir.verifier import verify
from tflower.tfcompat.opt.expectations import surprises


@dataclass(frozen=True)
class Optimized:
    """What `tflower.opt` returns."""

    text: str
    diagnostics: list[Diagnostic]
    """What the passes reported without failing."""


@dataclass
class Driver:
    passes: Sequence[Pass]
    pass_states: Mapping[str, str]
    generic: bool = False
    locations: bool = False
    verify_each: bool = True
    dump_before: Collection[str] = ()
    dump_after: Collection[str] = ()
    dump_changes_only: bool = False
    show_dump: Callable[[str], None] = print
    timings: list[tuple[str, float]] = field(default_factory=list)

    def transform(self, text: str, filename: str) -> Optimized:
        manager = PassManager(verify_each=self.verify_each, timings=self.timings)
        manager.set_states(self.pass_states, list(map(pass_name, self.passes)))
        try:
            with collector_paused():
                module = manager.with_fallback(lambda: self._run(text, filename, manager))
                with manager.stage("print"):
                    if text.startswith(HEADER) and self.passes and not self.generic:
                        return Optimized(to_dump(module, pass_flag(self.passes[-1])), manager.notes)
                    return Optimized(self._text(module), manager.notes)
        except Error as failure:
            raise Error(*manager.notes, *failure.diagnostics) from failure

    def attempt(self, text: str, filename: str, verify_diagnostics: bool) -> tuple[Optimized, bool]:
        """Also says whether it succeeded, which may mean that it failed as the comments expect."""
        try:
            result, succeeded = self.transform(text, filename), True
        except Error as failure:
            result, succeeded = Optimized("", failure.diagnostics), False
        if not verify_diagnostics:
            return result, succeeded
        faults = surprises(text, filename, result.diagnostics)
        return Optimized(result.text, faults), not faults

    def _run(self, text: str, filename: str, manager: PassManager) -> Op:
        with manager.stage("parse"):
            verify(module := parse(text, filename, believe_facts=text.startswith(HEADER)))
        for run in self.passes:
            name = pass_name(run)
            wanted = name in self.dump_before or (
                self.dump_changes_only and name in self.dump_after
            )
            before = self._text(module) if wanted else ""
            if name in self.dump_before:
                self.show_dump(f"// -----// IR Dump Before {name} //----- //\n{before}")
            manager.run(module, [run])
            after = self._text(module) if name in self.dump_after else ""
            if after and not (self.dump_changes_only and after == before):
                self.show_dump(f"// -----// IR Dump After {name} //----- //\n{after}")
        return module

    def _text(self, module: Op) -> str:
        return to_text(module, generic=self.generic, locations=self.locations)
