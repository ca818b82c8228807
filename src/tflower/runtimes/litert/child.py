"""Answers one request after another with an engine. `process.py` starts it as a process of its own.

An engine is a script with a class `Model`, which loads a file. A request names one of its methods.
Neither this nor an engine imports tflower, so they start quickly, and in any Python from 3.7 on.
"""

from __future__ import annotations

import contextlib
import faulthandler
import os
import pickle
import runpy
import sys
import time
from typing import Any

import numpy as np

_SECONDS_TO_LOAD = 600
_PROTOCOL = 4 if np.__version__.startswith("1.") else 5
"""The later one sends an array without copying it first. NumPy 1 may come with Python 3.7."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """An old runtime comes with NumPy 1, which has the same classes in another place."""
        if np.__version__.startswith("1."):
            module = module.replace("numpy._core", "numpy.core")
        return super().find_class(module, name)


def main() -> None:
    """A reply is a dict, or why there is none, with the CPU time. A slow request ends it all."""
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    _, script, first, *options = sys.argv
    loaded: dict[str, Any] = {}
    faulthandler.dump_traceback_later(_SECONDS_TO_LOAD, exit=True)
    load = runpy.run_path(script)["Model"]
    with contextlib.suppress(Exception):  # The first request meets the same fault, and reports it.
        model = load(first, *options)
        getattr(model, "prepare", dict)()
        loaded[first] = model
    model = None
    faulthandler.cancel_dump_traceback_later()

    def answer(file: str, method: str | None, arguments: tuple[Any, ...]) -> Any:
        if method is None:
            loaded.pop(file, None)
            return {}
        if file not in loaded:
            loaded[file] = load(file, *options)
        return getattr(loaded[file], method)(*arguments)

    while requests.peek(1):
        *request, seconds = _Unpickler(requests).load()
        faulthandler.dump_traceback_later(seconds, exit=True)
        start = time.process_time()
        try:
            reply = answer(*request)
        except Exception as refusal:
            reply = " ".join(str(refusal).split()) or type(refusal).__name__
        faulthandler.cancel_dump_traceback_later()
        pickle.dump((reply, time.process_time() - start), replies, _PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
