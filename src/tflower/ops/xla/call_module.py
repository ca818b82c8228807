"""XlaCallModule, in which jax2tf stores a StableHLO module. Importing replaces it where it can."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.rewrite import Outcome, Skip
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import decomposition

CALL_MODULE = "tf.XlaCallModule"
REFUSAL = "_tflower_refusal"
"""The attribute of one that remains, which says why its module could not be imported."""


@decomposition(CALL_MODULE)
def say_why_it_remains(tf: TfBuilder, op: Op) -> Outcome:
    return Skip(op.attrs.get(REFUSAL, ""))
