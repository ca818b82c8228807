"""The ops by which TensorFlow drives XLA and its devices."""
