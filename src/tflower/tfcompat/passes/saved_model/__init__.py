"""Passes over the global tensors and variables of a SavedModel."""
