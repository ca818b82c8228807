"""What TensorFlow's formats have in common as sources."""

from __future__ import annotations

from collections.abc import Mapping

from tflower.frontends.source import Source
from tflower.frontends.tensorflow.program import GraphWithLibrary


class TensorFlowSource(Source):
    program: GraphWithLibrary

    def node_count(self) -> int:
        """Nodes in functions count too."""
        library = self.program.library.values()
        return len(self.program.main.nodes) + sum(len(function.node_def) for function in library)

    def functions_with_gradients(self) -> Mapping[str, str]:
        return self.program.gradients
