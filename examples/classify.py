"""Runs the converted example on LiteRT, as an application would.

python examples/classify.py build/digits.tflite
"""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

FOLDER = Path(__file__).parent

if __name__ == "__main__":
    classify = Interpreter(sys.argv[1]).get_signature_runner()
    read = classify(image=np.load(FOLDER / "digits_inputs.npz")["image"])["digit"]
    drawn = np.load(FOLDER / "digits_labels.npz")["digit"]
    print("drawn:", *drawn)
    print("read: ", *read)
    print(f"LiteRT read {np.sum(read == drawn)} of {len(drawn)} held-out digits correctly")
