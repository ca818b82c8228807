"""LiteRT in a child process that keeps models loaded, so that calls can be streamed to it."""

from __future__ import annotations

import itertools
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from tflower.ir.core import Op
from tflower.ir.types import Array
from tflower.tflite import runtime, writer

Run: TypeAlias = Callable[[str, Mapping[str, Array]], dict[str, Array]]
"""From a signature and its feed to its outputs. Successive calls share the model's state."""

_SERVER = runtime.CHILD.with_name("litert_server.py")
_SECONDS_PER_CALL = 600


class RunFailure(Exception):
    """LiteRT rejected the model or the feed, crashed or hung."""


class Process:
    def __init__(self, folder: Path) -> None:
        """The models' files are kept in `folder` while they are loaded."""
        self._files = (folder / f"{number}.tflite" for number in itertools.count())
        # -P keeps this package's own folder, with its builtins.py, off the child's module path.
        self._child = subprocess.Popen(
            [sys.executable, "-P", str(_SERVER), str(_SECONDS_PER_CALL)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def close(self) -> None:
        self._child.kill()
        self._child.communicate()

    @contextmanager
    def loaded(self, module: Op) -> Iterator[Run]:
        with (file := next(self._files)).open("wb") as stream:
            writer.write(module, stream)
        try:
            yield lambda signature, feed: self._call(file, signature, feed)
        except KeyboardInterrupt:
            self._child.kill()  # It may be in the middle of a long call.
            raise
        finally:
            # Windows removes no file that is mapped, so this waits until the child has let go.
            with suppress(RunFailure):
                self._call(file, None, {})
            file.unlink()

    def _call(
        self, file: Path, signature: str | None, feed: Mapping[str, Array]
    ) -> dict[str, Array]:
        assert self._child.stdin is not None and self._child.stdout is not None
        try:
            request = str(file), signature, dict(feed)
            pickle.dump(request, self._child.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.stdin.flush()
            reply: dict[str, Array] | str = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._child.wait()
            raise RunFailure(
                f"LiteRT crashed ({signal.strsignal(-status)})"
                if status < 0
                else f"LiteRT stopped, or gave no result in {_SECONDS_PER_CALL} s"
            ) from None
        if isinstance(reply, str):
            raise RunFailure(f"LiteRT refused: {reply[:400]}")
        return reply
