"""Runs .tflite files on LiteRT in a child process, so that a crash there is only an error here."""

from __future__ import annotations

import importlib.util
import itertools
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from tflower.backends.tflite import writer
from tflower.ir.core import Op
from tflower.ir.types import Array

Run: TypeAlias = Callable[[str, Mapping[str, Array]], dict[str, Array]]
"""From a signature and its feed to its outputs. Successive calls share the model's state."""

CHILD = Path(__file__).with_name("child.py")
_SECONDS_PER_CALL = 600
_LEAST_SECONDS = 1e-3


class RuntimeFailure(Exception):
    """LiteRT rejected the file or the feed, crashed or hung, in the call with the index `call`."""

    def __init__(self, message: str, call: int = 0) -> None:
        super().__init__(message)
        self.call = call
        number = re.search(r"Node number (\d+)", message)
        self.operator = int(number[1]) if number else None


def is_installed() -> bool:
    return importlib.util.find_spec("ai_edge_litert.interpreter") is not None


def run(
    model: Path, calls: Sequence[tuple[str, Mapping[str, Array]]], timeout: float
) -> list[dict[str, Array]]:
    """Each call is a signature and its feed. They run in order, and share the model's state."""
    results: list[dict[str, Array]] = []
    deadline = time.monotonic() + timeout
    with closing(Process(model.parent)) as process:
        try:
            for signature, feed in calls:
                left = max(deadline - time.monotonic(), _LEAST_SECONDS)
                results.append(process.call(model, signature, feed, left))
        except RuntimeFailure as failure:
            failure.call = len(results)
            raise
    return results


class Process:
    """It keeps each file loaded, so that calls can be streamed to it."""

    def __init__(self, folder: Path) -> None:
        """`loaded` keeps its files in `folder`."""
        self._files = (folder / f"{number}.tflite" for number in itertools.count())
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps this package's own folder off the child's module path.
        self._child = subprocess.Popen(
            [sys.executable, "-P", str(CHILD)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )

    def close(self) -> None:
        self._child.kill()
        self._child.communicate()
        self._log.close()

    @contextmanager
    def loaded(self, module: Op) -> Iterator[Run]:
        with (file := next(self._files)).open("wb") as stream:
            writer.write(module, stream)
        try:
            yield lambda signature, feed: self.call(file, signature, feed)
        except KeyboardInterrupt:
            self._child.kill()  # It may be in the middle of a long call.
            raise
        finally:
            # Windows removes no file that is mapped, so this waits until the child has let go.
            with suppress(RuntimeFailure):
                self.call(file, None, {})
            file.unlink()

    def call(
        self,
        file: Path,
        signature: str | None,
        feed: Mapping[str, Array],
        seconds: float = _SECONDS_PER_CALL,
    ) -> dict[str, Array]:
        """With no signature, it unloads the file."""
        assert self._child.stdin is not None and self._child.stdout is not None
        deadline = time.monotonic() + seconds
        try:
            request = str(file), signature, dict(feed), seconds
            pickle.dump(request, self._child.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.stdin.flush()
            reply: dict[str, Array] | str = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._child.wait()
            if status < 0:
                raise RuntimeFailure(f"LiteRT crashed ({signal.strsignal(-status)})") from None
            if time.monotonic() >= deadline:
                raise RuntimeFailure(f"LiteRT gave no result in {seconds:.0f} s") from None
            self._log.seek(0)
            lines = self._log.read().decode(errors="replace").strip().splitlines()
            reply = lines[-1] if lines else f"exit status {status}"
        if isinstance(reply, str):
            raise RuntimeFailure(f"LiteRT could not run the file: {reply[:400]}")
        return reply
