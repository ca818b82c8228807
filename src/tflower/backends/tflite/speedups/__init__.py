"""Rewrites of float tfl ops whose only purpose is a faster model on XNNPACK."""
