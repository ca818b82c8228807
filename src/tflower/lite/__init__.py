"""Stands in for `tf.lite` in an existing script."""

from typing import Any

from tflower.lite.converter import TFLiteConverter
from tflower.lite.settings import OpsSet, Optimize, RepresentativeDataset, TargetSpec

__all__ = ["OpsSet", "Optimize", "RepresentativeDataset", "TFLiteConverter", "TargetSpec"]


def __getattr__(name: str) -> Any:
    """`Interpreter` is LiteRT's own, which is slow to import."""
    if name != "Interpreter":
        raise AttributeError(f"module 'tflower.lite' has no attribute '{name}'")
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter
