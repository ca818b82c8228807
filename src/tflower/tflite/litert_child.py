"""Runs a .tflite file on LiteRT. `runtime.py` starts it as a process of its own.

It imports nothing from tflower, so that it starts quickly, wherever the package is.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np


def _call(interpreter: Any, signature: str, feed: dict[str, Any]) -> Any:
    runner = interpreter.get_signature_runner(signature)
    try:
        return runner(**feed)
    except ValueError as refusal:
        if "Invalid tensor size" not in str(refusal):
            raise
    # The model ran, but LiteRT's Python API will not read an empty tensor sized at run time.
    return {
        name: interpreter.get_tensor(tensor["index"], runner._subgraph_index)
        if tensor["shape"].all()
        else np.empty(tensor["shape"], tensor["dtype"])
        for name, tensor in runner.get_output_details().items()
    }


def main(model: str, request: str, reply: str) -> None:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model)
    results: list[object] = []
    for signature, feed in pickle.loads(Path(request).read_bytes()):
        print(f"running {len(results)}", file=sys.stderr, flush=True)
        results.append(_call(interpreter, signature, feed))
    Path(reply).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (RuntimeError, ValueError) as refusal:
        sys.exit(" ".join(str(refusal).split()))
