"""Runs a .tflite file on LiteRT in a child process, so that a crash there is only an error here."""

from __future__ import annotations

import importlib.util
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tflower.ir.types import Array

CHILD = Path(__file__).with_name("litert_child.py")


class RuntimeFailure(Exception):
    """LiteRT rejected the file, crashed or hung, during the call with the index `call`."""

    def __init__(self, message: str, call: int) -> None:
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
    with tempfile.TemporaryDirectory(prefix="tflower-") as folder:
        request, reply = Path(folder, "request"), Path(folder, "reply")
        request.write_bytes(pickle.dumps(calls))
        # -P keeps this package's own folder, with its builtins.py, off the child's module path.
        command = [sys.executable, "-P", str(CHILD), str(model), str(request), str(reply)]
        try:
            done = subprocess.run(
                command, capture_output=True, timeout=timeout, stdin=subprocess.DEVNULL
            )
        except subprocess.TimeoutExpired as late:
            raise RuntimeFailure(
                f"LiteRT gave no result in {timeout:.0f} s", _last_call(late.stderr)
            ) from None
        if done.returncode:
            raise RuntimeFailure(_describe(done.returncode, done.stderr), _last_call(done.stderr))
        results: list[dict[str, Array]] = pickle.loads(reply.read_bytes())
        return results


def _last_call(log: bytes | None) -> int:
    return max(map(int, re.findall(rb"^running (\d+)", log or b"", re.MULTILINE)), default=0)


def _describe(status: int, log: bytes) -> str:
    if status < 0:
        return f"LiteRT crashed ({signal.strsignal(-status)})"
    lines = log.decode(errors="replace").strip().splitlines() or [f"exit status {status}"]
    return f"LiteRT could not run the file: {lines[-1][:400]}"
