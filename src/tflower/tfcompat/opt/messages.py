"""Diagnostics as compilers print them, which editors can follow: `file:line:column: error: ...`"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tflower.ir.diagnostics import Diagnostic, printable
from tflower.ir.locations import FileLoc, nodes
from tflower.ir.text.scanner import excerpt


def source_position(diagnostic: Diagnostic) -> FileLoc | None:
    return next((line for node in nodes(diagnostic._location) for line in node.trace), None)


def render_in_source(diagnostics: Sequence[Diagnostic], text: str, filename: str) -> str:
    lines = text.split("\n") if text else []
    return printable("\n".join(row for item in diagnostics for row in _rows(item, lines, filename)))


def _rows(diagnostic: Diagnostic, lines: Sequence[str], filename: str) -> Iterator[str]:
    position = source_position(diagnostic)
    place = f"{position or filename}: {diagnostic.severity}: "
    yield place + (f"node '{diagnostic.node}': " if diagnostic.node else "") + diagnostic.message
    if position and position.file == filename and 0 < position.line <= len(lines):
        yield excerpt(lines[position.line - 1], position.column)
    if diagnostic.hint:
        yield f"  hint: {diagnostic.hint}"
