"""Keras in a process of its own.

Importing Keras reads and writes the user's settings, and fixes its back end for good. A child has
settings of its own, and a file that crashes HDF5 there is only an error here.
"""

from __future__ import annotations

import importlib.util
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from tflower.ir.diagnostics import error
from tflower.ir.types import Array
from tflower.runtimes.keras.traced import Pins, State, Traced

_SETTINGS = {
    "KERAS_BACKEND": "jax",
    "KERAS_X64_MODE": "explicit_x64",  # As on TensorFlow, an int64 stays one.
    "JAX_PLATFORMS": "cpu",
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",  # Each size is compiled to run only a few times.
    "JAX_TRACEBACK_IN_LOCATIONS_LIMIT": "0",
    "HDF5_PLUGIN_PRELOAD": "::",  # A file may not name a library to load.
    "HDF5_USE_FILE_LOCKING": "FALSE",
}
_SECONDS_TO_TRACE = 1800.0


def require_keras(path: Path) -> None:
    if not all(map(importlib.util.find_spec, ("keras", "jax", "h5py"))):
        message = f"reading {path} needs Keras 3 and JAX, which are not both installed"
        raise error("not-installed", message, hint="pip install 'tflower[keras]'")


class Process:
    def __init__(self, loader: str, path: Path) -> None:
        """`loader` is `module:function`, and makes a Program from the file."""
        require_keras(path)
        self._loader, self._path, self._lock = loader, path.absolute(), threading.Lock()
        self._start()

    def _start(self) -> None:
        held = ExitStack()
        self._stop = weakref.finalize(self, held.close)
        home = held.enter_context(tempfile.TemporaryDirectory(prefix="tflower-"))
        self._log: IO[bytes] = held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        kept = {k: x for k, x in os.environ.items() if not k.startswith(("KERAS_", "JAX_"))}
        paths = os.pathsep.join(filter(None, sys.path))
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.child", self._loader, self._path],
            env=kept | _SETTINGS | {"KERAS_HOME": home, "PYTHONPATH": paths},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        held.callback(_end, self._child)

    def trace(self, pins: Pins) -> Traced:
        traced: Traced = self._ask("bad-file", _SECONDS_TO_TRACE, "trace", pins)
        return traced

    def run(
        self, feed: Mapping[str, Array], state: State, seconds: float
    ) -> tuple[dict[str, Array], State]:
        outputs, state = self._ask("run-failed", seconds, "run", dict(feed), state, seconds)
        return outputs, state

    def _ask(self, code: str, seconds: float, *request: Any) -> Any:
        with self._lock:
            if not self._stop.alive:
                self._start()
            assert self._child.stdin is not None and self._child.stdout is not None
            deadline = time.monotonic() + seconds
            try:
                pickle.dump((seconds, *request), self._child.stdin, pickle.HIGHEST_PROTOCOL)
                self._child.stdin.flush()
                reply = pickle.load(self._child.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                is_late = time.monotonic() >= deadline
                cause = f"no result in {seconds:.0f} s" if is_late else self._last_words()
                self._stop()
                raise error(code, f"Keras failed on {self._path}: {cause}") from None
            except BaseException:
                self._stop()  # Its reply would be taken for that of the next request.
                raise
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _last_words(self) -> str:
        if (status := self._child.wait()) < 0:
            return f"it crashed ({signal.strsignal(-status)})"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else f"exit status {status}"


def _end(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    with suppress(BrokenPipeError), child:
        pass
