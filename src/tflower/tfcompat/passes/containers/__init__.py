"""Replaces tensor lists, tensor arrays and stacks with buffers of fixed size, as XLA needs."""
