"""The lists of ops that scripts/generate_runtime_ops.py takes from each runtime's source."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any


@functools.cache
def runtime_ops(runtime: str) -> dict[str, Any]:
    """By op code, for "releases", "gpu" or "micro"."""
    text = (Path(__file__).parent.parent / "data/runtime_ops.json").read_text(encoding="ascii")
    table: dict[str, Any] = json.loads(text)[runtime]
    return table
