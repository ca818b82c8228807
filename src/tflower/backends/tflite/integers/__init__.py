"""Integer ops, from a model's own quantization ranges or from calibration.

`rules.py` and `layers.py` give each op its integer form, wherever the ranges come from. A model's
own ranges are marked by a tfl.quantize and a tfl.dequantize, and `marks.py` finds the ops between
marks. `quantize/` measures ranges instead; only `--quantize` imports it.
"""

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.integers import versions as _versions  # noqa: F401
from tflower.backends.tflite.integers.marks import QUANTIZATIONS
from tflower.ir.core import Op
from tflower.ir.rewrite import Rewriter
from tflower.ir.symbols import entry_functions
from tflower.passes.simplify import rewrite_signatures


def quantize_marked_ops(module: Op) -> None:
    ops = (op for function in entry_functions(module) for op in function.body.walk())
    if any(op.name == "tfl.quantize" for op in ops):
        rewrite_signatures(module, Rewriter(QUANTIZATIONS, TflBuilder, merge_duplicates=True))
