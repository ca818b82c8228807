"""A .meta file: TensorFlow 1's graph as a Saver wrote it, with the checkpoint of the same name."""

from __future__ import annotations

from pathlib import Path

from tflower.formats import protos
from tflower.frontends.tensorflow.frozen import FrozenGraph
from tflower.frontends.tensorflow.variables import SavedVariables


class CheckpointedGraph(FrozenGraph):
    format = "MetaGraph"

    def __init__(self, path: Path) -> None:
        meta_graph = protos.read("MetaGraphDef", path)
        self._open(meta_graph.graph_def, path, lambda node: variables.restored(node))
        variables = SavedVariables(self.program, meta_graph, path.with_suffix(""))
