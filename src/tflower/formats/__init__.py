"""File formats as bytes and messages."""

from tflower.ir.diagnostics import Error, error

BOUNDED_ZIP_METHODS = (0, 8)
"""Stored and deflated. With any other, zipfile expands all it has read, whatever the size."""


def require_fetched(start: bytes, source: object) -> None:
    """`start` is the beginning of a file."""
    if start.startswith(b"version https://git-lfs"):
        message = f"{source} is only a Git LFS pointer"
        raise error("bad-file", message, hint="fetch the file with `git lfs pull`")


def most_unpacked(packed_size: int) -> int:
    """Weights hardly compress at all, and a graph as text by a factor of some tens."""
    return max(256 << 20, 100 * packed_size)


def too_large(source: object) -> Error:
    message = f"{source} unpacks to over 100 times its size"
    return error("too-large", message, hint="if you trust it, unpack it first")
