"""Runs one call after another on LiteRT. `quantize/post_training/process.py` starts it.

Like `litert_child.py`, it imports nothing from tflower.
"""

import faulthandler
import os
import pickle
import runpy
import sys
from pathlib import Path
from typing import Any


def main(timeout: str) -> None:
    """A request is a file, a signature and a feed. With no signature, it unloads the file."""
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from ai_edge_litert.interpreter import Interpreter

    call = runpy.run_path(str(Path(__file__).with_name("litert_child.py")))["_call"]
    loaded: dict[str, Any] = {}
    while requests.peek(1):
        file, signature, feed = pickle.load(requests)
        faulthandler.dump_traceback_later(float(timeout), exit=True)
        try:
            if signature is None:
                loaded.pop(file, None)
            elif file not in loaded:
                loaded[file] = Interpreter(file)
            reply = {} if signature is None else call(loaded[file], signature, feed)
        except (RuntimeError, ValueError) as refusal:
            reply = " ".join(str(refusal).split())
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
