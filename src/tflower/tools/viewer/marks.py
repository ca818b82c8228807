"""What other parts of tflower say of each node: the page colours by these."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, cast

from tflower.conversion.driver import convert
from tflower.conversion.request import MeasuringSettings, Request, Settings
from tflower.dialects.device_names import DeviceName
from tflower.frontends.selection import Selection
from tflower.ir.diagnostics import Diagnostic, Error, error
from tflower.ir.locations import Node, nodes
from tflower.quantize.settings import node_names
from tflower.tfcompat.autocluster.clustering import cluster_model
from tflower.tfcompat.autocluster.placement import GPU
from tflower.tfcompat.autocluster.settings import ClusterSettings
from tflower.tools.viewer.graph import CALL, DrawnGraph, call_path
from tflower.tools.viewer.graph import Node as Drawn

if TYPE_CHECKING:
    from tflower.quantize.reports import LayerReport, QuantizationReport

_ADDED_SCOPES = re.compile(rf"{CALL.pattern}|body|cond|then|else|branch_\d+")
"""Those that clustering puts an inlined function's nodes in."""


def mark_problems(graphs: Iterable[DrawnGraph], problems: Sequence[Diagnostic]) -> None:
    """On the nodes that keep the model from converting."""
    by_node = {
        _identity(node): problem
        for problem in problems
        if problem.severity == "error"
        for node in nodes(problem._location)[:1]
    }
    for op, node in (pair for graph in graphs for pair in graph.ops.items()):
        if problem := by_node.get(next(map(_identity, nodes(op.location)), None)):
            node["problem"] = {"message": problem.message, "hint": problem.hint}


def _identity(node: Node) -> object:
    return node.name, node.function, node.trace


def mark_clusters(model: Selection, key: str, graph: DrawnGraph) -> str:
    """As XLA's auto-clustering would on a GPU. Returns why it could not, if so."""
    try:
        report = cluster_model(
            model.only(key), ClusterSettings(), DeviceName(type=GPU), True
        ).report
    except Error as failure:
        return failure.diagnostics[0].message
    marks: dict[str, Drawn] = {
        _bare(x["node"]): {"unclustered": x["reason"]} for x in report["unclustered"]
    }
    marks |= {_bare(x): {"cluster": c["name"]} for c in report["clusters"] for x in c["nodes"]}
    for op, node in graph.ops.items():
        node |= marks.get(_bare("/".join(call_path(op.location))), {})
    return ""


def _bare(name: str) -> str:
    """Without what clustering adds to a name."""
    *scopes, last = name.removesuffix("/declustered").split("/")
    return "/".join([*(x for x in scopes if not _ADDED_SCOPES.fullmatch(x)), last])


def mark_quantization(
    model: Selection, graphs: Iterable[DrawnGraph], settings: MeasuringSettings
) -> QuantizationReport:
    """Quantizes the model. A layer's error goes to the node that gives its result."""
    if not settings.get("quantize"):
        raise error("bad-usage", f"--{next(iter(settings)).replace('_', '-')} needs --quantize")
    report = convert(
        Request(model, settings=cast(Settings, {**settings, "layer_errors": True}))
    ).report["quantization"]
    # Nodes in different functions may share a name. Both lists are in the order of running.
    layers: dict[str, deque[LayerReport]] = defaultdict(deque)
    for layer in report.get("layers", ()):
        layers[layer["node"]].append(layer)
    for graph in graphs:
        for op, node in graph.ops.items():
            if waiting := layers.get(next(iter(node_names(op)), "")):
                node["quantization"] = {**waiting.popleft(), "is_result": True}
        _spread_over_layers(graph)
    return {
        "mode": report["mode"],
        "error": report["error"],
        "snr_db": report["snr_db"],
        "calls": report["calls"],
        "measured_on": report["measured_on"],
    }


def _spread_over_layers(graph: DrawnGraph) -> None:
    """A node that has no error of its own, and one user, was fused into that user."""
    uses = Counter(index for node in graph.nodes for index in node["inputs"])
    for node in (node for node in reversed(graph.nodes) if "quantization" in node):
        for source in (graph.nodes[index] for index in node["inputs"] if uses[index] == 1):
            if source["family"] != "end":
                source.setdefault("quantization", {**node["quantization"], "is_result": False})
