"""From tf ops to tfl ops. The files mirror those under `ops/`."""

import importlib
import pkgutil

from tflower.backends.tflite.builder import LOWERINGS, TflBuilder
from tflower.backends.tflite.builtins import BUILTINS
from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


_SAME = {f"tf.{x.same_as}": name for name, x in BUILTINS.items() if x.same_as}


@LOWERINGS.on(*_SAME)
def lower_directly(tf: TflBuilder, op: Op) -> Outcome:
    return tf.tfl(_SAME[op.name], *op.operands, like=op.result)
