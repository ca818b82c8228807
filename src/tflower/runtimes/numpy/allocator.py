"""Keeps the memory of freed tensors for the next ones, where the C library allows it.

By default glibc gives each large tensor fresh pages, which can take longer than computing it.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT = 1 << 27
_LARGEST_KEPT_BY_DEFAULT = 1 << 25
"""Where glibc's own threshold settles in a process that has freed large blocks."""


def keep_freed_memory(largest: int = _LARGEST_KEPT_BY_DEFAULT) -> None:
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is not None and hasattr(libc, "malloc_trim"):
        libc.mallopt(_M_MMAP_THRESHOLD, largest)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * largest)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Even that of large tensors."""
    keep_freed_memory(_LARGEST_KEPT)
    try:
        yield
    finally:
        keep_freed_memory()
