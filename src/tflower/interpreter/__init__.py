"""Runs the IR at any stage on NumPy. It knows no dialect, only a table of kernels."""

from tflower.interpreter.program import Observer, Program

__all__ = ["Observer", "Program"]
