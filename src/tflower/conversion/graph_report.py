"""What optimizing a graph for TensorFlow achieved."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from tflower.api.model import Model
from tflower.formats.protos import Message
from tflower.frontends.tensorflow.frozen import FrozenGraph
from tflower.frontends.tensorflow.saved_model import SavedModel


def before_and_after(model: Model, graph_def: Message, written: Path) -> dict[str, Any]:
    """Nodes in functions count too. A source that is not a graph has no count."""
    nodes = [*graph_def.node, *(x for f in graph_def.library.function for x in f.node_def)]
    source, count = model._source, None
    if isinstance(source, FrozenGraph | SavedModel):
        library = source.program.library.values()
        count = len(source.program.main.nodes) + sum(len(f.node_def) for f in library)
    return {
        "size": _size(written),
        "nodes": len(nodes),
        "source": {"size": _size(source_root(model)), "nodes": count},
        "ops": dict(Counter(sorted(node.op for node in nodes)).most_common()),
    }


def source_root(model: Model) -> Path:
    is_in_folder = isinstance(model._source, SavedModel) and not model._path.is_dir()
    return model._path.parent if is_in_folder else model._path


def _size(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())
