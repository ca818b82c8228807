"""Keras's exceptions, as a line that a user can read."""

from __future__ import annotations

import re

_COLOURS = re.compile(r"\x1b\[\d+m")
_PREFACE = re.compile(r"Exception encountered when calling .*\n")
_LONGEST = 400


def cause_of(fault: BaseException) -> str:
    text = _PREFACE.sub("", _COLOURS.sub("", str(fault))).partition("Arguments received by")[0]
    text = " ".join(text.split())[:_LONGEST]
    return f"{type(fault).__name__} {text}" if isinstance(fault, LookupError) or not text else text
