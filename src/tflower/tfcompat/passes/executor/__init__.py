"""Passes over tf_executor graphs and their islands."""
