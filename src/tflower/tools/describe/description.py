"""What `Model.inspect` returns."""

from __future__ import annotations

from typing import NotRequired, TypedDict

from tflower.conversion.reports import Signature
from tflower.ir.diagnostics import Diagnostic


class AsTflite(TypedDict):
    converts: bool
    ops: dict[str, int]


class FileDescription(TypedDict):
    description: str
    oldest_runtime: str | None
    metadata: dict[str, int]
    files: dict[str, int]
    ops_without_meaning: list[str]


class Description(TypedDict):
    format: str
    signatures: dict[str, Signature]
    ops: dict[str, int]
    weights: dict[str, int]
    tflite: AsTflite
    file: NotRequired[FileDescription]
    diagnostics: list[Diagnostic]
