"""File formats as bytes and messages, with no knowledge of the IR."""

BOUNDED_ZIP_METHODS = (0, 8)
"""Stored and deflated. With any other, zipfile expands all it has read, whatever the size."""


class FormatError(Exception):
    """A file is not what it should be. The message names the file and the cause."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.code, self.hint = code, hint


def require_fetched(start: bytes, source: object) -> None:
    """`start` is the beginning of a file."""
    if start.startswith(b"version https://git-lfs"):
        message = f"{source} is only a Git LFS pointer"
        raise FormatError("bad-file", message, "fetch the file with `git lfs pull`")


def most_unpacked(packed_size: int) -> int:
    """Weights hardly compress at all, and a graph as text by a factor of some tens."""
    return max(256 << 20, 100 * packed_size)


def too_large(source: object) -> FormatError:
    message = f"{source} unpacks to over 100 times its size"
    return FormatError("too-large", message, "if you trust it, unpack it first")
