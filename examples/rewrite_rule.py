"""Converts the digits model for a device that has no SOFTMAX, with a rewrite rule of its own."""

from pathlib import Path

import tflower
from tflower import rewriting


@rewriting.rule("tf.Softmax")
def spell_out_softmax(tf, op):
    [x] = op.operands
    if not x.has_rank:
        return rewriting.Skip("the rank is unknown")
    powers = tf.Exp(tf.Sub(x, tf.Max(x, -1, keep_dims=True)))
    return tf.RealDiv(powers, tf.Sum(powers, -1, keep_dims=True))


report = tflower.convert(Path(__file__).parent / "digits", passes=[spell_out_softmax]).report
counts = ", ".join(f"{name}: {report['ops'].get(name, 0)}" for name in ("SOFTMAX", "EXP"))
print(f"{counts}, {report['verification']['status']}")
