"""Fake quantization, and TensorFlow's legacy quantized ops."""
