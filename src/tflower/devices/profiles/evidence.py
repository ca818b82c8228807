"""What each runtime did with the ops that scripts/probe_runtimes.py gave it.

For each op and set of types, a table has a row that says whether anything worked, and then a row
for each set of traits that fared otherwise. A row has a mark for each rank, from zero up.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from tflower.backends.tflite.builtins import Builtin
from tflower.devices.profiles.forms import BATCH, Form, form_of
from tflower.ir.core import Op, Unknown
from tflower.ir.types import ScalarType

FOLDER = Path(__file__).parent.parent / "data/probed"
WORKED, FAILED, UNTRIED = "+", "x", "."
RANKS, AND = "ranks", " & "
Rows: TypeAlias = dict[str, str]
"""From traits to marks."""


class Evidence:
    def __init__(self, ops: dict[str, dict[str, Rows]]) -> None:
        self.ops = ops
        """By op code, and then by types."""

    def objection(self, form: Form, runtime: str) -> str | None:
        """Unless an op of this form is known to work."""
        if not (by_types := self.ops.get(form.code)):
            return f"{runtime} has no {form.code}"
        if form.types not in by_types:
            return _on_types(form, runtime)
        if _mark(by_types[form.types][RANKS], form.rank) != WORKED:
            return _on_rank(form, runtime)
        return self.failure(form, runtime)

    def failure_of(self, op: Op, builtin: Builtin, runtime: str) -> str | None:
        """As `failure`. An op whose ranks are unknown is not known to fail."""
        with suppress(Unknown):
            return self.failure(form_of(op, builtin), runtime) if builtin.code in self.ops else None
        return None

    def failure(self, form: Form, runtime: str) -> str | None:
        """Only if an op of this form, or with only some of its traits, is known to fail."""
        if not (rows := self.ops.get(form.code, {}).get(form.types)):
            return None
        if WORKED not in rows[RANKS]:
            return _on_types(form, runtime)
        if _mark(rows[RANKS], form.rank) == FAILED:
            return _on_rank(form, runtime)
        # What works on a batch works on a single item, unless that has been seen to fail.
        own = (rows.get(AND.join(sorted(x)), "") for x in (form.traits, form.traits | {BATCH}))
        if "".join(_mark(marks, form.rank) for marks in own).lstrip(UNTRIED).startswith(WORKED):
            return None
        if (traits := min(_failed(rows, form), key=len, default=None)) is None:
            return None
        return f"{form.code} fails on {runtime} with {' and '.join(traits) or 'such tensors'}"


@functools.cache
def evidence(name: str) -> Evidence:
    return Evidence(json.loads((FOLDER / f"{name}.json").read_text(encoding="ascii"))["ops"])


def probed_releases() -> list[str]:
    return [path.stem for path in FOLDER.glob("[0-9]*.json")]


def _mark(marks: str, rank: int) -> str:
    return marks[rank : rank + 1] or UNTRIED


def _failed(rows: Rows, form: Form) -> Iterator[list[str]]:
    for key, marks in rows.items():
        traits = key.split(AND) if key else []
        if _mark(marks, form.rank) == FAILED and form.traits.issuperset(traits):
            yield traits


def _on_rank(form: Form, runtime: str) -> str:
    return f"{form.code} does not take tensors of rank {form.rank} on {runtime}"


def _on_types(form: Form, runtime: str) -> str:
    operands, results = (list(map(_worded, side.split())) for side in form.types.split(">"))
    if set(results) <= {*operands, "bool"}:
        return f"{form.code} does not take {' with '.join(operands)} on {runtime}"
    return f"{form.code} does not make {results[0]} from {operands[0]} on {runtime}"


def _worded(name: str) -> str:
    if name.startswith("q"):
        return f"quantized {'u' * ('u' in name)}int{name.lstrip('qu')}"
    return ScalarType(name).user_name
