"""`-verify-diagnostics`: comments such as `// expected-error@+1 {{text}}` say what must fail."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tflower.ir.diagnostics import Diagnostic, problem
from tflower.ir.locations import FileLoc
from tflower.tfcompat.opt.messages import source_position

_COMMENT = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(@[+-]\d+|@above|@below|@unknown)? *\{\{(.*)\}\}"
    r"\s*$"
)


@dataclass
class _Expectation:
    severity: str
    text: str
    pattern: str
    line: int | None
    """Where the diagnostic must be. None for one that has no place."""
    stated_at: FileLoc

    def is_met_by(self, found: Diagnostic) -> bool:
        position = source_position(found)
        return (
            found.severity == self.severity
            and self.line == (position and position.line)
            and re.search(self.pattern, found.message) is not None
        )


def surprises(text: str, filename: str, found: Sequence[Diagnostic]) -> list[Diagnostic]:
    """An error for each diagnostic but a note that no comment expects, and each unmet comment."""
    try:
        expectations = list(_expectations(text, filename))
    except re.error as fault:
        return [problem("bad-usage", f"an expected-...-re comment is not a valid pattern: {fault}")]
    unmet = [item for item in expectations if not any(map(item.is_met_by, found))]
    unexpected = [
        item
        for item in found
        if item.severity != "note" and not any(e.is_met_by(item) for e in expectations)
    ]
    return [
        *(
            problem("unexpected", f"unexpected {item.severity}: {item.message}", item._location)
            for item in unexpected
        ),
        *(
            problem("unmet", f'expected {e.severity} "{e.text}" was not produced', e.stated_at)
            for e in unmet
        ),
    ]


def _expectations(text: str, filename: str) -> Iterator[_Expectation]:
    comments = [_COMMENT.search(line) for line in text.split("\n")]
    for index, comment in enumerate(comments):
        if comment:
            severity, is_pattern, place, wanted = comment.groups()
            yield _Expectation(
                severity,
                wanted,
                _pattern(wanted) if is_pattern else re.escape(wanted),
                _line(place, index, comments),
                FileLoc(filename, index + 1, comment.start() + 1),
            )


def _pattern(text: str) -> str:
    """Only what is in double braces is a regular expression."""
    parts = re.split(r"\{\{(.*?)\}\}", text)
    pattern = "".join(f"(?:{part})" if i % 2 else re.escape(part) for i, part in enumerate(parts))
    return re.compile(pattern).pattern


def _line(place: str | None, index: int, comments: Sequence[object]) -> int | None:
    if place == "@unknown":
        return None
    if place in ("@above", "@below"):
        while 0 <= index < len(comments) and comments[index]:
            index += 1 if place == "@below" else -1
        return index + 1
    return index + 1 + (int(place[1:]) if place else 0)
