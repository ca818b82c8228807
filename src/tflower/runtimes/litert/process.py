"""Runs .tflite files on LiteRT in a child process, so that a crash there is only an error here."""

from __future__ import annotations

import importlib.util
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tflower.ir.types import Array
from tflower.runtimes.runtime import SECONDS_PER_CALL, Failure, Feed

CHILD = Path(__file__).with_name("child.py")
_LEAST_SECONDS = 1e-3


def is_installed() -> bool:
    return importlib.util.find_spec("ai_edge_litert.interpreter") is not None


class Process:
    """It keeps each file loaded, so that calls can be streamed to it."""

    def __init__(self, is_plain: bool = False, first: Path | None = None) -> None:
        """`is_plain` leaves XNNPACK out. It starts to load the file `first` at once."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._turn = threading.Lock()
        # -P keeps this package's own folder off the child's module path.
        self._child = subprocess.Popen(
            [
                sys.executable,
                "-P",
                str(CHILD),
                "plain" if is_plain else "xnnpack",
                str(first or ""),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )

    def close(self) -> None:
        self._child.kill()
        with self._turn:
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
        """With no signature, it unloads the file. Another thread may close it meanwhile."""
        with self._turn:
            if self._log.closed:
                raise Failure("LiteRT was stopped")
            return self._call(file, signature, feed, seconds)

    def _call(
        self, file: Path, signature: str | None, feed: Feed, seconds: float
    ) -> dict[str, Array]:
        assert self._child.stdin is not None and self._child.stdout is not None
        deadline = time.monotonic() + seconds
        try:
            request = str(file), signature, dict(feed), max(seconds, _LEAST_SECONDS)
            pickle.dump(request, self._child.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.stdin.flush()
            reply: dict[str, Array] | str = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._child.wait()
            if status < 0:
                raise Failure(f"LiteRT crashed ({signal.strsignal(-status)})") from None
            if time.monotonic() >= deadline:
                raise Failure(f"LiteRT gave no result in {seconds:.0f} s") from None
            self._log.seek(0)
            lines = self._log.read().decode(errors="replace").strip().splitlines()
            reply = lines[-1] if lines else f"exit status {status}"
        if isinstance(reply, str):
            raise Failure(f"LiteRT could not run the file: {reply[:400]}")
        return reply
