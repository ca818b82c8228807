"""The names under which api/quantization imports the runtime."""

from tflower.tflite.runtime import Process, RuntimeFailure

RunFailure = RuntimeFailure

__all__ = ["Process", "RunFailure"]
