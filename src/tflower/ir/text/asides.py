"""Attributes that the text keeps in an op's location, where other tools overlook them."""

from __future__ import annotations

from collections.abc import Iterable

from tflower.ir.attributes import Attributes
from tflower.ir.core import Op
from tflower.ir.locations import FusedLoc, Location

_KEY = "tflower.attributes"


def set_aside(op: Op, names: Iterable[str]) -> None:
    if attrs := {name: op.attrs.pop(name) for name in names if name in op.attrs}:
        op.location = FusedLoc((op.location,), {_KEY: attrs})


def aside_in(location: Location) -> Attributes | None:
    if isinstance(location, FusedLoc) and isinstance(location.metadata, dict):
        attrs = location.metadata.get(_KEY)
        return attrs if isinstance(attrs, dict) and len(location.parts) == 1 else None
    return None


def take_back(op: Op) -> None:
    """An attribute that the op states itself wins."""
    if isinstance(location := op.location, FusedLoc) and (attrs := aside_in(location)):
        op.attrs, op.location = attrs | op.attrs, location.parts[0]
