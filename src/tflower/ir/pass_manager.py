"""Runs lists of passes, with checked ordering, timing and IR dumps."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error
from tflower.ir.verifier import verify

Pass: TypeAlias = Callable[[Op], Sequence[Diagnostic] | None]
"""Changes a module in place. Raises Error to fail, and may return notes and warnings."""


class Before(NamedTuple):
    first: Pass
    second: Pass
    reason: str


def pass_name(run: Pass) -> str:
    return run.__name__.replace("_", "-")


def check_order(passes: Sequence[Pass], order: Sequence[Before]) -> None:
    """Some run of `first` must precede every run of `second`. Never reorders."""
    for first, second, reason in order:
        if second in passes and first not in passes[: passes.index(second)]:
            raise ValueError(f"{pass_name(first)} must run before {pass_name(second)}: {reason}")


@dataclass
class PassManager:
    dump_folder: Path | None = None
    verify_each: bool = False
    timings: list[tuple[str, float]] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)

    def run(self, module: Op, passes: Sequence[Pass]) -> None:
        for run in passes:
            with self.stage(name := pass_name(run)):
                self.notes += [replace(note, pass_name=name) for note in run(module) or ()]
                if self.verify_each:
                    verify(module)
            self.dump(module, name)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Times a step, and puts its name on whatever goes wrong inside."""
        start = time.perf_counter()
        try:
            yield
        except Error as failure:
            failure.diagnostics = [
                replace(d, pass_name=d.pass_name or name) for d in failure.diagnostics
            ]
            raise
        except OSError:
            raise
        except Exception as crash:
            out_of_memory = isinstance(crash, MemoryError)
            diagnostic = Diagnostic(
                "out-of-memory" if out_of_memory else "internal-error",
                f"{name} failed: {type(crash).__name__}: {crash}",
                hint="" if out_of_memory else "either the model is malformed or tflower has a bug",
                pass_name=name,
            )
            raise Error(diagnostic) from crash
        finally:
            self.timings.append((name, time.perf_counter() - start))

    def dump(self, module: Op, name: str) -> None:
        if self.dump_folder is not None:
            from tflower.ir.text.printer import to_text

            self.dump_folder.mkdir(parents=True, exist_ok=True)
            path = self.dump_folder / f"{len(self.timings):02d}-{name}.mlir"
            path.write_text(to_text(module, locations=True), encoding="ascii")
