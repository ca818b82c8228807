"""CSV files, whose rows are samples."""

from __future__ import annotations

import csv
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tflower.formats import require_fetched
from tflower.formats.files import os_errors
from tflower.formats.samples.decoder import Decoder, Sample, spaced
from tflower.formats.samples.finding import Found
from tflower.formats.samples.preparation import Preparation
from tflower.ir import types
from tflower.ir.diagnostics import error, listed, suggestion
from tflower.ir.types import Array, TensorType

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_NOT_FEATURES = re.compile(r"|unnamed: 0|id|index|class|(label|target)s?|time(stamp)?")
_IGNORE = "leave a column out with --ignore-column NAME, or its number from 1"

Row = tuple[int, list[str]]
"""Its line's number, and its cells."""


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or cell.lower() in _BOOLEANS


def _lines(path: Path) -> Iterator[str]:
    try:
        with os_errors("read", path), path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError:
        raise error("bad-file", f"{path} is not UTF-8 text", hint="save it as CSV UTF-8") from None


class _Table:
    """One file, which is read afresh for each pass over its rows."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        """A first row that has any of `names` is a header, whatever else it has."""
        self.path, start = path, "".join(itertools.islice(_lines(path), 20))
        require_fetched(start.encode(), path)
        unquoted = re.sub(r'"[^"]*"|^#.*', "", start, flags=re.MULTILINE).strip().splitlines()
        last = unquoted[-1] if unquoted else ""
        self._delimiter = next((mark for mark in "\t;,|" if mark in last), ",")
        self._has_header = False
        first, *rest = [cells for _, cells in itertools.islice(self.rows(), 20)] or [[]]
        self.width, self.example = len(first), rest[0] if rest else first
        # A word above a number is a name. pandas numbers the columns that have none.
        pairs = zip(first, self.example, strict=False)
        words = (a and not _is_number(a) and _is_number(b) for a, b in pairs)
        numbers = first[1:] if first[:1] == [""] else first
        is_numbered = len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))
        is_named = not any(map(_is_number, first)) or not set(names).isdisjoint(first)
        self._has_header = is_named or is_numbered or sum(map(bool, words)) > len(first) / 2
        self.names = first if self._has_header else []
        self.count, self._has_decimal_commas = 0, False
        for line, cells in self.rows():
            if len(cells) > self.width:
                message = f"{path}, line {line}: it has {len(cells)} columns, but the first row"
                hint = "a table may have one row of names above it, and nothing else"
                raise error("bad-file", f"{message} has {self.width}", hint=hint)
            self.count += 1
            for cell in cells if self._delimiter != "," else ():
                if "," in cell and _is_number(cell) and not _MAYBE_THOUSANDS.fullmatch(cell):
                    self._has_decimal_commas = True
        if not self.count:
            raise error("bad-input", f"{path} has no rows of data")

    def rows(self) -> Iterator[Row]:
        """Without the header, blank rows, a first line of comment, and empty cells at the end."""
        reader = csv.reader(_lines(self.path), delimiter=self._delimiter, skipinitialspace=True)
        is_header = self._has_header
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                is_remark = cells and cells[0].startswith(("# ", "sep=")) and reader.line_num == 1
                if cells and not is_remark:
                    if not is_header:
                        yield reader.line_num, cells
                    is_header = False
        except csv.Error as fault:
            raise error("bad-file", f"{self.path}, line {reader.line_num}: {fault}") from None

    def column(self, given: str | int) -> int:
        if given in self.names:
            return self.names.index(str(given))
        if str(given).isdecimal() and 0 < int(given) <= self.width:
            return int(given) - 1
        hint = suggestion(str(given), self.names, "columns") if self.names else _IGNORE
        raise error("unknown-name", f"{self.path} has no column '{given}'", hint=hint)

    def title(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else str(column + 1)

    def text(self, row: Row, column: int) -> str:
        return row[1][column] if column < len(row[1]) else ""

    def number(self, row: Row, column: int) -> float:
        cell = self.text(row, column)
        if cell.lower() in _BOOLEANS:
            return _BOOLEANS[cell.lower()]
        if not _is_number(cell):
            cause, hint = f"'{cell}' is not a number" if cell else "it is empty", _IGNORE
        elif ("." if self._has_decimal_commas else ",") in cell:
            cause = f"in '{cell}', the mark may stand for decimals or for thousands"
            hint = "write numbers with a decimal point, and no mark for thousands"
        else:
            return float(cell.replace(",", "."))
        where = f"{self.path}, line {row[0]}, column '{self.title(column)}'"
        raise error("bad-input", f"{where}: {cause}", hint=hint)


class Tables(Decoder):
    """One input takes all the columns in their order. Several each take the one of their name."""

    noun = "row"

    def __init__(self, found: Found, inputs: Mapping[str, TensorType], how: Preparation) -> None:
        super().__init__(found, inputs, how)
        self._shapes: dict[str, tuple[int, ...]] = {}
        batches = set()
        for name in inputs:
            sizes = self.sizes(name)
            has_batch = len(sizes) > 1 or sizes == (None,)
            own = sizes[1:] if has_batch else sizes
            if None in own and len(own) > 1:
                raise self.unsuited(name, f"pin its sizes with --input {name}=SHAPE")
            self._shapes[name] = (*[1] * has_batch, *(-1 if x is None else x for x in own))
            batches.add(sizes[0] or 1 if has_batch else 1)
        self.batch = max(batches, default=1)

    def samples(self, most: int | None) -> Iterator[Sample]:
        tables = [_Table(path, list(self.inputs)) for path in self.found.files]
        plans = [self._plan(table) for table in tables]
        self.total = sum(x.count // span for x, (_, span) in zip(tables, plans, strict=True))
        chosen, numbers = set(spaced(self.total, most)), itertools.count()
        for table, (columns, span) in zip(tables, plans, strict=True):
            for rows in zip(*[table.rows()] * span, strict=False):
                if next(numbers) in chosen:
                    feed = {x: self._array(x, table, rows, own) for x, own in columns.items()}
                    yield Sample(f"{table.path}, line {rows[0][0]}", feed)

    def _array(self, name: str, table: _Table, rows: Sequence[Row], columns: list[int]) -> Array:
        is_text = self.inputs[name].dtype is types.string
        read = table.text if is_text else table.number
        cells = [read(row, column) for row in rows for column in columns]
        return np.array(cells, object if is_text else float).reshape(self._shapes[name])

    def _plan(self, table: _Table) -> tuple[dict[str, list[int]], int]:
        """Each input's columns, and how many rows make a sample."""
        ignored = set(map(table.column, self.how.ignore_columns))
        sizes = {name: math.prod(shape) for name, shape in self._shapes.items()}
        span = 1
        if len(sizes) != 1 or all(x in table.names and size == 1 for x, size in sizes.items()):
            for name in (name for name, size in sizes.items() if abs(size) != 1):
                raise self.unsuited(
                    name, "each of several inputs takes one column; give .npz files"
                )
            if missing := [name for name in sizes if name not in table.names]:
                message = f"{table.path} has no column for the input {listed(missing)}"
                raise error("bad-input", message, hint="name the inputs in its first row")
            columns = {name: [table.column(name)] for name in sizes}
        else:
            [(name, size)] = sizes.items()
            columns = {name: self._features(table, name, ignored)}
            span = max(1, size // len(columns[name]))
        used = {column for own in columns.values() for column in own}
        if others := [table.title(x) for x in range(table.width) if x not in used]:
            self.facts["ignored_columns"] = others
            self.steps[f"without the column{'s' * (len(others) > 1)} {listed(others, 4)}"] = None
        if span > 1:
            self.noun, self.steps[f"of {span} rows each"] = "window", None
            if table.count < span:
                message = f"{table.path} has {table.count} rows, and one sample takes {span}"
                raise error("bad-input", message)
        return columns, span

    def _features(self, table: _Table, name: str, ignored: set[int]) -> list[int]:
        """Where there are too many, those that are evidently labels or row numbers are left out."""
        shape, is_text = self._shapes[name], self.inputs[name].dtype is types.string
        every = [column for column in range(table.width) if column not in ignored]
        titles = dict(enumerate(title.lower() for title in table.names))
        plain = [x for x in every if not _NOT_FEATURES.fullmatch(titles.get(x, "?"))]
        cells = dict(enumerate(table.example))
        typed = [x for x in plain if not cells.get(x) or _is_number(cells[x]) != is_text]
        without_y = [x for x in typed if titles.get(x) != "y" or "x" in titles.values()]
        if (size := math.prod(shape)) < 0 and typed:
            return typed
        # A sequence, such as 128 steps of 3 readings, may have a row for each step.
        for width in (size, *shape[-1:] * (len(shape) == 3)):
            for columns in (typed, without_y, plain):
                if columns and len(columns) == width:
                    return columns
        # What the user's own choice of columns leaves is taken, whatever the names.
        if every and len(every) == size and (ignored or "label" not in titles.values()):
            return every
        message = f"{table.path} has {len(typed)} columns of values, but '{name}' takes {size}"
        raise error("bad-input", message, hint=_IGNORE if len(typed) > size else "")
