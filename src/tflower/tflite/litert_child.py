"""Runs a .tflite file on LiteRT. `runtime.py` starts it as a process of its own.

It imports nothing from tflower, so that it starts quickly, wherever the package is.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np


def _by_name(tensors: list[Any], side: str) -> dict[str, Any]:
    """As the reader names them."""
    named = {tensor["name"]: tensor for tensor in tensors if tensor["name"]}
    return (
        named if len(named) == len(tensors) else {f"{side}_{i}": x for i, x in enumerate(tensors)}
    )


def _call_first_subgraph(interpreter: Any, feed: dict[str, Any]) -> Any:
    inputs = _by_name(interpreter.get_input_details(), "input")
    for name, tensor in inputs.items():
        interpreter.resize_tensor_input(tensor["index"], feed[name].shape)
    interpreter.allocate_tensors()
    for name, tensor in inputs.items():
        interpreter.set_tensor(tensor["index"], feed[name])
    interpreter.invoke()
    outputs = _by_name(interpreter.get_output_details(), "output")
    return {name: interpreter.get_tensor(tensor["index"]) for name, tensor in outputs.items()}


def _call(interpreter: Any, signature: str, feed: dict[str, Any]) -> Any:
    if signature not in interpreter.get_signature_list():
        return _call_first_subgraph(interpreter, feed)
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
