"""A cursor over MLIR text. The grammar decides what to match next, so there is no token list."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tflower.ir.diagnostics import Diagnostic, Error
from tflower.ir.literals import unquote
from tflower.ir.locations import FileLoc

T = TypeVar("T")
NAME = re.compile(r"[A-Za-z_][\w.$]*", re.ASCII)
INTEGER = re.compile(r"-?(?:0x[0-9A-Fa-f]+|\d{1,40})", re.ASCII)
STRING = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"')
_SPACE = re.compile(r"\s*(?://[^\n]*\s*)*")
_BRACKETS = re.compile(rf"{STRING.pattern}|->|[<>]")
_EXCERPT_WIDTH = 60


class Scanner:
    """`position` always rests on the start of a token."""

    def __init__(self, text: str, filename: str) -> None:
        self.text, self.filename = text, filename
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._remembered: dict[str, Any] = {}
        self.position = 0
        self.advance(0)

    def advance(self, end: int) -> None:
        space = _SPACE.match(self.text, end)
        assert space is not None
        self.position = space.end()

    @property
    def at_end(self) -> bool:
        return self.position >= len(self.text)

    def peek(self, *literals: str) -> bool:
        return self.text.startswith(literals, self.position)

    def accept(self, literal: str) -> bool:
        if found := self.text.startswith(literal, self.position):
            self.advance(self.position + len(literal))
        return found

    def expect(self, literal: str) -> None:
        if not self.accept(literal):
            raise self.error(f"expected '{literal}'")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.position):
            self.advance(found.end())
        return found

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if (found := self.match(pattern)) is None:
            raise self.error(f"expected {what}")
        return found

    def remembering(self, extent: re.Pattern[str], parse: Callable[[], T]) -> T:
        """Parses each text that `extent` matches only once. Modules repeat themselves."""
        if (found := extent.match(self.text, self.position)) is None:
            return parse()
        if (known := self._remembered.get(found[0])) is not None:
            self.advance(found.end())
            return cast(T, known)
        parsed, end = parse(), self.position
        if end >= found.end() and not self.text[found.end() : end].strip():
            self._remembered[found[0]] = parsed
        return parsed

    def keyword(self, word: str) -> bool:
        found = NAME.match(self.text, self.position)
        return found is not None and found[0] == word and self.accept(word)

    def expect_keyword(self, word: str) -> None:
        if not self.keyword(word):
            raise self.error(f"expected '{word}'")

    def integer(self) -> int:
        text = self.require(INTEGER, "an integer")[0]
        return int(text, 16 if "x" in text else 10)

    def string(self) -> str:
        start = self.position
        try:
            return unquote(self.require(STRING, "a string")[0])
        except KeyError:
            raise self.error("unknown escape in string literal", start) from None

    def name(self) -> str:
        """A bare or quoted name."""
        return self.string() if self.peek('"') else self.require(NAME, "a name")[0]

    def separated(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def delimited(self, opener: str, item: Callable[[], T], closer: str) -> list[T]:
        self.expect(opener)
        if self.accept(closer):
            return []
        items = self.separated(item)
        self.expect(closer)
        return items

    def angle_bracketed(self) -> str:
        """The raw text from a `<` to its matching `>`."""
        start, depth = self.position, 0
        for token in _BRACKETS.finditer(self.text, start):
            depth += {"<": 1, ">": -1}.get(token[0], 0)
            if not depth:
                self.advance(token.end())
                return self.text[start : token.end()]
        raise self.error("unbalanced '<'", start)

    def file_location(self, position: int) -> FileLoc:
        line = bisect.bisect_right(self._line_starts, position)
        return FileLoc(self.filename, line, position - self._line_starts[line - 1] + 1)

    def error(self, message: str, position: int | None = None) -> Error:
        position = self.position if position is None else position
        location = self.file_location(position)
        start = position - location.column + 1
        line = self.text[start : position + _EXCERPT_WIDTH].partition("\n")[0]
        shown = excerpt(line, location.column)
        return Error(Diagnostic("mlir-syntax", message, _location=location, _excerpt=shown))


def excerpt(line: str, column: int) -> str:
    """The part of a line around a column, over a caret."""
    start = max(column - 1 - _EXCERPT_WIDTH, 0)
    shown = line[start : column - 1 + _EXCERPT_WIDTH].replace("\t", " ").rstrip()
    return f"  {shown}\n  {' ' * (min(column - 1, len(line)) - start)}^"
