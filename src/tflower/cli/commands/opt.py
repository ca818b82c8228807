"""`tflower opt`"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tflower.cli import llvm_flags, options, output, terminal
from tflower.cli.llvm_flags import switch

if TYPE_CHECKING:
    from tflower.api import Pass

_PIPELINE_FLAGS = ("pass-pipeline", "p")


class _Command(llvm_flags.LlvmCommand):
    def format_epilog(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        from tflower.tfcompat.opt import catalogue

        for title, passes in (
            ("Passes", catalogue.all_passes()),
            ("Passes of convert, which replay its --dump-ir files", catalogue.conversion_passes()),
        ):
            rows = []
            for name, run in passes.items():
                offered = ", ".join(catalogue.options_of(run))
                text = catalogue.summary(run) + (offered and f" Options: {offered}.")
                rows.append((f"--{name}", text.strip()))
            with formatter.section(title):
                formatter.write_dl(rows)


@click.command(cls=_Command, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[FILE] [-PASS[=OPTIONS]]...", nargs=-1)
@llvm_flags.out_option
@switch("--split-input-file", help="Takes each part between '// -----' lines alone.")
@switch("--verify-diagnostics", help="Requires exactly what the expected-error comments say.")
@switch("--verify-each", default=True, help="Checks the IR after each pass. On by default.")
@options.pass_state_option
@llvm_flags.printing_options
@switch("--mlir-print-ir-before-all", "before_all", help="Dumps the IR before each pass.")
@switch("--mlir-print-ir-after-all", "after_all", help="Dumps the IR after each pass.")
@switch("--mlir-print-ir-after-change", "on_change", help="Dumps it after a pass that changed it.")
@click.option("--mlir-print-ir-before", "before", metavar="PASS,...", default="")
@click.option("--mlir-print-ir-after", "after", metavar="PASS,...", default="")
@switch("--mlir-timing", "timing", help="Prints the time that each pass took.")
@llvm_flags.ignored("--allow-unregistered-dialect")
@llvm_flags.ignored("--mlir-print-ir-module-scope")
def opt(
    arguments: tuple[str, ...], out: str, split_input_file: bool, verify_diagnostics: bool,
    verify_each: bool, pass_states: dict[str, str], generic: bool, locations: bool,
    before_all: bool, after_all: bool, on_change: bool, before: str, after: str, timing: bool,
) -> None:  # fmt: skip
    """Run passes on MLIR, as tf-opt does.

    Passes run in the order given, each as a flag or in -pass-pipeline. Flags take one dash or
    two. With no FILE, or with -, it reads standard input.

    \b
    Examples:
      tflower opt model.mlir -tf-executor-graph-pruning -tf-shape-inference=max-iterations=5
      tflower opt model.mlir -pass-pipeline='builtin.module(inline,func.func(cse))'
    """
    from tflower.tfcompat import streams
    from tflower.tfcompat.opt.driver import Driver
    from tflower.tfcompat.opt.messages import render_in_source

    with output.reporting_failure(as_json=False), terminal.showing_steps(out != "-"):
        file, passes = _file_and_passes(arguments)
        names = [run.__name__ for run in passes]
        driver = Driver(
            passes, pass_states, generic, locations, verify_each,
            dump_before=names if before_all else before.split(","),
            dump_after=names if after_all or (on_change and not after) else after.split(","),
            dump_changes_only=on_change,
            show_dump=lambda text: click.echo(text, err=True),
        )  # fmt: skip
        text, name = streams.read_text(file), streams.display_name(file)
        chunks = streams.split_chunks(text) if split_input_file else [text]
        results = [driver.attempt(chunk, name, verify_diagnostics) for chunk in chunks]
        if diagnostics := [item for result, _ in results for item in result.diagnostics]:
            terminal.show_problems(render_in_source(diagnostics, text, name))
        if timing:
            _show_timings(driver.timings)
        succeeded = all(succeeded for _, succeeded in results)
        if succeeded or out == "-":
            printed = f"{streams.SPLIT_MARKER}\n".join(result.text for result, _ in results)
            streams.write_output(out, printed.encode())
    if not succeeded:
        raise click.exceptions.Exit(1)


def _file_and_passes(arguments: Sequence[str]) -> tuple[str, list[Pass]]:
    from tflower.tfcompat.opt.catalogue import find_pass, parse_pipeline

    files, passes, rest = [], [], iter(arguments)
    for argument in rest:
        name, equals, value = argument.removeprefix("--").partition("=")
        if not argument.startswith("--"):
            files.append(argument)
        elif name in _PIPELINE_FLAGS:
            passes += parse_pipeline(value if equals else next(rest, ""))
        else:
            passes.append(find_pass(name, value))
    if len(files) > 1:
        hint = "" if Path(files[-1]).exists() else "; a pass is a flag, which starts with a dash"
        raise click.UsageError(f"give one FILE, not {' and '.join(files)}{hint}")
    return (files or ["-"])[0], passes


def _show_timings(timings: Sequence[tuple[str, float]]) -> None:
    totals: dict[str, float] = defaultdict(float)
    for name, seconds in timings:
        totals[name] += seconds
    for name, seconds in [*totals.items(), ("total", sum(totals.values()))]:
        click.echo(f"{seconds:8.3f} s  {name}", err=True)
