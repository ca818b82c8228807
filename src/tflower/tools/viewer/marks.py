"""What a conversion says of each node: its problems, what it became, and its errors."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.locations import nodes
from tflower.ir.pass_manager import pass_name
from tflower.ops.core.builder import infer_and_fold
from tflower.passes.prune import remove_dead_ops
from tflower.quantize.settings import node_name
from tflower.tools.viewer.data import Layer, Node
from tflower.tools.viewer.graph import DrawnGraph
from tflower.tools.viewer.lineage import Lineage

if TYPE_CHECKING:
    from tflower.quantize.reports import QuantizationReport

_AROUND_LAYERS = ("QUANTIZE", "DEQUANTIZE")


def mark_problems(
    graphs: Mapping[str, DrawnGraph], lineage: Lineage, problems: Sequence[Diagnostic]
) -> None:
    for key, graph in graphs.items() if problems else ():
        by_location = {x: op for op in reversed(graph.indices) for x in nodes(op.location)[:1]}
        ends = [node for node in graph.nodes if node["op"] in ("Input", "Output")]
        for index, problem in enumerate(problems):
            if problem.signature not in ("", key):
                continue
            if located := nodes(problem._location):
                ops = lineage.history(problem._location).sources or [by_location.get(located[0])]
                culprits = [graph.node(op) for op in ops if op and op in graph.indices][:1]
            else:
                # Inputs and outputs have no location, so a problem with one quotes its name.
                culprits = [node for node in ends if f"'{node['name']}'" in problem.message]
            for node in culprits:
                node.setdefault("problems", []).append(index)


def mark_variables(graph: DrawnGraph, variables: Iterable[str]) -> None:
    """On the weights that were computed from a layer's variables as the model was read."""
    by_layer, named = defaultdict[str, list[str]](list), {x["name"] for x in graph.weights}
    for name in (name for name in variables if name not in named):
        by_layer[name.rpartition("/")[0]].append(name)
    for weight in graph.weights:
        if weight["name"] in by_layer and weight["shape"] != "scalar":
            weight["variables"] = by_layer[weight["name"]]


def mark_layers(results: Iterable[DrawnGraph], report: QuantizationReport) -> None:
    """On the quantized builtins. Several may share a name, but both are in the order of running."""
    graphs, waiting = list(results), defaultdict[str, list[Node]](list)
    for graph in graphs:
        for op in graph.indices:
            if (node := graph.node(op))["op"] not in _AROUND_LAYERS:
                waiting[node_name(op)].append(node)
    kept = {(x["node"], x["op"], x["precision"]) for x in report.get("kept", ())}
    for layer in report.get("layers", ()):
        alike = waiting[layer["node"]]
        # Quantization may have put another builtin in its place.
        place = next((i for i, node in enumerate(alike) if node["op"] == layer["op"]), 0)
        if alike:
            node = alike.pop(place)
            node["quantization"] = {
                "op": node["op"],
                "precision": layer["precision"],
                "error": layer["error"],
                "snr_db": layer["snr_db"],
                "own_snr_db": layer["rounding_snr_db"],
                "is_kept": (layer["node"], layer["op"], layer["precision"]) in kept,
                "is_main": True,
            }
    for graph in graphs:
        _estimate_own_noise(graph.nodes)


def _estimate_own_noise(drawn: Sequence[Node]) -> None:
    """A layer that gives floats rounds no result. It adds the noise that its operands lack."""
    shares: list[float] = []
    for node in drawn:
        feeding = (x["node"] for x in node["operands"] if "node" in x and not x.get("is_back"))
        before = max((shares[index] for index in feeding), default=0)
        layer = node.get("quantization")
        after = before if not layer or layer["snr_db"] is None else 10 ** (-layer["snr_db"] / 10)
        is_rounded = layer and layer["precision"] != "float32"
        if layer and is_rounded and layer["own_snr_db"] is None and after > before:
            layer["own_snr_db"] = round(-10 * math.log10(after - before), 1)
        shares.append(after)


def link(
    source: DrawnGraph, result: DrawnGraph, lineage: Lineage, errors: Mapping[Op, float]
) -> None:
    """Ties each node of the result to those that it came from."""
    survivors: set[Op] = set()
    for op in result.indices:
        node, history = result.node(op), lineage.history(op.location)
        origins = sorted(source.indices.keys() & history.sources, key=source.indices.__getitem__)
        survivors.update(origins)
        node["sources"] = [source.indices[x] for x in origins]
        node["fused_by"] = [step.rule for step in history.steps if step.fuses]
        node["rewritten_by"] = [x.rule for x in history.steps if x.rule not in node["fused_by"]]
        if op in errors:
            node["error"] = errors[op] if errors[op] < math.inf else None
        if origins and "quantization" in node:
            _share_layer(node["quantization"], list(map(source.node, origins)))
    ends = {(x["op"], x["name"]): i for i, x in enumerate(source.nodes) if x["family"] == "end"}
    for node in (node for node in result.nodes if node["op"] in ("Input", "Output")):
        if (key := (node["op"], node["name"])) in ends:
            node["sources"] = [ends[key]]
    for op in source.indices.keys() - survivors:
        source.node(op)["fate"] = _fate(op, source, lineage.fates.get(op, ""))


def _share_layer(layer: Layer, fused: Sequence[Node]) -> None:
    """A node that became several builtins shows the one that adds most noise."""
    main = next((node for node in fused if node["family"] == "layer"), fused[-1])
    for node in fused:
        if "quantization" not in node or _own_ratio(layer) < _own_ratio(node["quantization"]):
            node["quantization"] = {**layer, "is_main": node is main}


def _own_ratio(layer: Layer) -> float:
    return math.inf if layer["own_snr_db"] is None else layer["own_snr_db"]


def _fate(op: Op, graph: DrawnGraph, step: str) -> str:
    if step == pass_name(remove_dead_ops):
        return "No output depends on it, so it was removed."
    if step in ("", infer_and_fold.__name__) or graph.facts.fixed.intersection(op.results):
        return "Its result is always the same, so it was computed during conversion."
    return f"It was removed by {step}."
