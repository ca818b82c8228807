"""Answers the requests of `process.py`, which starts it as a process of its own."""

import faulthandler
import functools
import gc
import os
import pickle
import pkgutil
import sys
from pathlib import Path
from typing import Any

from tflower.formats.files import os_errors
from tflower.ir.diagnostics import Error


class _Unneeded:
    """Keras imports these wherever they are installed, which takes seconds."""

    def find_spec(self, name: str, *context: object) -> None:
        if name in ("tensorflow", "torch", "pandas", "matplotlib", "sklearn"):
            raise ModuleNotFoundError(name, name=name)


@functools.cache
def _program(loader: str, path: Path) -> Any:
    with os_errors("read", path):
        return pkgutil.resolve_name(loader)(path)


def main() -> None:
    """A reply is the result, or an Error. A request that takes too long ends the process."""
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.meta_path.insert(0, _Unneeded())
    gc.set_threshold(100_000)  # Imports and traces make many objects, and little garbage.
    while requests.peek(1):
        seconds, method, *arguments = pickle.load(requests)
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            reply = getattr(_program(sys.argv[1], Path(sys.argv[2])), method)(*arguments)
        except Error as refusal:
            reply = refusal
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
