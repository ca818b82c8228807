"""The error function."""

from __future__ import annotations

from tflower.ops.erf import erf_as_polynomials
from tflower.stablehlo.builder import lowering

# Decomposed only now, so that its comparisons do not look like steps to the divisions before it.
lowering("tf.Erf", "tf.Erfc")(erf_as_polynomials)
