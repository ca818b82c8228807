"""The options of `convert` that fit a .tflite file to a runtime."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from tflower.cli import output

if TYPE_CHECKING:
    from tflower.conversion.reports import ArenaReport, TfliteReport

OPTIONS = [
    click.Option(
        ["--profile"],
        type=click.Choice(["gpu", "micro", "integer-only"]),
        help="Uses only the ops that this runtime has. micro also writes the model as a C header.",
    ),
    click.Option(
        ["--oldest-runtime"],
        metavar="VERSION",
        help="Uses only the ops that this release of TensorFlow Lite has, such as 2.3.",
    ),
    click.Option(
        ["--runtime-python"],
        metavar="PYTHON",
        help="Also verifies on the tflite-runtime or TensorFlow that this Python has.",
    ),
    click.Option(
        ["--allow-int32"],
        is_flag=True,
        help="Makes int32 of int64 inputs and outputs, which microcontrollers and GPUs lack.",
    ),
    click.Option(
        ["--max-arena"],
        metavar="SIZE",
        help="Fails unless a microcontroller's arena fits in this many bytes, such as 96K.",
    ),
]
_MOST_TENSORS_SHOWN = 4


def summary(report: TfliteReport) -> Iterator[str]:
    if profile := report.get("profile"):
        line = f"fits {' and '.join(profile['fits'])}"
        if count := profile["rewritten_ops"]:
            line += f", with {output.counted(count, 'op')} rewritten"
        if release := profile["oldest_runtime"]:
            line += f"; it needs TensorFlow Lite {release} or later" * ("arena" not in profile)
        yield line
        if "header" in profile:
            yield f"wrote {profile['header']}, which registers: {', '.join(profile['register'])}"
        elif "register" in profile:
            yield f"it registers: {', '.join(profile['register'])}"
        if "arena" in profile:
            yield from _arena_lines(profile["arena"])


def _arena_lines(arena: ArenaReport) -> Iterator[str]:
    size, runtime = f"{arena['size']} bytes", "LiteRT for Microcontrollers"
    if arena["is_measured"]:
        yield f"arena: {size}, measured on {runtime} with 64-bit pointers"
    else:
        yield f"arena: an estimate of {size}, not measured on {runtime}: {arena['reason']}"
    tensors = [f"'{name}' {output.size_text(n)}" for name, n in arena["peak_tensors"].items()]
    if rest := tensors[_MOST_TENSORS_SHOWN:]:
        tensors[_MOST_TENSORS_SHOWN:] = [f"and {len(rest)} more"]
    kept, planned = output.size_text(arena["runtime"]), output.size_text(arena["tensors"])
    yield f"  the runtime keeps {kept}, and tensors take {planned}"
    if arena["peak_node"]:
        yield f"  at the peak, in '{arena['peak_node']}': {', '.join(tensors)}"
    if count := arena["tiled_ops"]:
        work = f"{arena['added_work']:.1%}"
        yield f"  tiles compute {output.counted(count, 'op')}, for about {work} more work"
