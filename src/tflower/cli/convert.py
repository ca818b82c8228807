"""`tflower convert`"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

import tflower
from tflower.cli import options, output

_EXAMPLES = """\b
Examples:
  tflower convert saved_model/ -o model.tflite
  tflower convert frozen.pb --input image=1x224x224x3 --output logits -o model.tflite
"""


@click.command(epilog=_EXAMPLES)
@click.option("-o", "out", metavar="OUT", required=True, help="The file to write.")
@click.option(
    "--to", type=click.Choice(["tflite"]), help="The format. By default, OUT's extension."
)
@options.model_options
@click.option("--no-verify", is_flag=True, help="Skips the comparison with the source.")
@click.option(
    "--verify-inputs", metavar="NPZ_OR_DIR", help="Verifies on these inputs, not generated ones."
)
@click.option(
    "--tolerance",
    type=float,
    metavar="E",
    help="The largest relative error allowed.  [default: 0.001]",
)
@click.option(
    "--allow-flex", is_flag=True, help="Leaves ops that have no builtin to the Flex delegate."
)
@click.option("--timing", is_flag=True, help="Prints the time that each pass took.")
@click.option(
    "--dump-ir", metavar="DIR", help="Checks the IR after each pass, and writes it there."
)
def convert(
    out: str, to: str | None, no_verify: bool, verify_inputs: str | None, tolerance: float | None,
    allow_flex: bool, timing: bool, dump_ir: str | None, as_json: bool, **selection: Any,
) -> None:  # fmt: skip
    """Convert MODEL to TFLite, and check that the result matches."""
    if to is None and Path(out).suffix.lower() not in (".tflite", ".lite"):
        raise click.UsageError(f"'{out}' does not end in .tflite, so say --to tflite")
    if no_verify and verify_inputs:
        raise click.UsageError("--verify-inputs contradicts --no-verify")
    with output.reporting_failure(as_json):
        result = tflower.convert(
            options.load(**selection),
            to or "tflite",
            output=out,
            verify=not no_verify,
            verify_inputs=verify_inputs,
            tolerance=tolerance,
            allow_flex=allow_flex,
            dump_ir=dump_ir,
        )
    report = result.report
    output.show_diagnostics(result.diagnostics)
    for step in report["timings"] if timing else ():
        click.echo(f"{step['seconds']:8.3f} s  {step['pass']}", err=True)
    if as_json:
        output.show_json({"output": out, **report}, result.diagnostics)
    else:
        ops = output.counted(sum(report["ops"].values()), "builtin op")
        if flex_ops := sum(report["flex_ops"].values()):
            ops += f" and {output.counted(flex_ops, 'Flex op')}"
        output.show(f"wrote {out}: {output.size_text(report['size'])}, {ops}")
        output.show(_verification_line(report["verification"]))


def _verification_line(verification: Mapping[str, Any]) -> str:
    if verification["status"] == "skipped":
        return f"not checked against the source: {verification['reason']}"
    line = (
        f"verified on LiteRT: largest error {verification['error']:.2g} in"
        f" {output.counted(verification['calls'], 'run')} (tolerance {verification['tolerance']:g})"
    )
    return f"{line}; {verification['reason']}" if verification["reason"] else line
