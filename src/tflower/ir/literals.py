"""How MLIR spells floats, strings and names."""

import math
import re

import numpy as np

_BARE_NAME = re.compile(r"[A-Za-z_][\w.$]*\Z", re.ASCII)
_PLAIN_TEXT = re.compile(r"[ !#-\[\]-~]*")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_SHORT_ESCAPES = {b"n": b"\n", b"t": b"\t", b"\\": b"\\", b'"': b'"'}
_MOST_PADDING_ZEROS = 3
_PRECISIONS: dict[type, int] = {np.float64: 17, np.float32: 9, np.float16: 5}


def to_bytes(text: str) -> bytes:
    """String attributes may hold any bytes; those that are not UTF-8 travel as surrogates."""
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def quote(text: str | bytes) -> str:
    if isinstance(text, str) and _PLAIN_TEXT.fullmatch(text):
        return f'"{text}"'
    data = to_bytes(text) if isinstance(text, str) else text
    escaped = _NEEDS_ESCAPE.sub(lambda m: b"\\\\" if m[0] == b"\\" else b"\\%02X" % m[0][0], data)
    return f'"{escaped.decode()}"'


def unquote(literal: str) -> str:
    """Raises KeyError for an unknown escape."""
    if "\\" not in literal:
        return literal[1:-1]

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 16)]) if len(match[1]) == 2 else _SHORT_ESCAPES[match[1]]

    return to_text(_ESCAPE.sub(unescape, to_bytes(literal[1:-1])))


def format_name(name: str) -> str:
    return name if _BARE_NAME.match(name) else quote(name)


def format_float(value: np.generic) -> str:
    """Six digits if they read back exactly, else every digit the type has, else its bits."""
    number, kind = float(value), type(value)
    sign = "-" if math.copysign(1, number) < 0 else ""
    if number == 0:
        return f"{sign}0.000000e+00"
    if math.isfinite(number):
        # MLIR's six digits cost more to find, and cannot read back unless the nearest six do.
        if kind(float(f"{number:.5e}")) == value:
            digits, exponent = _decimal(abs(number), 6)
            short = f"{sign}{digits[0]}.{digits[1:]:0<6}e{exponent + len(digits) - 1:+03d}"
            if kind(float(short)) == value:
                return short
        if "." in (full := _full_form(abs(number), _PRECISIONS.get(kind, 4))):
            return sign + full
    return f"0x{int.from_bytes(value.tobytes(), 'little'):X}"


def _full_form(number: float, precision: int) -> str:
    digits, exponent = _decimal(number, precision)
    point = exponent + len(digits)
    if exponent >= 0:
        if exponent <= _MOST_PADDING_ZEROS and point <= precision:
            return digits + "0" * exponent
    elif point > 0:
        return f"{digits[:point]}.{digits[point:]}"
    elif -point < _MOST_PADDING_ZEROS:
        return f"0.{'0' * -point}{digits}"
    return f"{digits[0]}.{digits[1:] or '0'}E{point - 1:+d}"


def _decimal(number: float, precision: int) -> tuple[str, int]:
    """At most `precision` significant digits, and the power of ten of the last.

    MLIR's text is not correctly rounded: it discards what it estimates to be surplus digits, and
    rounds only if that left too many. So 0.01f is 0.00999999977, where rounding would give ...78.
    """
    numerator, denominator = number.as_integer_ratio()
    exponent = 1 - denominator.bit_length()
    exact = numerator * 5**-exponent
    spare_bits = exact.bit_length() - math.ceil(precision * 196 / 59)  # 196/59 is about log2(10)
    discarded = max(spare_bits, 0) * 59 // 196
    digits = str(exact // 10**discarded)
    exponent += discarded
    if len(digits) > precision:
        exponent += len(digits) - precision
        digits = str(int(digits[:precision]) + (digits[precision] >= "5"))
    significant = digits.rstrip("0")
    return significant, exponent + len(digits) - len(significant)
