"""Numbers of bytes, as users type them."""

from __future__ import annotations

import re

from tflower.ir.diagnostics import error

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmg])i?)?(?:b|bytes)?", re.ASCII)
_UNITS = {None: 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def parse_size(size: int | str, flag: str) -> int:
    found = _SIZE.fullmatch(str(size).strip().lower())
    if not found or (count := int(float(found[1]) * _UNITS[found[2]])) < 1:
        hint = "give a number of bytes, such as 65536, 64K or 1.5M"
        raise error("bad-usage", f"{flag} cannot be '{size}'", hint=hint)
    return count
