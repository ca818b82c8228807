"""Strings in .npz files. NumPy's type `S` pads with zero bytes, and so drops a string's own.

Its type `V` is fixed-width bytes too, but has no padding: every byte belongs to the string.
"""

from __future__ import annotations

from tflower.ir.diagnostics import error
from tflower.ir.types import Array


def to_stored(name: str, strings: Array) -> Array:
    """As `S` if that loses nothing, and else as `V`."""
    stored = strings.astype("S")
    if not any(item.endswith(b"\0") for item in strings.flat):
        return stored
    if len(lengths := set(map(len, strings.flat))) > 1:
        raise error(
            "cannot-write",
            f"the strings of '{name}' differ in length and some end in a zero byte, "
            "which an .npz file would lose",
            hint="get them from Model.run in Python, or run one at a time",
        )
    return stored.view(f"V{lengths.pop()}")


def from_stored(what: str, array: Array) -> Array:
    """NumPy makes an array as wide as its longest string, so spare width is a sign of lost zeros.

    Text is taken to have none. A slice of a wider array has spare width too, but a scalar cannot
    be one.
    """
    if array.dtype.kind != "S":
        return array
    strings = array.ravel().tolist()
    if array.itemsize in map(len, strings) or all(map(_is_text, strings)):
        return array
    if not array.ndim:
        return array.view(f"V{array.itemsize}")
    raise error(
        "bad-input",
        f"{what} holds binary strings that are all shorter than its width of {array.itemsize}, "
        "so it does not say which zero bytes at their ends are their own",
        hint=f"if all are, save array.view('V{array.itemsize}'); "
        "if none is, save numpy.array(array.tolist())",
    )


def _is_text(string: bytes) -> bool:
    return b"\0" not in string and string.decode(errors="ignore").encode() == string
