"""Turns a module of tf_executor graphs of one-op islands into a GraphDef."""

from tflower.backends.tensorflow.export.graph_def import export_graph

__all__ = ["export_graph"]
