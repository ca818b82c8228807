"""What optimizing a graph for TensorFlow achieved."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from tflower.conversion.reports import GraphReport
from tflower.formats.protos import Message
from tflower.frontends.selection import Selection


def before_and_after(model: Selection, graph_def: Message, written: Path) -> GraphReport:
    """Nodes in functions count too. A source that is not a graph has no count."""
    nodes = [*graph_def.node, *(x for f in graph_def.library.function for x in f.node_def)]
    return {
        "size": _size(written),
        "nodes": len(nodes),
        "source": {"size": _size(model.path), "nodes": model.source.node_count()},
        "ops": dict(Counter(sorted(node.op for node in nodes)).most_common()),
    }


def _size(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())
