"""Keras 3 on JAX, which traces a model for the importer and runs it for the verifier."""
