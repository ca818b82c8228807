"""Records how TensorFlow imports some of the fixtures' SavedModels. Needs TensorFlow.

python scripts/record_translations.py
"""

import json
import lzma
import tarfile
import tempfile
from pathlib import Path

from tensorflow.python import pywrap_mlir

FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures"
MODELS = ("keras2", "keras3", "tf1_partitioned_reference", "tf1_resource", "tf1_sharded", "tf2")

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(FIXTURES / "models.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        texts = {
            name: pywrap_mlir.experimental_convert_saved_model_v1_to_mlir_lite(
                f"{folder}/{name}", "serving_default", "serve", False, False
            )
            for name in MODELS
        }
    (FIXTURES / "imported.json.xz").write_bytes(lzma.compress(json.dumps(texts).encode()))
