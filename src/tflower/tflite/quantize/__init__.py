"""Integer ops from a model's own quantization ranges."""

from tflower.ir.core import Op


def quantize_marked_ops(module: Op) -> None:
    pass
