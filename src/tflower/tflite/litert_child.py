"""Runs a .tflite file on LiteRT. `runtime.py` starts it as a process of its own.

It imports nothing from tflower, so that it starts quickly, wherever the package is.
"""

import pickle
import sys
from pathlib import Path


def main(model: str, request: str, reply: str) -> None:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model)
    results: list[object] = []
    for signature, feed in pickle.loads(Path(request).read_bytes()):
        print(f"running {len(results)}", file=sys.stderr, flush=True)
        results.append(interpreter.get_signature_runner(signature)(**feed))
    Path(reply).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (RuntimeError, ValueError) as refusal:
        sys.exit(" ".join(str(refusal).split()))
