"""Runs lists of passes, with checked ordering, states, timing and IR dumps."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeAlias, TypeVar

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, error, suggestion
from tflower.ir.locations import node_name
from tflower.ir.rewrite import SKIP_LOG, SkipLog
from tflower.ir.verifier import verify

Pass: TypeAlias = Callable[[Op], Sequence[Diagnostic] | None]
"""Changes a module in place. Raises Error to fail, and may return notes and warnings."""


T = TypeVar("T")

STATES = ("enabled", "disabled", "fallback")
STAGE_LISTENER: ContextVar[Callable[[str], None]] = ContextVar(
    "listener", default=lambda name: None
)
"""Hears the name of each step as it starts."""


class _StartOver(Exception):
    """A pass that may fail has failed, and left the module in no known state."""


class Before(NamedTuple):
    first: Pass
    second: Pass
    reason: str


def pass_name(run: Pass) -> str:
    return run.__name__.replace("_", "-")


def with_options(run: Callable[..., Sequence[Diagnostic] | None], **options: object) -> Pass:
    """A pass's options are its keyword-only parameters."""
    return functools.update_wrapper(functools.partial(run, **options), run)


def pass_flag(run: Pass) -> str:
    """What runs the pass in `opt`, with the options that it was given."""
    options = []
    if isinstance(run, functools.partial):
        for name, default in (getattr(run.func, "__kwdefaults__", None) or {}).items():
            if repr(value := run.keywords.get(name, default)) != repr(default):
                text = ",".join(map(str, value)) if isinstance(value, tuple) else value
                options.append(f'{name.replace("_", "-")}="{text}"')
    flag = f"-{pass_name(run)}" + (f"='{' '.join(options)}'" if options else "")
    return flag.encode("ascii", "backslashreplace").decode().replace("\n", " ")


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
    listener: Callable[[Op, str], None] = lambda module, step: None
    """Sees the module after each step that makes or changes it."""
    _states: dict[str, str] = field(default_factory=dict)
    _can_start_over: bool = False

    def set_states(self, states: Mapping[str, str], optional: Collection[str]) -> None:
        """`optional` has the names of the passes whose state the user may choose."""
        for name, state in states.items():
            if name not in optional:
                hint = suggestion(name, sorted(optional), "optional passes")
                raise error("bad-usage", f"'{name}' is not an optional pass", hint=hint)
            if state not in STATES:
                hint = suggestion(state, STATES, "states")
                raise error("bad-usage", f"'{state}' is not a state of a pass", hint=hint)
        self._states |= states

    def with_fallback(self, work: Callable[[], T]) -> T:
        """`work` makes a module and runs passes on it, the same way each time it is called.

        When a pass in the state "fallback" fails, the work is done again without it. So the graph
        is as it was before that pass, though no copy is kept against the failure.
        """
        self._can_start_over = True
        while True:
            try:
                return work()
            except _StartOver:
                self.notes[:] = [note for note in self.notes if note.code == "pass-skipped"]

    def run(self, module: Op, passes: Sequence[Pass]) -> None:
        for run in passes:
            name = pass_name(run)
            if (state := self._states.get(name, "enabled")) == "disabled":
                continue
            try:
                with self.stage(name), self._explaining(module, name):
                    self.notes += [replace(note, pass_name=name) for note in run(module) or ()]
                    if self.verify_each:
                        verify(module)
            except Error as failure:
                if state == "fallback" and self._can_start_over:
                    self._skip(name, failure.diagnostics[0])
                raise
            self.dump(module, name, run)

    @contextmanager
    def _explaining(self, module: Op, name: str) -> Iterator[None]:
        """Beside a pass's dump, lists why its rules left each remaining op alone."""
        if self.dump_folder is None:
            yield
            return
        log: SkipLog = {}
        token = SKIP_LOG.set(log)
        try:
            yield
        finally:
            SKIP_LOG.reset(token)
            lines = dict.fromkeys(
                f"{node_name(op.location) or '?'} ({op.name}): {rule.__name__}: {reason}\n"
                for op in module.walk()
                for rule, reason in log.get(op, {}).items()
                if reason
            )
            if lines:
                self.dump_folder.mkdir(parents=True, exist_ok=True)
                path = self.dump_folder / f"{len(self.timings) + 1:02d}-{name}.skipped.txt"
                path.write_text("".join(lines), encoding="utf-8", errors="backslashreplace")

    @contextmanager
    def verifying(self) -> Iterator[None]:
        """For passes that cannot be trusted to leave valid IR."""
        before, self.verify_each = self.verify_each, True
        try:
            yield
        finally:
            self.verify_each = before

    def _skip(self, name: str, cause: Diagnostic) -> NoReturn:
        message = f"the pass {name} failed, so it was left out: {cause.message}"
        self.notes.append(
            replace(cause, code="pass-skipped", severity="warning", message=message, hint="")
        )
        self._states[name] = "disabled"
        raise _StartOver

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Times a step, and puts its name on whatever goes wrong inside."""
        STAGE_LISTENER.get()(name)
        start = time.perf_counter()
        try:
            yield
        except Error as failure:
            failure.diagnostics = [
                replace(d, pass_name=d.pass_name or name) for d in failure.diagnostics
            ]
            raise
        except (OSError, _StartOver):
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

    def dump(self, module: Op, name: str, run: Pass | None = None) -> None:
        self.listener(module, name)
        if self.dump_folder is not None:
            from tflower.ir.text.dumps import to_dump

            self.dump_folder.mkdir(parents=True, exist_ok=True)
            path = self.dump_folder / f"{len(self.timings):02d}-{name}.mlir"
            path.write_text(to_dump(module, pass_flag(run) if run else name), encoding="ascii")
