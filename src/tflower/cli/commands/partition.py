"""`tflower partition`"""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from tflower.cli import options, output

if TYPE_CHECKING:
    from tflower.conversion.reports import PartReport, Report
    from tflower.verify.inputs.script import Effort

_EXAMPLES = """\b
Examples:
  tflower partition model.tflite --devices GPU,CPU -o partitioned.tflite
  tflower partition model.tflite --describe npu.toml --devices NPU,GPU -o partitioned.tflite
"""
_MOST_PARTS, _MOST_REASONS = 40, 4


@click.command(epilog=_EXAMPLES)
@click.option("-o", "out", metavar="OUT", required=True, help="The .tflite file to write.")
@click.option(
    "--devices", metavar="A,B", required=True, help="In order of preference, such as GPU,CPU."
)
@click.option("--describe", metavar="FILE", help="A .toml or .json file that describes devices.")
@click.option(
    "--keep-on-cpu",
    metavar="PATTERN",
    multiple=True,
    help="For the ops whose names match this regular expression. May be repeated.",
)
@click.option("--approximate", is_flag=True, help="Lets a device run quantized ops in float.")
@options.model_options
@options.verify_option
@click.option("--no-verify", is_flag=True, help="Skips the comparison with MODEL.")
@click.option("--verify-inputs", metavar="NPZ_OR_DIR", help="Inputs on which to compare.")
@click.option("--tolerance", type=float, metavar="E", help="The largest relative error allowed.")
def partition(
    out: str, devices: str, describe: str | None, keep_on_cpu: tuple[str, ...], approximate: bool,
    no_verify: bool, verify_inputs: str | None, tolerance: float | None, as_json: bool,
    effort: Effort, **selection: Any,
) -> None:  # fmt: skip
    """Choose a device for each op of a .tflite MODEL."""
    from tflower.api import partitioning

    if no_verify and effort == "thorough":
        raise click.UsageError("--verify contradicts --no-verify")
    if no_verify and verify_inputs:
        raise click.UsageError("--verify-inputs contradicts --no-verify")
    with output.reporting_failure(as_json):
        result = partitioning.partition(
            options.load(**selection),
            devices,
            descriptions=describe,
            keep_on_cpu=keep_on_cpu,
            approximate=approximate,
            output=out,
            verify=not no_verify and effort,
            verify_inputs=verify_inputs,
            tolerance=tolerance,
        )
    output.show_diagnostics(result.diagnostics)
    if as_json:
        output.show_json({"output": out, **result.report}, result.diagnostics)
    else:
        output.show("\n".join(_lines(out, result.report)))


def _lines(out: str, report: Report) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for number, part in enumerate(report["parts"], 1):
        counts[part["device"]] += sum(part["ops"].values())
        yield from _part_lines(number, part) if number <= _MOST_PARTS else ()
    if (hidden := len(report["parts"]) - _MOST_PARTS) > 0:
        yield f"and {output.counted(hidden, 'more part')}, which --json lists"
    cost = report["cost"]
    yield ", ".join(f"{output.counted(count, 'op')} on {name}" for name, count in counts.items())
    yield (
        f"estimated cost: {cost['total']:,.0f}, of which handovers {cost['handovers']:,.0f};"
        f" on the CPU alone {cost['on_cpu']:,.0f}"
    )
    yield f"wrote {out}: {output.size_text(report['size'])}, and {report['metadata']} beside it"
    yield from output.verification_lines(report["verification"])


def _part_lines(number: int, part: PartReport) -> Iterator[str]:
    first, last = part["nodes"][0], part["nodes"][-1]
    yield f"part {number}: {part['device']}, {part['inference_type']}, cost {part['cost']:,.0f}"
    yield f"  nodes: {_short(first)}" + (f" to {_short(last)}" if first != last else "")
    ops = ", ".join(f"{code}={count}" for code, count in part["ops"].items())
    yield from textwrap.wrap(ops, 88, initial_indent="  ops: ", subsequent_indent="    ")
    yield from (f"  why: {reason}" for reason in part["reasons"][:_MOST_REASONS])


def _short(name: str) -> str:
    """A converter joins the names of all that it fused with semicolons."""
    return f"'{name.partition(';')[0]}'"
