"""Where an op came from. Every rewrite carries locations along, so errors name the user's nodes."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

_MOST_FUSED = 12
# Nothing changes a location. They are not frozen, which would treble the cost of making one.


@dataclass(slots=True, unsafe_hash=True)
class UnknownLoc:
    pass


@dataclass(slots=True, unsafe_hash=True)
class FileLoc:
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")


@dataclass(slots=True, unsafe_hash=True)
class NameLoc:
    name: str
    child: Location | None = None


@dataclass(slots=True, unsafe_hash=True)
class CallSiteLoc:
    callee: Location
    caller: Location


@dataclass(slots=True, unsafe_hash=True)
class FusedLoc:
    parts: tuple[Location, ...]
    metadata: Any = None


Location: TypeAlias = UnknownLoc | FileLoc | NameLoc | CallSiteLoc | FusedLoc
UNKNOWN = UnknownLoc()


def node_location(
    op_type: str, name: str, function: str, trace: Location | None = None
) -> Location:
    """TensorFlow's convention: `fused["Conv2D:", "name@function"]`."""
    return FusedLoc(
        (_type_location(op_type), NameLoc(f"{name}@{function}" if function else name, trace))
    )


@functools.cache
def _type_location(op_type: str) -> NameLoc:
    return NameLoc(f"{op_type}:")


def _op_type(location: Location) -> str | None:
    first = location.parts[0] if isinstance(location, FusedLoc) and location.parts else None
    return first.name[:-1] if isinstance(first, NameLoc) and first.name.endswith(":") else None


def fuse(locations: Iterable[Location]) -> Location:
    """The location of an op that does the work of several; the first is the one reported."""
    parts: list[Location] = []
    for location in locations:
        is_group = isinstance(location, FusedLoc) and not _op_type(location)
        for part in location.parts if is_group and isinstance(location, FusedLoc) else [location]:
            if (
                part is not UNKNOWN
                and len(parts) < _MOST_FUSED
                and not any(part is p for p in parts)
            ):
                parts.append(part)
    return FusedLoc(tuple(parts)) if len(parts) > 1 else parts[0] if parts else UNKNOWN


class Node(NamedTuple):
    """A location in the user's terms."""

    name: str = ""
    op_type: str = ""
    function: str = ""
    trace: tuple[FileLoc, ...] = ()
    """The source lines that made the node, innermost first."""
    callers: tuple[Node, ...] = ()
    """The call nodes that lead to it, innermost first."""


def nodes(location: Location) -> list[Node]:
    match location:
        case FileLoc():
            return [Node(trace=(location,))]
        case NameLoc(name, child):
            name, _, function = name.partition("@")
            return [Node(name, function=function, trace=tuple(_lines(child)))]
        case CallSiteLoc(callee, caller):
            callers = [call for top in nodes(caller)[:1] for call in (top, *top.callers)]
            return [node._replace(callers=(*node.callers, *callers)) for node in nodes(callee)]
        case FusedLoc(parts):
            if op_type := _op_type(location):
                return [
                    node._replace(op_type=op_type) for part in parts[1:] for node in nodes(part)
                ]
            return [node for part in parts for node in nodes(part)]
    return []


def node_name(location: Location | None) -> str:
    """That of the first of `nodes` to have one, found without the rest."""
    while isinstance(location, CallSiteLoc):
        location = location.callee
    if isinstance(location, NameLoc):
        return location.name.partition("@")[0]
    if isinstance(location, FusedLoc):
        for part in location.parts[bool(_op_type(location)) :]:
            if name := node_name(part):
                return name
    return ""


def _lines(location: Location | None) -> Iterator[FileLoc]:
    match location:
        case FileLoc():
            yield location
        case NameLoc(_, child):
            yield from _lines(child)
        case CallSiteLoc(callee, caller):
            yield from _lines(callee)
            yield from _lines(caller)
