"""XLA's auto-clustering of a model, with the reasons for what it does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tflower.api.model import Model, load
from tflower.backends.tensorflow.export import export_graph
from tflower.backends.tensorflow.frozen import write
from tflower.dialects.device_names import DeviceName
from tflower.dialects.op_defs import op_def
from tflower.dialects.tf_executor import sole_graph
from tflower.dialects.tf_saved_model import HANDLE_OF
from tflower.formats.files import PathLike, replacing
from tflower.frontends.tensorflow.frozen import FrozenGraph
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
from tflower.tfcompat.autocluster.placement import CPU, GPU
from tflower.tfcompat.autocluster.settings import Settings
from tflower.tfcompat.passes.symbol_dce import remove_dead_symbols
from tflower.tfcompat.translate.importer.graph_def import import_graph
from tflower.tfcompat.translate.importer.options import GraphOptions


def auto_cluster(
    model: Model | PathLike,
    *,
    device: str = GPU,
    inline: bool | None = None,
    auto_jit: bool = True,
    cpu_jit: bool = False,
    min_size: int = Settings.min_size,
    max_size: int | None = None,
    only_ops: Sequence[str] = (),
    exclude_ops: Sequence[str] = (),
) -> Clustering:
    """Chooses the clusters that TensorFlow's auto-clustering would.

    Args:
        model: One signature of it is clustered. A GraphDef is taken whole, unless it was loaded
            with inputs or outputs.
        device: For the nodes that name none: CPU, GPU, or a full name.
        inline: Whether to first inline calls and lower If and While, as TensorFlow's runtime does.
            By default, all but a GraphDef, which may be a dump from after that step.
        auto_jit: Without it, only the nodes marked `_XlaCompile=true` are clustered.
        cpu_jit: Also clusters the nodes on the CPU.
        min_size: Of a cluster, not counting Const and Identity.
        max_size: Of a cluster, counting all nodes.
        only_ops: If any are given, no other type of op is clustered.
        exclude_ops: Types of op to leave unclustered.
    """
    for name in (name for name in (*only_ops, *exclude_ops) if op_def(name) is None):
        raise error("bad-usage", f"TensorFlow has no op '{name}'")
    if min_size < 0 or (max_size is not None and max_size < 1):
        raise error("bad-usage", "the least size must not be negative, and the greatest positive")
    settings = Settings(auto_jit, cpu_jit, min_size, max_size or 0, {*only_ops}, {*exclude_ops})
    default = _device(device)
    model, manager = model if isinstance(model, Model) else load(model), PassManager()
    with collector_paused():
        with manager.stage("import"):
            module, positions = _import(model)
        if not isinstance(model._source, FrozenGraph) if inline is None else inline:
            manager.run(module, [expand_calls, remove_dead_symbols])
        with manager.stage("cluster"):
            return Clustering(
                module, pipeline.auto_cluster(module, settings, default, positions), model
            )


def _device(text: str) -> DeviceName:
    device = DeviceName.parse(text if text.startswith("/") else f"/device:{text.upper()}")
    if device is None or device.type not in (CPU, GPU):
        hint = "give CPU, GPU, GPU:1 or a name such as /job:worker/device:GPU:0"
        raise error("bad-usage", f"'{text}' is not a CPU or a GPU", hint=hint)
    return device


def _import(model: Model) -> tuple[Op, Mapping[str, int] | None]:
    """With the order of a GraphDef's nodes, on which the clusters depend."""
    source = model._source
    if not isinstance(source, FrozenGraph):
        module = model._import([model._choose(None)], islands=True)
        PassManager().run(module, [regions_to_functional, functional_to_executor, break_up_islands])
        return module, None
    positions = {name: index for index, name in enumerate(source.program.main.nodes)}
    if model._shapes or model._constants or model._outputs:
        return model._import(islands=True), positions
    return import_graph(source.graph_def, GraphOptions(keep_names=True)), positions


class Clustering:
    """What `tflower.auto_cluster` returns."""

    def __init__(self, module: Op, outcome: Outcome, model: Model) -> None:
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
    def report(self) -> dict[str, Any]:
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

    def why(self, node: str) -> dict[str, Any]:
        """The node's cluster, or the reason that it has none."""
        found = self._explainer.node(node)
        return {"node": node, "cluster": found.cluster} | _record(self._explainer.why(node))

    def why_apart(self, first: str, second: str) -> dict[str, Any]:
        """The rule that keeps two nodes out of one cluster."""
        return {"nodes": [first, second]} | _record(self._explainer.why_apart(first, second))

    def save(self, path: PathLike, *, launch: bool = False) -> None:
        """Writes the marked graph: as MLIR if the name ends in .mlir, else as a GraphDef.

        With `launch`, each cluster becomes a function that an XlaLaunch node runs.
        """
        path, module = Path(path), self._module.clone({})
        self._model._require_apart(path)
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


def _record(answer: Answer) -> dict[str, Any]:
    return {"rule": answer.rule, "text": answer.text, "details": list(answer.details)}
