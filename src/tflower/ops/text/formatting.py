"""Numbers to text, and back."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from tflower.ir.core import Op
from tflower.ir.literals import to_bytes
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.shapes import same_shape, scalar_shape
from tflower.ops.text.strings import each, quoted

_ESCAPED = re.compile(rb"""[\x00-\x1f\x7f"'\\]""")
_SHORT_ESCAPES = {b"\n": b"n", b"\r": b"r", b"\t": b"t", b'"': b'"', b"'": b"'", b"\\": b"\\"}

shape_rule("tf.AsString", "tf.StringToNumber")(same_shape)


@evaluation("tf.AsString")
def as_string(
    x: Array, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Array:
    """The attributes spell a printf format, in which `fill` is the flag."""
    if fill not in ("", " ", "+", "-", "0", "#"):
        raise ValueError(f"the fill {fill!r} is not one of printf's flags")

    def printf(conversion: str, value: Any, ignored_flags: str = "") -> bytes:
        sizes = f"{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}"
        return f"%{fill.strip(ignored_flags)}{sizes}{conversion}".encode() % (value,)

    def real(value: float) -> bytes:
        conversion = "g" if shortest else "e" if scientific else "f"
        return printf(conversion, value, "" if math.isfinite(value) else "0")

    match x.dtype.kind:
        case "b":
            return each(lambda value: b"true" if value else b"false", x)
        case "i" | "u":
            return each(lambda value: printf("d", value, " +" if x.dtype.kind == "u" else ""), x)
        case "f":
            return each(real, x)
        case "c":
            return each(lambda value: b"(%s,%s)" % (real(value.real), real(value.imag)), x)
    if not all(isinstance(item, bytes) for item in x.flat):
        raise ValueError("only numbers and strings can be formatted")
    return each(lambda text: printf("s", text), x) if width > 0 else x


@evaluation("tf.StringToNumber")
def string_to_number(x: Array, *, op: Op) -> Array:
    return each(lambda text: parse_number(text, op.result.dtype.numpy), x)


def parse_number(text: bytes, dtype: np.dtype[Any]) -> int | float:
    fault = ValueError(f"{quoted(text)} is not a number of type {dtype.name}")
    if b"_" in text:  # Only Python allows it between digits.
        raise fault
    try:
        if dtype.kind == "f":
            return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)
        number = int(text)
    except ValueError:
        raise fault from None
    if not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
        raise fault
    return number


shape_rule("tf.StringFormat")(scalar_shape)


@evaluation("tf.StringFormat")
def string_format(*operands: Array, template: str, placeholder: str, summarize: int) -> bytes:
    first, *others = to_bytes(template).split(to_bytes(placeholder))
    if len(others) != len(operands):
        raise ValueError(f"the template has {len(others)} placeholders for {len(operands)} inputs")
    pairs = zip(operands, others, strict=True)
    return first + b"".join(_summary(x, summarize, 1) + literal for x, literal in pairs)


def _summary(x: Array, edge: int, depth: int) -> bytes:
    """Shows `edge` items at each end of each axis, or all of them if it is negative."""
    if not x.ndim:
        return _element_text(x)
    is_cut = 0 <= 2 * edge < len(x)
    shown = [*range(edge), *range(len(x) - edge, len(x))] if is_cut else range(len(x))
    items = [_summary(x[index, ...], edge, depth + 1) for index in shown]
    if is_cut:
        items.insert(edge, b"...")
    gap = b" " if x.ndim == 1 else b"\n" * (x.ndim - 1) + b" " * depth
    return b"[" + gap.join(items) + b"]"


def _element_text(x: Array) -> bytes:
    value = x.item()
    if isinstance(value, bytes):
        return b'"%s"' % _ESCAPED.sub(_escape, value)
    if isinstance(value, int):
        return b"%d" % value
    if not isinstance(value, float):
        raise ValueError("only real numbers and strings can be formatted")
    few, enough = (6, 9) if x.dtype == np.float32 else (15, 17)
    short = b"%.*g" % (few, value)
    return short if x.dtype.type(float(short)) == x else b"%.*g" % (enough, value)


def _escape(match: re.Match[bytes]) -> bytes:
    return b"\\" + _SHORT_ESCAPES.get(match[0], b"%03o" % ord(match[0]))
