"""Gives each layer its stored weights. Every variable gets one, or the file is refused."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras

from tflower.frontends.keras import keras2, known
from tflower.frontends.keras.building import LIVE_MODEL, Part
from tflower.frontends.keras.files import Stored
from tflower.ir.diagnostics import Error, error
from tflower.ir.locations import NameLoc
from tflower.ir.types import Array
from tflower.runtimes.keras.faults import cause_of

_NUMBERED = re.compile(r"(.*?)(?:_(\d+))?")


def load_weights(root: Part, stored: Stored) -> None:
    if stored.by_layer:
        for part in filter(_is_layer, root.parts):
            _load_in_order(part, stored.by_layer.get(part.name, {}))
    else:
        _load_by_path(root, stored.by_path)


def _is_layer(part: Part) -> bool:
    return isinstance(part.layer, keras.Layer)


def _leaves(part: Part) -> Iterator[Part]:
    if part.parts:
        for inner in part.parts:
            yield from _leaves(inner)
    elif _is_layer(part):
        yield part


def _misfit(part: Part, cause: str) -> Error:
    message = f"the file's weights do not fit this {part.entry['class_name']}: {cause}"
    hint = f"if it is a class of your own, give tflower.load custom_objects, or {LIVE_MODEL}"
    return error("bad-file", message, NameLoc(part.name), hint=hint)


def _load_in_order(part: Part, saved: Mapping[str, Array]) -> None:
    """A nested model has one list for all its layers, in an order that depends on what was frozen.

    Older files do not record that, so the names in the list count for more, where they are whole.
    """
    trainable, frozen = _split(part)
    in_layer_order = [x for leaf in _leaves(part) for x in _variables(leaf)]
    orders = [_distinct(trainable + frozen), _distinct(in_layer_order)]
    choices = [list(zip(x, saved, strict=True)) for x in orders if len(x) == len(saved)]
    for pairs in [*_by_name(part, list(saved)), *choices]:
        if all(
            tuple(x.shape) == saved[name].shape and ("moving_" in x.name) <= ("moving_" in name)
            for x, name in pairs
        ):
            for variable, name in pairs:
                variable.assign(saved[name].astype(variable.dtype, copy=False))
            for layer in part.layer._flatten_layers():
                if isinstance(layer, keras.layers.Normalization):
                    layer.finalize_state()
            return
    wanted, found = ([tuple(x.shape) for x in xs] for xs in (orders[0], saved.values()))
    raise _misfit(part, f"it has {wanted}"[:200] + f", and the file {found}"[:200])


def _variables(leaf: Part) -> list[Any]:
    return [*leaf.layer.trainable_weights, *leaf.layer.non_trainable_weights]


def _distinct(variables: Sequence[Any]) -> list[Any]:
    return list({id(x): x for x in variables}.values())


def _split(part: Part) -> tuple[list[Any], list[Any]]:
    """Its trainable variables, and its others."""
    if not part.parts:
        layer = part.layer
        return (
            (layer.trainable_weights, layer.non_trainable_weights) if _is_layer(part) else ([], [])
        )
    halves = [_split(inner) for inner in part.parts]
    trainable, frozen = ([x for half in halves for x in half[side]] for side in (0, 1))
    config = part.entry["config"]
    is_frozen = isinstance(config, dict) and not config.get("trainable", True)
    return ([], trainable + frozen) if is_frozen else (trainable, frozen)


def _by_name(part: Part, names: Sequence[str]) -> list[list[tuple[Any, str]]]:
    """One pairing, or none."""
    pairs: list[tuple[Any, str]] = []
    for leaf in _leaves(part) if part.parts else ():
        variables = _variables(leaf)
        own = [name for name in names if f"/{leaf.name}/" in f"/{name}"] if variables else []
        if len(own) != len(variables):
            return []
        pairs += zip(variables, own, strict=True)
    return [pairs] if len({name for _, name in pairs}) == len(pairs) == len(names) > 0 else []


def _load_by_path(root: Part, arrays: Mapping[str, Array]) -> None:
    """A path, such as `layers/lstm_1/cell/vars/0`, follows attributes and numbers classes."""
    stores: dict[str, dict[str, Array]] = defaultdict(dict)
    for path, array in arrays.items():
        owner, _, key = f"/{path}".rpartition("/vars/")
        stores[owner][key] = array
    loaded = set()
    for path, store in stores.items():
        part, steps = _part_at(root, path.split("/")[1:])
        if isinstance(layer := _inside(part.layer, steps), keras.Layer):
            try:
                layer.load_own_variables(store)
            except (LookupError, TypeError, ValueError) as fault:
                raise _misfit(part, cause_of(fault)) from fault
            loaded.add(id(layer))
    for leaf in _leaves(root):
        for layer in leaf.layer._flatten_layers():
            own = layer._trainable_variables + layer._non_trainable_variables
            if own and id(layer) not in loaded:
                raise _misfit(leaf, f"it has none for '{own[0].name}'")


def _part_at(part: Part, steps: list[str]) -> tuple[Part, list[str]]:
    """The innermost entry of the config that is on the path, and the rest of the path."""
    match steps:
        case ["layers" | "_layer_checkpoint_dependencies", step, *rest] if part.is_model:
            kinds = [(x.entry["class_name"], x) for x in part.parts if not known.operation(x.entry)]
            return _part_at(inner, rest) if (inner := _numbered(step, kinds)) else (part, steps)
        case ["layer", *rest] if part.parts and not part.is_model:
            return _part_at(part.parts[0], rest)
    return (Part(part.entry) if part.is_model else part), steps


def _inside(held: Any, steps: list[str]) -> Any:
    """Which attributes are private has changed between versions."""
    held = held.layer if isinstance(held, keras2.TimeMajor) else held
    for step in steps:
        if isinstance(held, keras.Layer):
            members = vars(held) | (
                {"layers": held.layers} if isinstance(held, keras.Model) else {}
            )
            names = (step, f"_{step}", step.lstrip("_"))
            held = next((members[name] for name in names if name in members), None)
        elif isinstance(held, list | tuple | dict):
            items = held.values() if isinstance(held, dict) else held
            kinds = [
                (type(x).__name__ if isinstance(x, keras.Layer) else "container", x) for x in items
            ]
            held = _numbered(step, kinds)
        else:
            return None
    return held


def _numbered(step: str, kinds: Sequence[tuple[str, Any]]) -> Any:
    """`conv2d_1` is the second whose class is Conv2D."""
    found = _NUMBERED.fullmatch(step)
    assert found is not None
    wanted, number = found[1].replace("_", ""), int(found[2] or 0)
    alike = [x for kind, x in kinds if kind.rpartition(">")[2].replace("_", "").lower() == wanted]
    return alike[number] if number < len(alike) else None
