"""`tflower inspect`"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import click

from tflower.cli import options, output

_EXAMPLES = """\b
Example:
  tflower inspect saved_model/
"""


@click.command(epilog=_EXAMPLES)
@options.model_options
def inspect(as_json: bool, **selection: Any) -> None:
    """Show what MODEL holds, and whether it will convert."""
    from tflower.api import render

    with output.reporting_failure(as_json):
        description = options.load(**selection).inspect()
    diagnostics = description.pop("diagnostics")
    if as_json:
        output.show_json(description, diagnostics)
        return
    output.show("\n".join(_lines(description)))
    if diagnostics:
        output.show(textwrap.indent(render(diagnostics), "  "))


def _lines(description: Mapping[str, Any]) -> Iterator[str]:
    yield f"format: {description['format']}"
    for key, signature in description["signatures"].items():
        yield f"signature {key}:"
        rows = [
            (side[:-1], name, tensor)
            for side in signature
            for name, tensor in signature[side].items()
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


def _file_lines(file: Mapping[str, Any]) -> Iterator[str]:
    yield f"description: {file['description']}"
    yield f"oldest runtime: {file['oldest_runtime'] or 'unknown'}"
    for title in ("metadata", "files"):
        if sizes := file[title]:
            parts = (f"{name} ({output.size_text(size)})" for name, size in sizes.items())
            yield f"{title}: {', '.join(parts)}"
    missing = ", ".join(file["ops_without_meaning"])
    yield f"runs on the interpreter: {f'no, for want of {missing}' if missing else 'yes'}"


def _count_lines(counts: Mapping[str, int]) -> list[str]:
    text = ", ".join(f"{name}\N{NO-BREAK SPACE}{count}" for name, count in counts.items())
    lines = textwrap.wrap(text, 88, initial_indent="  ", subsequent_indent="  ")
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]
