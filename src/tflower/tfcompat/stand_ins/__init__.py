"""Imitations of made-up settings in TensorFlow's own tests. No model has them."""
