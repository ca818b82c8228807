"""Runs .tflite files in a child process, so that a runtime's crash is only an error here."""

from __future__ import annotations

import importlib.util
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from tflower.ir.types import Array
from tflower.runtimes.runtime import SECONDS_PER_CALL, Failure, Feed

CHILD = Path(__file__).with_name("child.py")
_LEAST_SECONDS = 1e-3
_PROTOCOL = 4
_CHATTER = re.compile(r"\[Recording|INFO|VERBOSE|[IW]0000|Warning|WARNING|\W*Could not load|$")


class Engine(NamedTuple):
    """What the child runs files with. `child.py` says what its script holds."""

    name: str
    script: Path
    options: tuple[str, ...] = ()
    """For its `Model`, after the file."""
    python: str | None = None
    """If it is not installed in this one."""
    logs_reasons: bool = False
    """Its exceptions say little, and the cause is in what it prints."""


INTERPRETER = Path(__file__).with_name("engine.py")
XNNPACK = Engine("LiteRT", INTERPRETER, ("ai_edge_litert.interpreter", "xnnpack"))
PLAIN = Engine("LiteRT", INTERPRETER, ("ai_edge_litert.interpreter", "plain"))
REFERENCE = Engine("LiteRT", INTERPRETER, ("ai_edge_litert.interpreter", "reference"))


def is_installed() -> bool:
    return importlib.util.find_spec("ai_edge_litert.interpreter") is not None


class Process:
    """It keeps each file loaded, so that calls can be streamed to it."""

    def __init__(self, engine: Engine = XNNPACK, first: Path | None = None) -> None:
        """It starts to load the file `first` at once."""
        self._engine = engine
        self.cpu_seconds = 0.0
        """Of the latest request."""
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._turn = threading.Lock()
        # -P keeps this package's own folder off the child's module path, and -I ours too.
        python = [engine.python, "-I"] if engine.python else [sys.executable, "-P"]
        self._child = subprocess.Popen(
            [*python, str(CHILD), str(engine.script), str(first or ""), *engine.options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # NumPy would start idle threads.
        )

    @property
    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def close(self) -> None:
        self._child.kill()
        with self._turn:
            if not self._log.closed:
                self._child.communicate()
                self._log.close()

    @contextmanager
    def holding(self, file: Path) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._child.kill()  # It may be in the middle of a long call.
            raise
        finally:
            # Windows removes no file that is mapped, so this waits until the child has let go.
            with suppress(Failure):
                self.call(file, None, {})

    def call(
        self, file: Path, signature: str | None, feed: Feed, seconds: float = SECONDS_PER_CALL
    ) -> dict[str, Array]:
        """With no signature, it unloads the file."""
        method = None if signature is None else "call"
        return self.ask(file, method, signature, dict(feed), seconds=seconds)

    def ask(
        self, file: Path, method: str | None, *arguments: Any, seconds: float = SECONDS_PER_CALL
    ) -> dict[str, Any]:
        """Calls a method of the engine's `Model`. Another thread may close it meanwhile."""
        with self._turn:
            if self._log.closed:
                raise Failure(f"{self._engine.name} was stopped")
            return self._ask((str(file), method, arguments), seconds)

    def _ask(self, request: tuple[Any, ...], seconds: float) -> dict[str, Any]:
        assert self._child.stdin is not None and self._child.stdout is not None
        name, deadline = self._engine.name, time.monotonic() + seconds
        logged = os.fstat(self._log.fileno()).st_size
        try:
            pickle.dump((*request, max(seconds, _LEAST_SECONDS)), self._child.stdin, _PROTOCOL)
            self._child.stdin.flush()
            answer: tuple[dict[str, Any] | str, float] = pickle.load(self._child.stdout)
            reply, self.cpu_seconds = answer
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._child.wait()
            if status < 0:
                raise Failure(f"{name} crashed ({signal.strsignal(-status)})") from None
            if time.monotonic() >= deadline:
                raise Failure(f"{name} gave no result in {seconds:.0f} s") from None
            last = "".join(self._printed(0)[-1:]) or f"exit status {status}"
            raise Failure(f"{name} could not run the file: {last[:400]}") from None
        if isinstance(reply, str):
            causes = self._printed(logged) if self._engine.logs_reasons else []
            raise Failure(f"{name} could not run the file: {' '.join([*causes[-3:], reply])[:400]}")
        return reply

    def _printed(self, start: int) -> list[str]:
        self._log.seek(start)
        lines = map(str.strip, self._log.read().decode(errors="replace").splitlines())
        return list(dict.fromkeys(line for line in lines if not _CHATTER.match(line)))
