"""Runs one call after another on LiteRT. `process.py` starts it as a process of its own.

It imports nothing from tflower, so that it starts quickly, wherever the package is.
"""

import contextlib
import faulthandler
import os
import pickle
import sys
from typing import Any

import numpy as np

_SECONDS_TO_LOAD = 600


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


def _readable(array: Any) -> Any:
    """LiteRT takes a scalar's own bytes for its string, and those of an object are an address."""
    if array.ndim or not array.dtype.hasobject:
        return array
    return np.ndarray((), f"S{len(array.item())}", array.item())


def _call(interpreter: Any, signature: str, feed: dict[str, Any]) -> Any:
    feed = {name: _readable(np.asarray(array)) for name, array in feed.items()}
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


def _load(file: str) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if sys.argv[1] == "plain" else "AUTO"
    return Interpreter(file, experimental_op_resolver_type=OpResolverType[kernels])


def _load_ahead(loaded: dict[str, Any], file: str) -> None:
    """XNNPACK packs the weights when tensors are allocated, which needs the inputs' sizes."""
    with contextlib.suppress(Exception):  # The first call meets the same fault, and reports it.
        interpreter = _load(file)
        is_static = all(-1 not in x["shape_signature"] for x in interpreter.get_input_details())
        if is_static and len(interpreter.get_signature_list()) < 2:
            interpreter.allocate_tensors()
        loaded[file] = interpreter


def _answer(loaded: dict[str, Any], file: str, signature: str | None, feed: dict[str, Any]) -> Any:
    if signature is None:
        loaded.pop(file, None)
        return {}
    if file not in loaded:
        loaded[file] = _load(file)
    return _call(loaded[file], signature, feed)


def main() -> None:
    """A reply is the outputs, or why there are none. A call that is too slow ends the process."""
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    loaded: dict[str, Any] = {}
    faulthandler.dump_traceback_later(_SECONDS_TO_LOAD, exit=True)
    _load_ahead(loaded, sys.argv[2])
    faulthandler.cancel_dump_traceback_later()
    while requests.peek(1):
        *request, seconds = pickle.load(requests)
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            reply = _answer(loaded, *request)
        except Exception as refusal:
            reply = " ".join(str(refusal).split()) or type(refusal).__name__
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
