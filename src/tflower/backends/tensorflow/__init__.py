"""Writes a simplified module in the forms that TensorFlow loads: a GraphDef or a SavedModel."""
