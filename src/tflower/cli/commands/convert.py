"""`tflower convert`"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import tflower
from tflower.cli import options, output, samples
from tflower.cli.targets import TARGETS, target_for

if TYPE_CHECKING:
    from tflower.conversion.request import PassState, Target
    from tflower.verify.inputs.script import Effort

_EXAMPLES = """\b
Examples:
  tflower convert saved_model/ -o model.tflite
  tflower convert frozen.pb --input image=1x224x224x3 --output logits -o model.tflite
"""
_SETTINGS = {str(option.name): option for target in TARGETS.values() for option in target.OPTIONS}


@click.command(epilog=_EXAMPLES)
@click.option("-o", "out", metavar="OUT", required=True, help="The file or folder to write.")
@click.option(
    "--to", type=click.Choice(list(TARGETS)), help="The format. By default, OUT's extension."
)
@options.model_options
@options.verify_option
@click.option("--no-verify", is_flag=True, help="Skips the comparison with the source.")
@click.option(
    "--verify-inputs",
    metavar="PATH",
    help="Verifies on these images, WAV, CSV or .npz files, not on generated inputs.",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="E",
    help="The largest relative error allowed.  [default: 0.001]",
)
@click.option(
    "--reproducer",
    metavar="DIR",
    help="If verification fails, writes there the few nodes that fail alone, and their inputs.",
)
@options.pass_state_option
@click.option("--timing", is_flag=True, help="Prints the time that each pass took.")
@click.option(
    "--dump-ir", metavar="DIR", help="Checks the IR after each pass, and writes it there."
)
def convert(
    out: str, to: Target | None, no_verify: bool, verify_inputs: str | None,
    tolerance: float | None, reproducer: str | None, pass_states: dict[str, PassState],
    timing: bool, dump_ir: str | None, effort: Effort, as_json: bool, **given: Any,
) -> None:  # fmt: skip
    """Convert MODEL, and check that the result matches."""
    to = to or target_for(out)
    if no_verify and effort == "thorough":
        raise click.UsageError("--verify contradicts --no-verify")
    if no_verify and verify_inputs:
        raise click.UsageError("--verify-inputs contradicts --no-verify")
    if no_verify and reproducer:
        raise click.UsageError("--reproducer contradicts --no-verify")
    preparation = samples.popped(given)
    selection = {name: value for name, value in given.items() if name not in _SETTINGS}
    settings = _own_settings(to, given) | preparation
    # A target may add settings that only present, such as a progress bar.
    presentation = getattr(TARGETS[to], "presentation", contextlib.nullcontext)
    with output.reporting_failure(as_json), presentation(settings) as settings:
        result = tflower.convert(
            options.load(**selection),
            to,
            output=out,
            verify=not no_verify and effort,
            verify_inputs=verify_inputs,
            tolerance=tolerance,
            pass_states=pass_states,
            dump_ir=dump_ir,
            reproducer=reproducer,
            **settings,
        )
    report = result.report
    output.show_diagnostics(result.diagnostics)
    for step in report["timings"] if timing else ():
        click.echo(f"{step['seconds']:8.3f} s  {step['pass']}", err=True)
    if as_json:
        output.show_json({"output": out, **report}, result.diagnostics)
        return
    first, *rest = TARGETS[to].summary(report)
    output.show(f"wrote {out}: {output.size_text(report['size'])}, {first}")
    if front := report.get("preprocessing"):
        output.show(f"wrote {front['folder']}: the preprocessing, which gives")
        for name, meaning in front["tensors"].items():
            output.show(f"  {name}: {meaning}")
    for line in (*output.verification_lines(report["verification"]), *rest):
        output.show(line)


convert.params += [*samples.OPTIONS, *_SETTINGS.values()]


def _own_settings(to: str, given: Mapping[str, Any]) -> dict[str, Any]:
    source = click.get_current_context().get_parameter_source
    stated = [name for name in _SETTINGS if source(name) is not ParameterSource.DEFAULT]
    for name in stated:
        if all(name != option.name for option in TARGETS[to].OPTIONS):
            raise click.UsageError(f"{_SETTINGS[name].opts[0]} does not apply to --to {to}")
    return {name: given[name] for name in stated}
