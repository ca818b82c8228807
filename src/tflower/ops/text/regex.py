"""Regular expressions, on RE2 as in TensorFlow. No pattern in a model can make it backtrack."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Op
from tflower.ir.literals import to_bytes
from tflower.ir.types import Array
from tflower.ops.core.registry import evaluation, shape_rule
from tflower.ops.core.shapes import same_shape
from tflower.ops.text.strings import each, quoted

_REWRITE_PART = re.compile(rb"\\(\d)|\\(\\)|([^\\]+)|\\")

shape_rule(
    "tf.RegexFullMatch", "tf.RegexReplace", "tf.StaticRegexFullMatch", "tf.StaticRegexReplace"
)(same_shape)


def _compile(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise ValueError(f"{quoted(pattern)} is not a pattern that RE2 accepts") from None


def _texts(op: Op, given: Sequence[Array], *names: str) -> list[bytes]:
    """The static ops have as attributes what the others have as operands."""
    return [x.item() for x in given] or [to_bytes(attribute(op, name)) for name in names]


@evaluation("tf.RegexFullMatch", "tf.StaticRegexFullMatch")
def full_match(x: Array, *given: Array, op: Op) -> Array:
    regex = _compile(*_texts(op, given, "pattern"))
    return each(lambda text: regex.fullmatch(text) is not None, x)


@evaluation("tf.RegexReplace", "tf.StaticRegexReplace")
def replace(x: Array, *given: Array, op: Op, replace_global: bool) -> Array:
    """The binding's own `sub` follows Python's rules for escapes and empty matches, not RE2's."""
    pattern, rewrite = _texts(op, given, "pattern", "rewrite")
    regex = _compile(pattern)
    parts: list[int | bytes] = [
        int(group) if group else backslash or literal
        for group, backslash, literal in _REWRITE_PART.findall(rewrite)
    ]
    # A faulty rewrite is no error in TensorFlow. It does nothing, or stops at the stray backslash.
    if any(isinstance(part, int) and part > regex.groups for part in parts):
        return x
    if b"" in parts:
        if not replace_global:
            return x
        parts = parts[: parts.index(b"")]

    def replace_in(text: bytes) -> bytes:
        pieces, copied = [], 0
        for match in _matches(regex, text):
            pieces.append(text[copied : match.start()])
            pieces += (match[part] or b"" if isinstance(part, int) else part for part in parts)
            copied = match.end()
            if not replace_global:
                break
        return b"".join([*pieces, text[copied:]])

    return each(replace_in, x)


def _matches(regex: Any, text: bytes) -> Iterator[Any]:
    """An empty match does not count where the match before it ended."""
    position, last_end = 0, None
    while position <= len(text) and (match := regex.search(text, position)):
        if match.end() == last_end:
            character = text[position : position + 4].decode(errors="surrogateescape")[:1]
            position += len(to_bytes(character)) or 1
        else:
            yield match
            position = last_end = match.end()
