"""Python values, as Keras has written them in JSON."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


def decoded(value: Any, decode_object: Callable[[dict[str, Any]], Any]) -> Any:
    """`decode_object` gets whatever has a class name that is not of plain data."""

    def decode(value: Any) -> Any:
        match value:
            case {"class_name": "__tuple__" | "TensorShape", "items": items}:
                return tuple(map(decode, items))
            case {"class_name": "__tuple__", "config": {"value": items} | [*items]}:
                return tuple(map(decode, items))
            case {"class_name": "__slice__", "config": bounds}:
                return slice(*(decode(bounds[key]) for key in ("start", "stop", "step")))
            case {"class_name": "__ellipsis__"}:
                return ...
            case {"class_name": "__numpy__" | "__tensor__", "config": array}:
                return np.array(array["value"], array["dtype"])
            case {"type": "ndarray", "value": items}:
                return items
            case {"class_name": _}:
                return decode_object(value)
            case dict():
                return {key: decode(item) for key, item in value.items()}
            case list():
                return list(map(decode, value))
        return value

    return decode(value)


def plain(value: Any) -> Any:
    """Objects stay as they were written."""
    return decoded(value, lambda entry: entry)


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Through lists, tuples, dicts and slices. A subclass of one of those is a leaf."""
    if type(value) in (list, tuple):
        return type(value)(mapped(function, item) for item in value)
    if type(value) is dict:
        return {key: mapped(function, item) for key, item in value.items()}
    if type(value) is slice:
        return slice(*mapped(function, (value.start, value.stop, value.step)))
    return function(value)


def leaves(value: Any, kind: Any = object) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, value)
    return [leaf for leaf in found if isinstance(leaf, kind)]
