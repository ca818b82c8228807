"""Reverse-mode differentiation of tf ops, and the models that are built with it."""
