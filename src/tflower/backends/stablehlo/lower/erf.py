"""The error function."""

from __future__ import annotations

from tflower.backends.stablehlo.builder import lowering
from tflower.ops.math.erf import erf_as_polynomials

# Decomposed only now, so that its comparisons do not look like steps to the divisions before it.
lowering("tf.Erf", "tf.Erfc")(erf_as_polynomials)
