"""Records how TensorFlow prints each snippet in tests/fixtures/mlir/. Needs TensorFlow.

python scripts/record_mlir.py
"""

from pathlib import Path

import tensorflow as tf

FOLDER = Path(__file__).resolve().parent.parent / "tests/fixtures/mlir"

if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.mlir")):
        printed = tf.mlir.experimental.run_pass_pipeline(path.read_text("utf-8"), "")
        path.with_suffix(".printed").write_text(printed.rstrip() + "\n", "utf-8")
