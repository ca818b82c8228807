"""Turns marked nodes into XLA computations: functions, the nodes that launch them, host work."""
