"""MLIR text, in the form that TensorFlow's tools read and write."""
