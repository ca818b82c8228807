"""Gives tfl ops their meaning, by raising them to tf ops that the interpreter runs."""

from tflower.frontends.tflite.raising import (  # noqa: F401
    elementwise,
    layers,
    layout,
    lookups,
    random_bits,
    recurrent,
    searching,
)
from tflower.frontends.tflite.raising.driver import Raised, raised

__all__ = ["Raised", "raised"]
