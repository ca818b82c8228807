"""LiteRT's interpreter, or an older release's. It runs in `child.py`."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

_RESOLVERS = {"plain": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "reference": "BUILTIN_REF"}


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


def call(interpreter: Any, signature: str, feed: dict[str, Any]) -> Any:
    feed = {name: _readable(np.asarray(array)) for name, array in feed.items()}
    if signature not in getattr(interpreter, "get_signature_list", dict)():  # It came with 2.5.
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


class Model:
    def __init__(self, file: str, package: str, kernels: str = "") -> None:
        module, options = importlib.import_module(package), {}
        if resolver := _RESOLVERS.get(kernels):
            options = {"experimental_op_resolver_type": module.OpResolverType[resolver]}
        self._interpreter = module.Interpreter(file, **options)

    def prepare(self) -> None:
        """XNNPACK packs the weights when tensors are allocated, which needs the inputs' sizes."""
        inputs = self._interpreter.get_input_details()
        is_static = all(-1 not in x.get("shape_signature", ()) for x in inputs)
        if is_static and len(getattr(self._interpreter, "get_signature_list", dict)()) < 2:
            self._interpreter.allocate_tensors()

    def call(self, signature: str, feed: dict[str, Any]) -> Any:
        return call(self._interpreter, signature, feed)
