"""`tflower inspect`"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Final

import click

from tflower.cli import options, output, quantization, samples

if TYPE_CHECKING:
    from tflower import Model
    from tflower.tools.describe.description import Description, FileDescription

_EXAMPLES = """\b
Examples:
  tflower inspect saved_model/
  tflower inspect saved_model/ --html model.html --quantize int8 --calibration samples/
"""
_SIDES: Final = ("inputs", "outputs")
_QUANTIZING = ("quantize", "calibration", "weight_bits", "include", "exclude", "max_error")


@click.command(epilog=_EXAMPLES)
@options.model_options
@click.option(
    "--html",
    metavar="FILE",
    help="Also draws the graph beside its conversion to TFLite, as one page that works offline. "
    "With --quantize, the page has each layer's error.",
)
@click.option("--no-verify", is_flag=True, help="Does not verify the conversion on the page.")
def inspect(as_json: bool, html: str | None, no_verify: bool, **selection: Any) -> None:
    """Show what MODEL holds, and whether it will convert."""
    from tflower.api import render

    settings = {name: x for name in _QUANTIZING if (x := selection.pop(name)) not in (None, ())}
    settings |= samples.popped(selection)
    settings |= {"verify": False} if no_verify and html is not None else {}
    if settings and html is None:
        raise click.UsageError(f"--{next(iter(settings)).replace('_', '-')} needs --html")
    with output.reporting_failure(as_json):
        model = options.load(**selection)
        description = model.inspect() if html is None else _drawn(model, html, settings)
    diagnostics = description["diagnostics"]
    if as_json:
        output.show_json(description, diagnostics)
        return
    output.show("\n".join(_lines(description)))
    if diagnostics:
        output.show(textwrap.indent(render(diagnostics), "  "))
    if html is not None:
        output.show(f"wrote {html}")


inspect.params += (option for option in quantization.OPTIONS if option.name in _QUANTIZING)
inspect.params += samples.OPTIONS


def _drawn(model: Model, html: str, settings: Mapping[str, Any]) -> Description:
    with quantization.with_progress_bar(settings) as settings:
        return model.inspect(html=html, **settings)


def _lines(description: Description) -> Iterator[str]:
    yield f"format: {description['format']}"
    for key, signature in description["signatures"].items():
        yield f"signature {key}:"
        rows = [
            (side[:-1], name, tensor) for side in _SIDES for name, tensor in signature[side].items()
        ]
        width = max((len(name) for _, name, _ in rows), default=0)
        for side, name, tensor in rows:
            shape = output.shape_text(tensor["shape"])
            if "scale" in tensor:
                shape += f"  scale {tensor['scale']:.6g}, zero point {tensor['zero_point']}"
            yield f"  {side:6}  {name:{width}}  {tensor['dtype']:7}  {shape}"
    weights = description["weights"]
    elements = output.counted(weights["elements"], "element")
    yield f"weights: {output.size_text(weights['bytes'])} in {elements}"
    yield f"ops: {sum(description['ops'].values()):,}"
    yield from _count_lines(description["ops"])
    if "file" in description:
        yield from _file_lines(description["file"])
    elif (tflite := description["tflite"])["converts"]:
        builtins = output.counted(sum(tflite["ops"].values()), "builtin op")
        yield f"converts to TFLite: yes, as {builtins}"
        yield from _count_lines(tflite["ops"])
    else:
        yield "converts to TFLite: no"


def _file_lines(file: FileDescription) -> Iterator[str]:
    yield f"description: {file['description']}"
    yield f"oldest runtime: {file['oldest_runtime'] or 'unknown'}"
    for title, sizes in (("metadata", file["metadata"]), ("files", file["files"])):
        if sizes:
            parts = (f"{name} ({output.size_text(size)})" for name, size in sizes.items())
            yield f"{title}: {', '.join(parts)}"
    missing = ", ".join(file["ops_without_meaning"])
    yield f"runs on the interpreter: {f'no, for want of {missing}' if missing else 'yes'}"


def _count_lines(counts: Mapping[str, int]) -> list[str]:
    text = ", ".join(f"{name}\N{NO-BREAK SPACE}{count}" for name, count in counts.items())
    lines = textwrap.wrap(text, 88, initial_indent="  ", subsequent_indent="  ")
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]
