"""Problems as records, for people and for programs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypedDict

from tflower.ir.locations import UNKNOWN, CallSiteLoc, FusedLoc, Location, Node, node_name, nodes

# Our codes that have a counterpart among TensorFlow's converter errors.
_CONVERTER_CODES = {
    "unsupported-op": "ERROR_NEEDS_FLEX_OPS",
    "unknown-op": "ERROR_NEEDS_CUSTOM_OPS",
    "unsupported-control-flow": "ERROR_UNSUPPORTED_CONTROL_FLOW_V1",
    "recursive-call": "ERROR_STATEFUL_PARTITIONED_CALL_IN_FINAL_IR",
}
_MOST_LISTED = 8
_LONGEST_CONVERTER_MESSAGE = 1024
_CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class LocationData(TypedDict):
    type: str
    call: list[Mapping[str, object]]


class DiagnosticData(TypedDict):
    """Our fields, then those of TensorFlow's ConverterErrorData."""

    severity: str
    code: str
    message: str
    hint: str
    node: str
    call_stack: list[str]
    signature: str
    component: str
    subcomponent: str
    error_code: str
    error_message: str
    operator: dict[str, str]
    location: LocationData


@dataclass(frozen=True)
class Diagnostic:
    """One problem. `code` is stable; `message` and `hint` are for people and may be reworded."""

    code: str
    message: str
    _: KW_ONLY
    hint: str = ""
    severity: str = "error"
    op: str = ""
    pass_name: str = ""
    signature: str = ""
    _location: Location = UNKNOWN
    _excerpt: str = ""

    @property
    def node(self) -> str:
        """The name of the user's node, or an empty string."""
        return node_name(self._location)

    @property
    def call_stack(self) -> list[str]:
        """The source lines and call nodes that lead to the node, innermost first."""
        stack = []
        for node in nodes(self._location)[:1]:
            for step in (node, *node.callers):
                stack += [_node_text(step)] if step.name and step is not node else []
                stack += map(str, step.trace)
        return stack

    def to_json(self) -> DiagnosticData:
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "hint": self.hint,
            "node": self.node,
            "call_stack": self.call_stack,
            "signature": self.signature,
            "component": "tflower",
            "subcomponent": self.pass_name,
            "error_code": _CONVERTER_CODES.get(self.code, "UNKNOWN"),
            "error_message": self.message[:_LONGEST_CONVERTER_MESSAGE],
            "operator": {"name": self.op},
            "location": _location_json(self._location),
        }

    def __str__(self) -> str:
        return render([self])


class Error(Exception):
    """Everything that tflower refuses. `diagnostics` has each problem once."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return render(self.diagnostics)


def problem(
    code: str, message: str, at: Location = UNKNOWN, *, hint: str = "", op: str = ""
) -> Diagnostic:
    return Diagnostic(code, message, hint=hint, op=op, _location=at)


def error(
    code: str, message: str, at: Location = UNKNOWN, *, hint: str = "", op: str = ""
) -> Error:
    return Error(problem(code, message, at, hint=hint, op=op))


def listed(names: Iterable[str], most: int = _MOST_LISTED) -> str:
    quoted = [f"'{name}'" for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more or "none"


def suggestion(name: str, choices: Iterable[str], what: str) -> str:
    """A hint for a name that does not exist: all of a few choices, or the nearest of many."""
    choices = list(choices)
    if len(choices) > _MOST_LISTED:
        import difflib

        near = [choice for choice in choices if choice.lower().endswith(f"/{name.lower()}")]
        if near := near or difflib.get_close_matches(name, choices):
            return f"did you mean {listed(near, 3)}?"
    return f"the {what} are: {listed(choices)}"


def require_names(names: Iterable[str], offered: Collection[str], noun: str) -> None:
    """For the names that a user gives to parts of a model."""
    for name in (name for name in names if name not in offered):
        hint = suggestion(name, offered, f"{noun}s")
        raise error("unknown-name", f"there is no {noun} '{name}'", hint=hint)


def render(diagnostics: Sequence[Diagnostic]) -> str:
    """A few lines for each kind of problem, however many nodes have it."""
    groups: dict[tuple[str, ...], list[Diagnostic]] = {}
    for item in diagnostics:
        kind = (item.severity, item.code, item.message, item.signature, item._excerpt)
        groups.setdefault(kind, []).append(item)
    return printable("\n".join(line for group in groups.values() for line in _group_lines(group)))


def printable(text: str) -> str:
    """Keeps a model's names from acting on a terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def _group_lines(group: list[Diagnostic]) -> Iterable[str]:
    first, names = group[0], list(dict.fromkeys(item.node for item in group if item.node))
    stack = first.call_stack
    place = (
        f"node{'s' * (len(names) > 1)} {listed(names, 3)}"
        if names
        else stack.pop(0)
        if stack
        else ""
    )
    if first.signature:
        place = f"{place} in signature '{first.signature}'".removeprefix(" in ")
    yield f"{first.severity}[{first.code}]: {place}{': ' if place else ''}{first.message}"
    if first._excerpt:
        yield first._excerpt
    if stack:
        yield f"  from: {' < '.join(stack[:4])}{' < ...' * (len(stack) > 4)}"
    if first.hint:
        yield f"  hint: {first.hint}"


def _node_text(node: Node) -> str:
    return f"{node.name}@{node.function}" if node.function else node.name


def _location_json(location: Location) -> LocationData:
    found = nodes(location)
    if not found:
        return {"type": "UNKNOWNLOC", "call": []}
    if len(found) > 1 and isinstance(location, FusedLoc):
        kind, steps = "FUSEDLOC", found
    else:
        is_stack = isinstance(location, CallSiteLoc) or found[0].trace
        kind, steps = "CALLSITELOC" if is_stack else "NAMELOC", [found[0], *found[0].callers]
    calls: list[Mapping[str, object]] = []
    for step in steps:
        sources = [
            {"source": {"filename": line.file, "line": line.line, "column": line.column}}
            for line in step.trace
        ]
        calls += [{"name": _node_text(step), **source} for source in sources or [{}]]
    return {"type": kind, "call": calls}
