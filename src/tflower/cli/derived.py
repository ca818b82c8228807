"""What the commands that derive one model from another share: writing the result."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import tflower
from tflower.cli import options, output
from tflower.cli.targets import TARGETS, target_for

if TYPE_CHECKING:
    from tflower import Model
    from tflower.api.derived import DerivedModel
    from tflower.conversion.request import Target

_OPTIONS = [
    click.option("--of", metavar="OUTPUT", help="The output. By default, the only float one."),
    click.option("-o", "out", metavar="OUT", required=True, help="The file or folder to write."),
    click.option(
        "--to",
        type=click.Choice(list(TARGETS)),
        help="The format. By default OUT's extension, or else a SavedModel.",
    ),
    click.option(
        "--ordinary-gradients",
        is_flag=True,
        help="Differentiates the forward ops where MODEL does not carry a custom gradient.",
    ),
    options.model_options,
    click.option("--no-verify", is_flag=True, help="Skips checking the written model."),
    click.option(
        "--verify-inputs",
        metavar="NPZ_OR_DIR",
        help="Verifies on these inputs, not generated ones.",
    ),
]


def derived_options(command: options.F) -> options.F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def write(
    derive: Callable[[Model], DerivedModel], main: str, *, out: str, to: Target | None,
    no_verify: bool, verify_inputs: str | None, as_json: bool, **selection: Any,
) -> None:  # fmt: skip
    """`main` is the signature for the formats that hold only one."""
    if no_verify and verify_inputs:
        raise click.UsageError("--verify-inputs contradicts --no-verify")
    endings = tuple(ending for target in TARGETS.values() for ending in target.ENDINGS)
    to = to or (target_for(out) if out.lower().endswith(endings) else "saved-model")
    with output.reporting_failure(as_json):
        model = derive(options.load(**selection))
        model = model.only(main) if to == "stablehlo" else model
        output.show_diagnostics(model.diagnostics)
        result = tflower.convert(
            model, to, output=out, verify=not no_verify, verify_inputs=verify_inputs
        )
    report = result.report
    output.show_diagnostics(result.diagnostics)
    if as_json:
        output.show_json({"output": out, **report}, [*model.diagnostics, *result.diagnostics])
        return
    output.show(f"wrote {out}: {output.size_text(report['size'])}, {', '.join(model.signatures)}")
    output.show("\n".join(output.verification_lines(report["verification"])))
