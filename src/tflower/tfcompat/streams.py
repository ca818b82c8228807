"""The input and output of `opt` and `translate`: a file, or a standard stream for "-"."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from tflower.formats.files import os_errors, replacing
from tflower.formats.protos import decode_text

SPLIT_MARKER = "// -----"
_MARKER = re.compile(rf"{SPLIT_MARKER}(?!-)")


def display_name(file: str) -> str:
    return "<stdin>" if file == "-" else file


def read_input(file: str) -> bytes:
    with os_errors("read", Path(display_name(file))):
        return sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()


def read_text(file: str) -> str:
    return decode_text(read_input(file), Path(display_name(file)))


def write_output(out: str, data: bytes) -> None:
    if out == "-":
        sys.stdout.buffer.write(data)
        return
    with replacing(Path(out)) as staged:
        staged.write_bytes(data)


def split_chunks(text: str) -> list[str]:
    """Blank lines precede each chunk, so that its lines keep their numbers."""
    chunks, lines = [], 0
    for chunk in _MARKER.split(text):
        chunks.append("\n" * lines + chunk)
        lines += chunk.count("\n")
    return chunks
