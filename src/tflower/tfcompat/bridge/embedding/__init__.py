"""Divides a TPU training step around its embedding lookups, to order or overlap the parts."""
