"""Regenerates backends/tflite/data/flex_ops.txt, the ops that the Flex delegate has kernels for.

TensorFlow's wheel does not expose the list, so this reads it from a checkout of the source:

python scripts/generate_flex_ops.py PATH_TO_TENSORFLOW_REPOSITORY
"""

import re
import sys
from pathlib import Path

from tflower.dialects.op_defs import op_def

ALLOW_LIST = "tensorflow/compiler/mlir/lite/delegates/flex/allowlisted_flex_ops.cc"
TABLE = Path(__file__).resolve().parent.parent / "src/tflower/backends/tflite/data/flex_ops.txt"

if __name__ == "__main__":
    names = re.findall(r'^ +"(\w+)",$', Path(sys.argv[1], ALLOW_LIST).read_text(), re.MULTILINE)
    # The list also names the ops of add-on libraries, which the stock delegate lacks.
    TABLE.write_text("".join(f"{name}\n" for name in sorted(set(names)) if op_def(name)))
