"""XLA's auto-clustering of a model, with the reasons for what it does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from tflower.backends.tensorflow.export import export_graph
from tflower.backends.tensorflow.frozen import write
from tflower.dialects.device_names import DeviceName
from tflower.dialects.tf_executor import sole_graph
from tflower.dialects.tf_saved_model import HANDLE_OF
from tflower.formats.files import PathLike, replacing
from tflower.frontends.selection import Selection
from tflower.ir.collector import collector_paused
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions, functions
from tflower.ir.text.printer import to_text
from tflower.passes.control_flow.to_functional import regions_to_functional
from tflower.passes.executor.break_up_islands import break_up_islands
from tflower.passes.executor.from_functional import functional_to_executor
from tflower.tfcompat.autocluster import pipeline
from tflower.tfcompat.autocluster.editing import drop_stale_colocations
from tflower.tfcompat.autocluster.expand_calls import expand_calls
from tflower.tfcompat.autocluster.explain import Answer, Explainer
from tflower.tfcompat.autocluster.graph import Node
from tflower.tfcompat.autocluster.launch.encapsulate import encapsulate_clusters
from tflower.tfcompat.autocluster.pipeline import Outcome
from tflower.tfcompat.autocluster.settings import ClusterSettings
from tflower.tfcompat.passes.symbol_dce import remove_dead_symbols
from tflower.tfcompat.translate.importer.graph_def import import_graph
from tflower.tfcompat.translate.importer.options import GraphOptions


class ClusterReport(TypedDict):
    name: str
    ops: dict[str, int]
    nodes: list[str]


class Unclustered(TypedDict):
    node: str
    op: str
    reason: str


class ClusteringReport(TypedDict):
    clustered_nodes: int
    unclustered_nodes: int
    clusters: list[ClusterReport]
    unclustered: list[Unclustered]


class Explanation(TypedDict, total=False):
    """Of one `node` and its `cluster`, or of two `nodes`."""

    node: str
    cluster: str | None
    nodes: list[str]
    rule: str
    text: str
    details: list[str]


def cluster_model(
    model: Selection, settings: ClusterSettings, default: DeviceName, inline: bool | None
) -> Clustering:
    """`default` is the device of the nodes that name none."""
    manager = PassManager()
    with collector_paused():
        with manager.stage("import"):
            module, positions = _import(model)
        if not model.source.is_bare_graph if inline is None else inline:
            manager.run(module, [expand_calls, remove_dead_symbols])
        with manager.stage("cluster"):
            return Clustering(
                module, pipeline.auto_cluster(module, settings, default, positions), model
            )


def _import(model: Selection) -> tuple[Op, Mapping[str, int] | None]:
    """With the order of a GraphDef's nodes, on which the clusters depend."""
    if (graph_def := model.source.graph_def) is None:
        module = model.import_module([model.choose()], islands=True)
        PassManager().run(module, [regions_to_functional, functional_to_executor, break_up_islands])
        return module, None
    positions = {node.name: index for index, node in enumerate(graph_def.node)}
    if model.shapes or model.constants or model.outputs:
        return model.import_module(islands=True), positions
    return import_graph(graph_def, GraphOptions(keep_names=True)), positions


class Clustering:
    """What `tflower.auto_cluster` returns."""

    def __init__(self, module: Op, outcome: Outcome, model: Selection) -> None:
        self._module, self._model, self._explainer = module, model, Explainer(outcome)
        self._unclustered = [node for node in outcome.graph.nodes if not node.cluster]
        found: dict[str, list[Node]] = {}
        for node in outcome.graph.nodes:
            if node.cluster:
                found.setdefault(node.cluster, []).append(node)
        self._clusters = {name: found[name] for name in sorted(found, key=lambda x: (len(x), x))}

    @property
    def clusters(self) -> dict[str, list[str]]:
        """The names of each cluster's nodes."""
        return {name: [node.name for node in nodes] for name, nodes in self._clusters.items()}

    @property
    def report(self) -> ClusteringReport:
        """What `cluster --json` prints."""
        return {
            "clustered_nodes": sum(map(len, self._clusters.values())),
            "unclustered_nodes": len(self._unclustered),
            "clusters": [
                {"name": name, "ops": _counts(nodes), "nodes": [node.name for node in nodes]}
                for name, nodes in self._clusters.items()
            ],
            "unclustered": [
                {"node": node.name, "op": node.type, "reason": self._explainer.reason(node)}
                for node in self._unclustered
            ],
        }

    def summary(self) -> str:
        """The ops in each cluster, in the form of TensorFlow's golden summaries."""
        lines = [
            f"Clustered nodes: {sum(map(len, self._clusters.values()))}",
            f"Unclustered nodes: {len(self._unclustered)}",
            f"Number of clusters: {len(self._clusters)}",
            "",
        ]
        for name, nodes in {"unclustered": self._unclustered, **self._clusters}.items():
            lines.append(f"{name.replace('_', ' ')} size {len(nodes)}")
            lines += (f" {op} {count}" for op, count in _counts(nodes).items())
        return "\n".join(lines)

    def why(self, node: str) -> Explanation:
        """The node's cluster, or the reason that it has none."""
        found = self._explainer.node(node)
        return {"node": node, "cluster": found.cluster, **_record(self._explainer.why(node))}

    def why_apart(self, first: str, second: str) -> Explanation:
        """The rule that keeps two nodes out of one cluster."""
        return {"nodes": [first, second], **_record(self._explainer.why_apart(first, second))}

    def save(self, path: PathLike, *, launch: bool = False) -> None:
        """Writes the marked graph: as MLIR if the name ends in .mlir, else as a GraphDef.

        With `launch`, each cluster becomes a function that an XlaLaunch node runs.
        """
        path, module = Path(path), self._module.clone({})
        self._model.require_apart(path)
        with collector_paused(), PassManager().stage("write"), replacing(path) as file:
            if launch:
                encapsulate_clusters(module)
            for graph in filter(None, map(sole_graph, functions(module))):
                drop_stale_colocations(graph)
            if path.suffix.lower() == ".mlir":
                file.write_text(to_text(module, locations=True), encoding="ascii")
            else:
                for op in (op for op in module.walk() if op.name == HANDLE_OF):
                    message = "a GraphDef cannot hold this function's shared variable or table"
                    raise error("not-exportable", message, op.location, hint="write a .mlir file")
                entry = entry_functions(module)[0].attrs["sym_name"]
                write(export_graph(module, entry=entry, annotated=False), file)


def _counts(nodes: Iterable[Node]) -> dict[str, int]:
    return dict(sorted(Counter(node.type for node in nodes).items()))


def _record(answer: Answer) -> Explanation:
    return {"rule": answer.rule, "text": answer.text, "details": list(answer.details)}
