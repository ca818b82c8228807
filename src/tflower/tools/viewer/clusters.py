"""Each node's cluster, as XLA's auto-clustering would form them on a GPU."""

from __future__ import annotations

import itertools
from collections import Counter

from tflower.dialects.device_names import DeviceName
from tflower.dialects.tf import IF, WHILE
from tflower.frontends.selection import Selection
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.locations import nodes
from tflower.tfcompat.autocluster.clustering import cluster_model
from tflower.tfcompat.autocluster.decluster import COPY
from tflower.tfcompat.autocluster.placement import GPU
from tflower.tfcompat.autocluster.settings import ClusterSettings
from tflower.tools.viewer.data import Node
from tflower.tools.viewer.graph import DrawnGraph
from tflower.tools.viewer.names import call_path

_REGIONS = {WHILE: ("cond", "body"), IF: ("then", "else")}
"""The scopes that clustering puts an inlined function's nodes in."""
_LOWERED = (
    "it runs as Switch and Merge nodes, which XLA does not compile; "
    "the nodes inside it are clustered on their own"
)


def mark_clusters(model: Selection, key: str, graph: DrawnGraph) -> str:
    """Returns why it could not, if so."""
    names = {op: _inlined_name(op) for op in graph.indices}
    is_from_tensorflow = any(x.op_type for op in names for x in nodes(op.location))
    if not is_from_tensorflow and max(Counter(names.values()).values(), default=0) > 1:
        return "they are found by name, and this model's ops share their names"
    try:
        clustering = cluster_model(model.only(key), ClusterSettings(), DeviceName(type=GPU), True)
    except Error as failure:
        return failure.diagnostics[0].message
    report, marks = clustering.report, dict[str, Node]()
    for node in report["unclustered"]:
        marks[node["node"].removesuffix(COPY)] = {"unclustered": node["reason"]}
    for cluster in report["clusters"]:
        marks |= {name: {"cluster": cluster["name"]} for name in cluster["nodes"]}
    for op, name in names.items():
        whole = next((x for x in _holders(op) if names.get(x) in marks), None)
        if name in marks or whole:
            # A loop or a branch that is not lowered is one node, with all that is in it.
            graph.node(op).update(marks[names[whole] if whole else name])
        elif op.regions:
            graph.node(op)["unclustered"] = _LOWERED
    return ""


def _holders(op: Op) -> list[Op]:
    """Innermost first."""
    return [op.parent, *_holders(op.parent)] if op.parent and op.parent.name in _REGIONS else []


def _inlined_name(op: Op) -> str:
    regions: dict[int, str] = {}
    for inner, holder in itertools.pairwise([op, *_holders(op)]):
        side = int(inner.block is not holder.body)
        depth, name = len(call_path(holder.location)), _REGIONS[holder.name][side]
        if any(x.op_type.endswith("Case") for x in nodes(holder.location)):
            name = f"branch_{_branch_number(holder) + side}"
        regions.setdefault(depth, name)
    steps = enumerate(call_path(op.location))
    return "/".join(
        f"{regions[depth]}/{step}" if depth in regions else step for depth, step in steps
    )


def _branch_number(link: Op) -> int:
    """A Case is a chain of conditionals, each of which tests for one number."""
    test = link.operands[0].producer("tf.Equal")
    return int(test.operands[1].item()) if test and test.operands[1].constant else 0
