"""`tflower cluster`"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from tflower.cli import options, output

if TYPE_CHECKING:
    from tflower.tfcompat.autocluster.clustering import ClusteringReport

_EXAMPLES = """\b
Examples:
  tflower cluster saved_model/
  tflower cluster graph.pbtxt --summary -o marked.pbtxt
  tflower cluster graph.pb --why dropout/random_uniform --why-apart conv1/Relu conv2/Conv2D
"""
_SETTINGS = (
    "device", "inline", "auto_jit", "cpu_jit", "min_size", "max_size", "only_ops", "exclude_ops",
)  # fmt: skip
_MOST_LISTED = 10


@click.command(epilog=_EXAMPLES)
@options.model_options
@click.option("--summary", is_flag=True, help="Lists the ops of each cluster, as TensorFlow does.")
@click.option("--why", metavar="NODE", multiple=True, help="Explains why a node is unclustered.")
@click.option(
    "--why-apart", metavar="A B", nargs=2, multiple=True, help="Explains why two nodes are apart."
)
@click.option("-o", "out", metavar="OUT", help="Writes the marked graph: .pb, .pbtxt or .mlir.")
@click.option("--launch", is_flag=True, help="In OUT, runs each cluster with an XlaLaunch node.")
@click.option("--device", default="GPU", show_default=True, help="For the nodes that name none.")
@click.option(
    "--inline/--no-inline",
    default=None,
    help="First inlines calls and lowers If and While. By default, for all but a GraphDef.",
)
@click.option(
    "--auto-jit/--no-auto-jit", default=True, help="Without it, a node needs _XlaCompile=true."
)
@click.option("--cpu-jit", is_flag=True, help="Also clusters the nodes on the CPU.")
@click.option(
    "--min-cluster-size",
    "min_size",
    type=click.IntRange(0),
    default=4,
    show_default=True,
    help="Not counting Const and Identity.",
)
@click.option("--max-cluster-size", "max_size", type=click.IntRange(1), help="Counting all nodes.")
@click.option("--only-op", "only_ops", metavar="OP", multiple=True, help="Clusters no other op.")
@click.option(
    "--exclude-op", "exclude_ops", metavar="OP", multiple=True, help="Leaves this op out."
)
def cluster(
    as_json: bool,
    summary: bool,
    why: tuple[str, ...],
    why_apart: tuple[tuple[str, str], ...],
    out: str | None,
    launch: bool,
    **selection: Any,
) -> None:
    """Show which of MODEL's nodes XLA would compile together, and why."""
    from tflower.api import clustering

    if launch and out is None:
        raise click.UsageError("--launch needs -o OUT")
    settings = {name: selection.pop(name) for name in _SETTINGS}
    with output.reporting_failure(as_json):
        result = clustering.auto_cluster(options.load(**selection), **settings)
        answers = [*map(result.why, why), *(result.why_apart(*pair) for pair in why_apart)]
        if out is not None:
            result.save(out, launch=launch)
    if as_json:
        output.show_json({**result.report, "answers": answers})
        return
    if summary:
        output.show(result.summary())
    elif not answers:
        output.show("\n".join(_overview(result.report)))
    for answer in answers:
        output.show("\n  ".join([answer["text"], *answer["details"]]))


def _overview(report: ClusteringReport) -> Iterator[str]:
    clusters = sorted(report["clusters"], key=lambda cluster: -len(cluster["nodes"]))
    total = output.counted(report["clustered_nodes"] + report["unclustered_nodes"], "node")
    yield f"{report['clustered_nodes']:,} of {total} in {output.counted(len(clusters), 'cluster')}"
    for found in clusters[:_MOST_LISTED]:
        ops = ", ".join(f"{op} {count}" for op, count in Counter(found["ops"]).most_common(4))
        more = ", ..." * (len(found["ops"]) > 4)
        yield f"  {found['name']}: {output.counted(len(found['nodes']), 'node')} ({ops}{more})"
    if len(clusters) > _MOST_LISTED:
        yield f"  and {len(clusters) - _MOST_LISTED} smaller"
    by_reason: dict[str, list[str]] = {}
    for node in report["unclustered"]:
        by_reason.setdefault(node["reason"], []).append(node["node"])
    if by_reason:
        yield "unclustered:"
    for reason, names in sorted(by_reason.items(), key=lambda item: -len(item[1]))[:_MOST_LISTED]:
        yield f"  '{names[0]}'{f' and {len(names) - 1:,} more' * (len(names) > 1)}: {reason}"
    if len(by_reason) > _MOST_LISTED:
        yield f"  and {len(by_reason) - _MOST_LISTED} more reasons: see --json, or --why NODE"
