"""Builds a model from typed ops. `ops` has one function for each op that tflower implements."""

from tflower.building import ops
from tflower.building.graph import Graph, Tensor, Variable, cond, while_loop

__all__ = ["Graph", "Tensor", "Variable", "cond", "ops", "while_loop"]
