"""TensorFlow's graph compiler in Python. The names in `__all__` are the whole public API."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tflower.api import Conversion, Diagnostic, Error, Model, VerificationError, convert, load

__all__ = ["Conversion", "Diagnostic", "Error", "Model", "VerificationError", "convert", "load"]


def __getattr__(name: str) -> object:
    """Imports NumPy and the compiler on first use, so that `tflower --help` is quick."""
    if name not in __all__:
        raise AttributeError(f"module 'tflower' has no attribute '{name}'")
    import importlib

    return getattr(importlib.import_module("tflower.api"), name)


def __dir__() -> list[str]:
    return list(__all__)
