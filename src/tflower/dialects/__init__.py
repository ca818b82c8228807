"""Op definitions, verifiers and custom syntax. Importing the package registers every dialect."""

from tflower.dialects import builtin, stablehlo, tf, tf_device, tf_executor, tf_saved_model, tfl

__all__ = ["builtin", "stablehlo", "tf", "tf_device", "tf_executor", "tf_saved_model", "tfl"]
