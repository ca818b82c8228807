"""Fine-tunes the example inside LiteRT, to read digits that it sees in a mirror.

python examples/fine_tune.py

tflower is needed only to make the file. A device would run the rest with LiteRT's builtin ops.
"""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import tflower

FOLDER = Path(__file__).parent
STEPS = 12


def main():
    trainable = tflower.train_step(
        FOLDER / "digits", loss="cross-entropy", optimizer="adam", learning_rate=0.003
    )
    device = Interpreter(model_content=bytes(tflower.convert(trainable)))
    classify, train, read_weights, restore_weights = map(
        device.get_signature_runner, ["serving_default", "train", "read_weights", "restore_weights"]
    )
    mirrored = np.load(FOLDER / "digits_inputs.npz")["image"][:, :, ::-1].copy()
    labels = np.load(FOLDER / "digits_labels.npz")["digit"].astype(np.int32)

    def report(when):
        right = np.sum(classify(image=mirrored)["digit"] == labels)
        print(f"{when}: {right} of the {len(labels)} training images are read correctly")

    report("before")
    original = read_weights()
    for step in range(STEPS):
        print(f"step {step}: loss {train(image=mirrored, labels=labels)['loss']:.4f}")
    report("after")
    restore_weights(**original)
    report("restored")


if __name__ == "__main__":
    main()
