"""Computes half and double precision models in float32."""

from tflower.ir.core import Op


def compute_in_float32(module: Op) -> None:
    pass
