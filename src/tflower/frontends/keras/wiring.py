"""A functional model's config as a list of calls, whichever version of Keras wrote it."""

from __future__ import annotations

import graphlib
from collections import defaultdict
from typing import Any, NamedTuple

from tflower.frontends.keras.values import decoded, leaves, mapped, plain

_CONSTANT = "_CONSTANT_VALUE"
_KEEP_LISTS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")


class Tensor(NamedTuple):
    layer: str
    call: int
    output: int


class Call(NamedTuple):
    layer: str
    number: int
    arguments: list[Any]
    keywords: dict[str, Any]


class Wiring(NamedTuple):
    inputs: Any
    """Tensors, in the lists or dicts that the model takes; likewise `outputs`."""
    outputs: Any
    calls: list[Call]
    """Only those that the outputs need, and not the losses. Each follows those that it uses."""


def wiring(config: dict[str, Any], is_keras_2: bool) -> Wiring:
    entries = {name_of(entry): entry for entry in config["layers"]}
    calls = [
        Call(name, number, *_arguments(node, entry["class_name"] in _KEEP_LISTS))
        for name, entry in entries.items()
        for number, node in enumerate(entry["inbound_nodes"])
    ]
    inputs, outputs = (_tensors(plain(config[f"{side}_layers"])) for side in ("input", "output"))

    def as_argument(x: Tensor) -> Tensor:
        """Keras 3 counts a nested model's own input as a call, but only in the list of outputs."""
        is_shifted = not is_keras_2 and entries[x.layer]["class_name"] == "Functional"
        return x._replace(call=max(x.call - is_shifted, 0))

    outputs = mapped(as_argument, outputs)
    # Where the count of a nested model's calls starts has changed between versions.
    cited = defaultdict(set)
    for x in leaves([outputs, [(call.arguments, call.keywords) for call in calls]], Tensor):
        cited[x.layer].add(x.call)

    def renumbered(x: Any) -> Any:
        if isinstance(x, Tensor) and len(cited[x.layer]) == len(entries[x.layer]["inbound_nodes"]):
            return x._replace(call=sorted(cited[x.layer]).index(x.call))
        return x

    outputs = mapped(renumbered, outputs)
    by_key = {call[:2]: Call(*call[:2], *mapped(renumbered, call[2:])) for call in calls}
    return Wiring(inputs, outputs, _needed(by_key, outputs))


def name_of(entry: dict[str, Any]) -> str:
    return str(entry.get("name") or entry["config"].get("name") or entry["class_name"])


def _needed(calls: dict[tuple[str, int], Call], outputs: Any) -> list[Call]:
    uses: dict[tuple[str, int], list[tuple[str, int]]] = {}
    wanted = [x[:2] for x in leaves(outputs, Tensor)]
    for key in wanted:
        if key in calls and key not in uses:
            uses[key] = [x[:2] for x in leaves(calls[key][2:], Tensor)]
            wanted += uses[key]
    return [calls[key] for key in graphlib.TopologicalSorter(uses).static_order() if key in calls]


def _arguments(node: Any, keeps_lists: bool) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(node, dict) and "args" in node:
        return list(decoded(node["args"], _keras_tensor)), decoded(node["kwargs"], _keras_tensor)
    # Keras 2 writes only a first argument, and repeats the keywords beside each of its tensors.
    keywords: dict[str, Any] = {}
    first = _tensors(plain(node), keywords)
    is_wrapped = type(first) is list and len(first) == 1 and not keeps_lists
    return [first[0] if is_wrapped else first], _tensors(keywords)


def _keras_tensor(entry: dict[str, Any]) -> Tensor:
    if entry["class_name"] != "__keras_tensor__":
        raise ValueError(f"a layer is called with a '{entry['class_name']}'")
    return Tensor(*entry["config"]["keras_history"])


def _tensors(value: Any, keywords: dict[str, Any] | None = None) -> Any:
    """Finds each `[layer, call, output]`, and adds what follows it to `keywords`."""
    match value:
        case [str(layer), int(call), output, *rest] if layer == _CONSTANT or type(output) is int:
            if rest and rest[0] and keywords is not None:
                keywords.update(rest[0])
            return output if layer == _CONSTANT else Tensor(layer, call, output)
        case list() | tuple():
            return type(value)(_tensors(item, keywords) for item in value)
        case dict():
            return {key: _tensors(item, keywords) for key, item in value.items()}
    return value
