"""Gives tfl ops their meaning, by raising them to tf ops that the interpreter runs."""

from tflower.frontends.tflite.raising import elementwise, layers, layout, recurrent, searching  # noqa: F401
from tflower.frontends.tflite.raising.driver import Raised, raised

__all__ = ["Raised", "raised"]
