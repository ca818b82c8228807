"""The Python API, and the wiring between the front and back ends."""

from tflower.api.conversion import Conversion, VerificationError, convert
from tflower.api.model import Model, load
from tflower.ir.diagnostics import Diagnostic, Error, printable, render

__all__ = [
    "Conversion", "Diagnostic", "Error", "Model", "VerificationError", "convert", "load",
    "printable", "render",
]  # fmt: skip
