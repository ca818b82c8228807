"""Refuses to lose, or to overlook, what a file says in fields that tflower's schema lacks."""

from __future__ import annotations

from collections.abc import Collection

from tflower.dialects import tfl
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, problem

NEWER_FIELDS = "newer_fields"
"""In a file's record: the `table` and the `place` of each kind of table that has any."""
_DESCRIPTIVE = ("Metadata", "Model", "SignatureDef", "SubGraph", "TensorMap")
"""The tables that say nothing of what an op computes."""


def lost_in_writing(module: Op) -> list[Diagnostic]:
    return _faults(module, (), "a new file would lose it")


def require_writable(module: Op) -> None:
    if faults := lost_in_writing(module):
        raise Error(*faults)


def require_understood(module: Op) -> None:
    if faults := _faults(module, _DESCRIPTIVE, "it may change what the model computes"):
        raise Error(*faults)


def _faults(module: Op, harmless: Collection[str], why: str) -> list[Diagnostic]:
    hint = "upgrade ai-edge-litert and tflower, or start from the model that the file was made of"
    return [
        problem(
            "bad-file",
            f"{entry['place']} has a field of a newer schema in its {entry['table']} table: {why}",
            hint=hint,
        )
        for entry in module.attrs.get(tfl.FILE, {}).get(NEWER_FIELDS, ())
        if entry["table"] not in harmless
    ]
