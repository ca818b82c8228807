"""`tflower compare`"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from tflower.cli import options, output, samples

if TYPE_CHECKING:
    from tflower.verify.inputs.script import Effort

_EXAMPLES = """\b
Examples:
  tflower compare saved_model/ model.tflite
  tflower compare ours.tflite theirs.tflite --feed inputs.npz
"""
_DIFFERS = 3


@click.command(epilog=_EXAMPLES)
@options.model_options
@click.argument("other", metavar="OTHER")
@click.option(
    "--feed",
    "feeds",
    metavar="PATH",
    multiple=True,
    help="Compares on these inputs, not generated ones. Several are successive calls.",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="E",
    help="The largest relative error allowed.  [default: 0.001, or more if either is quantized]",
)
@options.verify_option
def compare(
    path: str, other: str, tags: str, feeds: tuple[str, ...], tolerance: float | None,
    effort: Effort, as_json: bool, **selection: Any,
) -> None:  # fmt: skip
    """Compare OTHER with MODEL, and find where they first differ.

    They may be in any formats. A name in an option applies to whichever of the two has it.
    """
    from tflower import Model
    from tflower import compare as compare_models
    from tflower.tools.compare.selection import load_both

    settings = samples.popped(selection)
    with output.reporting_failure(as_json):
        models = load_both([path, other], tags=tags.replace(",", " ").split(), **selection)
        result = compare_models(
            *map(Model, models), feeds=feeds or None, tolerance=tolerance, verify=effort, **settings
        )
    output.show_diagnostics(result.diagnostics)
    if as_json:
        output.show_json(result.report, result.diagnostics, ok=result.matches)
    else:
        output.show("\n".join(_lines(result.report)))
    if not result.matches:
        raise click.exceptions.Exit(_DIFFERS)


compare.params += samples.OPTIONS


def _lines(report: Mapping[str, Any]) -> Iterator[str]:
    for label in "ab":
        yield "{}: {path} ({format}, on {runtime})".format(label.upper(), **report[label])
    for signature in report["signatures"]:
        runs = f"{output.counted(signature['calls'], 'run')} on {signature['feeds']} inputs"
        yield f"signature {_both(signature)}: {runs}, tolerance {signature['tolerance']:g}"
        yield from _table(signature)
        yield from (f"  {line}" for line in output.coverage_lines(signature["coverage"]))
        if signature["failure"]:
            yield f"  {signature['failure']}"
        if signature["first_divergence"]:
            yield from _divergence_lines(signature["first_divergence"])
    yield "the models match" if report["status"] == "matches" else "the models differ"


def _both(pair: Mapping[str, Any]) -> str:
    return str(pair["a"]) if pair["a"] == pair["b"] else f"{pair['a']} = {pair['b']}"


def _table(signature: Mapping[str, Any]) -> Iterator[str]:
    rows = [("input ", _both(x), f"by {x['matched_by']}", "") for x in signature["inputs"]]
    for x in signature["outputs"]:
        outcome = f"DIFFERS: it {x['difference']}" if x["difference"] else f"error {x['error']:.2g}"
        rows.append(("output", _both(x), f"by {x['matched_by']}", outcome))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _divergence_lines(found: Mapping[str, Any]) -> Iterator[str]:
    yield f"  first diverging layer, matched by {found['matched_by']}: it {found['difference']}"
    for label in "ab":
        before = found["unmatched_before"][label]
        yield f"    {label.upper()}: {_layer(found[label])}"
        if before:
            yield f"       or the ops that lead to it from {_layer(before[0])}"
    if found["last_agreeing"]:
        yield f"  they last agree at A's {_layer(found['last_agreeing'])}"


def _layer(layer: Mapping[str, Any]) -> str:
    name, _, fused = layer["name"].partition(";")
    name += ";..." if fused else ""
    return f"'{name}' ({layer['op']}, {output.shape_text(layer['shape'])})"
