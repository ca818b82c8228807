"""A stand-in for the op that TensorFlow defines only to test pruning. No model has it."""

from tflower.analysis.side_effects import MUST_EXECUTE

MUST_EXECUTE.add("tf._InternalTestMustExecuteTrait_")
