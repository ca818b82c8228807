"""`tflower generate-ops`"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import click

import tflower
from tflower.cli import output

_EXAMPLES = """\b
Examples:
  tflower generate-ops --op-list my_ops.pbtxt -o my_ops.py
  tflower generate-ops --category math=MatMul,Neg --category image='Resize*' -o wrappers/
"""


@click.command("generate-ops", epilog=_EXAMPLES)
@click.option(
    "-o", "out", metavar="OUT", required=True, help="A .py file; a folder with --category."
)
@click.option(
    "--op", "ops", metavar="PATTERN", multiple=True, help="An op to wrap, such as 'Conv*'."
)
@click.option(
    "--category",
    "categories",
    metavar="NAME=PATTERN,...",
    multiple=True,
    help="Writes these ops to OUT/NAME_ops.py. May be repeated.",
)
@click.option("--op-list", metavar="FILE", help="An OpList of your own, binary or .pbtxt.")
@click.option(
    "--api-def",
    "api_defs",
    metavar="DIR",
    multiple=True,
    help="A folder of api_def_<Op>.pbtxt files. Later ones override earlier ones.",
)
def generate_ops(
    out: str, ops: tuple[str, ...], categories: tuple[str, ...], op_list: str | None,
    api_defs: tuple[str, ...],
) -> None:  # fmt: skip
    """Write typed Python wrappers for ops, to build graphs with."""
    from tflower.formats import files

    if ops and categories:
        raise click.UsageError("give --op or --category, not both")
    chosen = {} if categories else {Path(out): list(ops)}
    for name, _, patterns in (category.partition("=") for category in categories):
        if not (name.isidentifier() and patterns):
            raise click.UsageError(
                f"'{name}' needs the form NAME=PATTERN,..., as in math=MatMul,Neg"
            )
        chosen.setdefault(Path(out, f"{name}_ops.py"), []).extend(patterns.split(","))
    with output.reporting_failure(as_json=False), ExitStack() as pending:
        texts = {
            file: tflower.generate_ops(patterns, op_list=op_list, api_defs=api_defs)
            for file, patterns in chosen.items()
        }
        for file, text in texts.items():
            if op_list:
                files.require_apart(file, Path(op_list))
            with files.os_errors("write", file):
                file.parent.mkdir(exist_ok=True)
            pending.enter_context(files.replacing(file)).write_text(text, encoding="utf-8")
    for file in texts:
        output.show(f"wrote {file}")
