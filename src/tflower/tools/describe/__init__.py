"""`tflower inspect`: what is in a model, as plain data."""
