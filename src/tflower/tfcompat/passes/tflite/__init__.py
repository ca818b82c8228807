"""Passes of TensorFlow's TFLite converter."""
